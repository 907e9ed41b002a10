"""Every way in which the compiler may deal with an operator, gathered from the tables that the passes use."""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import torch

from rushlight.capture.decomposition import find_decomposition
from rushlight.ir.nodes import Callee
from rushlight.ir.noise.distributions import DISTRIBUTIONS
from rushlight.ir.noise.generator import Generator
from rushlight.ir.terms import Term
from rushlight.ops import registry
from rushlight.ops.complex_numbers import COMPLEX_RULES
from rushlight.ops.quantized.conversions import CONVERSIONS
from rushlight.ops.views import STORAGE_OPERATORS
from rushlight.passes.recurrence_as_scans import CELLS, recurrence_as_scans
from rushlight.passes.resolve_strides import resolve_strides
from rushlight.passes.split_complex import split_complex
from rushlight.plan.planner import Planner
from rushlight.runtime.selection.names import functional_form, is_query, known_operators, name_of, overloads
from rushlight.torch_api import DispatchKey, OpOverload, schema_of

# What a write through a view becomes.
_WRITING_BACK = "copy slice_scatter select_scatter diagonal_scatter as_strided_scatter"
_RANDOMNESS_SWITCHES = {"dropout_p", "train", "training"}


class Kind(Enum):
    LOWERING = auto()  # calls kernels, and names math functions in strings
    EXPANSION = auto()  # adds calls to a builder, and may name their operators in strings
    TRACED = auto()  # is ordinary PyTorch code


class Rule(NamedTuple):
    kind: Kind
    parts: tuple[Any, ...]


def rules_of(name: str, is_complex: bool) -> Iterator[Rule]:
    if is_complex:
        own = [COMPLEX_RULES[each] for each in overloads(name) if each in COMPLEX_RULES]
        yield Rule(Kind.EXPANSION, (split_complex, *own))
    else:
        yield from _own_rules().get(name, ())
    yield from _pytorch_rules(name, is_complex)


@cache
def _own_rules() -> dict[str, list[Rule]]:
    rules: dict[str, list[Rule]] = defaultdict(list)

    def add(operator: Callee | str, kind: Kind, *parts: Any) -> None:
        rules[name_of(str(operator))].append(Rule(kind, parts))

    tables: list[dict[Any, Any]] = [registry.LOWERINGS, registry.FOREIGN_LOWERINGS, registry.LAYERS]
    for table in (*tables, registry.POINTWISE, registry.REDUCTIONS):
        for operator in table.keys() - registry.REFUSALS.keys():
            add(operator, Kind.LOWERING, table[operator], Planner)
    for operator, lowering in registry.QUANTIZED.items():
        add(operator, Kind.LOWERING, lowering, *CONVERSIONS.values())
    for operator, expansions in registry.EXPANSIONS.items():
        add(operator, Kind.EXPANSION, *expansions)
    for name, expansion in registry.FOREIGN_EXPANSIONS.items():
        add(name, Kind.EXPANSION, expansion)
    for operator, decomposition in (*registry.DECOMPOSITIONS.items(), *registry.FOREIGN_DECOMPOSITIONS.items()):
        add(operator, Kind.TRACED, decomposition)
    for recurrent, cell in CELLS.items():
        add(str(recurrent), Kind.EXPANSION, recurrence_as_scans, cell)
    for name, distribution in DISTRIBUTIONS.items():
        add(f"aten.{name}", Kind.EXPANSION, distribution, Generator, Term)
    for operator in STORAGE_OPERATORS:
        add(operator, Kind.EXPANSION, resolve_strides)
    return dict(rules)


def _pytorch_rules(name: str, is_complex: bool) -> Iterator[Rule]:
    """A composite is opened even if it has a rule here, since tracing a decomposition that calls it opens it."""
    if (pure := functional_form(name)) != name:
        yield Rule(Kind.TRACED, _packets(pure, *(f"aten::{each}" for each in _WRITING_BACK.split())))
    elif f"{name}_functional" in known_operators():
        yield Rule(Kind.TRACED, _packets(f"{name}_functional"))
    usable = [each for each in overloads(name) if not _is_always_random(each) and not _has_out(each)]
    for operator in usable:
        is_ours = registry.has_kernel(operator) or operator in registry.DECOMPOSITIONS
        if (is_complex or not is_ours) and pure == name and (decomposition := find_decomposition(operator)):
            yield Rule(Kind.TRACED, (decomposition,))
        for key in operator.py_kernels.keys() & {DispatchKey.CompositeImplicitAutograd, DispatchKey.Autograd}:
            yield Rule(Kind.TRACED, (operator.py_kernels[key],))
    if usable and name in _composites():
        yield Rule(Kind.TRACED, _packets(*_composites()[name]))


def _packets(*names: str) -> tuple[Any, ...]:
    return tuple(each.overloadpacket for name in names for each in overloads(name)[:1])


def _has_out(operator: OpOverload) -> bool:
    return any(argument.is_out for argument in schema_of(operator).arguments)


def _is_always_random(operator: OpOverload) -> bool:
    names = {argument.name for argument in schema_of(operator).arguments}
    return torch.Tag.nondeterministic_seeded in operator.tags and not names & _RANDOMNESS_SWITCHES


@cache
def _composites() -> dict[str, list[str]]:
    """What each operator calls that PyTorch decomposes in C++."""
    lines = files(__package__).joinpath("composites.txt").read_text(encoding="utf-8").splitlines()[1:]
    rows = ([f"aten::{name}" for name in line.split()] for line in lines)
    return {name: callees for name, *callees in rows}


@cache
def has_rule(name: str) -> bool:
    """Some of its arguments may still be refused, and so may an operator that it decomposes into."""
    pure = functional_form(name)
    if pure != name and name not in _composites():
        return has_rule(pure)
    if name in _own_rules() or any(each in COMPLEX_RULES for each in overloads(name)):
        return True
    is_refused = all(each in registry.REFUSALS or _has_out(each) for each in overloads(name))
    return name.startswith("aten::") and not is_refused and any(_pytorch_rules(name, is_complex=False))


def draws_noise(name: str) -> bool:
    return name.removeprefix("aten::").removesuffix("_") in DISTRIBUTIONS


def is_for_torchscript(name: str) -> bool:
    """An instruction of its interpreter, or an operator on its numbers and lists. Export leaves none behind."""
    return name.startswith("prim::") or (name in known_operators() and is_query(name) and name not in _own_rules())


@cache
def is_pointwise(name: str) -> bool:
    return any(each in registry.POINTWISE for each in overloads(name))
