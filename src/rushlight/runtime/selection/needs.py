"""The closure of a list of operators: all that a runtime must hold for any model that calls only those."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from rushlight.kernels.registry import Kernel
from rushlight.runtime.selection.edges import INTEGRAL, Edges, MathFunction, edges_of
from rushlight.runtime.selection.names import INEXACT, INTEGRALS, known_operators, name_of
from rushlight.runtime.selection.rules import has_rule

Selection = Mapping[str, Collection[torch.dtype] | None]  # None stands for every dtype


@dataclass(frozen=True)
class Needs:
    """`operators` has names such as "aten::add", each with the dtypes that it is selected for.

    `graph` leads from each to the operators, kernel names and symbols such as "rl_exp" that it brings in directly.
    """

    operators: Mapping[str, frozenset[torch.dtype]]
    kernels: frozenset[Kernel[Any]]
    functions: frozenset[MathFunction]
    graph: Mapping[str, frozenset[str]]


def needs_of(operators: Selection, backends: Collection[str] = ("CPU",)) -> Needs:
    """Overloads are merged, and integers and bool are always selected."""

    def kept(kernels: Iterable[Kernel[Any]]) -> frozenset[Kernel[Any]]:
        return frozenset(each for each in kernels if each.backend in backends)

    starts = {
        (name_of(name), dtype if dtype in INEXACT else INTEGRAL)
        for name, dtypes in operators.items()
        for dtype in (INTEGRAL, *(INEXACT if dtypes is None else dtypes))
    }
    whole = _closure(starts)
    selected: dict[str, set[torch.dtype]] = defaultdict(set)
    graph: dict[str, set[str]] = defaultdict(set)
    for name, dtype in whole.operators:
        edges = edges_of(name, dtype)
        selected[name] |= INTEGRALS if dtype == INTEGRAL else {dtype}
        graph[name] |= {callee for callee, _ in edges.operators} - {name}
        graph[name] |= {*(kernel.name for kernel in kept(edges.kernels)), *map(symbol_of, edges.functions)}
    # That one model adds only indices is no reason to refuse another that adds its floats, if that costs nothing.
    for name in [name for name, dtypes in selected.items() if dtypes == INTEGRALS]:
        for dtype in {dtype for _, dtype in starts if dtype.is_floating_point}:
            more = _closure([(name, dtype)])
            if kept(more.kernels) <= whole.kernels and more.functions <= whole.functions:
                selected[name].add(dtype)
    return Needs(
        {name: frozenset(selected[name]) for name in sorted(selected)},
        kept(whole.kernels),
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
