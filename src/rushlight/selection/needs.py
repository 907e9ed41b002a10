"""The closure of a list of operators: all that a runtime must hold for any model that calls only those."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import torch

from rushlight.kernels import Kernel
from rushlight.plan.planner import DTYPES
from rushlight.selection.edges import INTEGRAL, Edges, MathFunction, edges_of
from rushlight.selection.names import known_operators, name_of
from rushlight.selection.roots import Root
from rushlight.selection.rules import has_rule

_INEXACT = frozenset({torch.float32, torch.float64, torch.complex64, torch.complex128})
_INTEGRALS = frozenset(DTYPES) - _INEXACT


@dataclass(frozen=True)
class Needs:
    """`operators` has names such as "aten::add", each with the dtypes that it is selected for.

    `graph` leads from each to the operators, kernel names and symbols such as "rl_exp" that it brings in directly.
    """

    operators: Mapping[str, frozenset[torch.dtype]]
    kernels: frozenset[Kernel]
    functions: frozenset[MathFunction]
    graph: Mapping[str, frozenset[str]]

    def covers(self, root: Root) -> bool:
        return (dtypes := self.operators.get(name_of(root.operator))) is not None and root.dtypes <= dtypes


def needs_of(operators: Mapping[str, Collection[torch.dtype] | None]) -> Needs:
    """None selects every dtype. Overloads are merged, and integers and bool are always selected."""
    starts = {
        (name_of(name), dtype if dtype in _INEXACT else INTEGRAL)
        for name, dtypes in operators.items()
        for dtype in (INTEGRAL, *(_INEXACT if dtypes is None else dtypes))
    }
    whole = _closure(starts)
    selected: dict[str, set[torch.dtype]] = defaultdict(set)
    graph: dict[str, set[str]] = defaultdict(set)
    for name, dtype in whole.operators:
        edges = edges_of(name, dtype)
        selected[name] |= _INTEGRALS if dtype == INTEGRAL else {dtype}
        graph[name] |= {callee for callee, _ in edges.operators} - {name}
        graph[name] |= {*(kernel.name for kernel in edges.kernels), *map(symbol_of, edges.functions)}
    return Needs(
        {name: frozenset(selected[name]) for name in sorted(selected)},
        frozenset(whole.kernels),
        frozenset(whole.functions),
        {name: frozenset(graph[name]) for name in sorted(graph)},
    )


def _closure(starts: Iterable[tuple[str, torch.dtype]]) -> Edges:
    whole = Edges(set(starts))
    pending = list(whole.operators)
    while pending:
        edges = edges_of(*pending.pop())
        pending += edges.operators - whole.operators
        whole.add(edges)
    return whole


def symbol_of(function: MathFunction) -> str:
    name, dtype = function
    return f"rl_f64_{name}" if dtype == torch.float64 else f"rl_{name}"


def every_operator() -> list[str]:
    """All that rushlight has a way to compile."""
    return sorted(filter(has_rule, known_operators()))
