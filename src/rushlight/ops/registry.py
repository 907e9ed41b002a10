"""The ways in which an operator can be compiled.

Rules get an operator's tensors by position and its attributes by name, defaults included. A rule that does not name
an attribute fails when it is given one, so none is dropped by accident.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

from rushlight.errors import UnsupportedError
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Callee, Operand, Primitive
from rushlight.ir.schema import aten_operator
from rushlight.ir.types import Type
from rushlight.plan.scalars import Scalar
from rushlight.plan.views import View
from rushlight.torch_api import OpOverload

Rule = TypeVar("Rule", bound=Callable[..., Any])


@dataclass(frozen=True)
class Pointwise:
    """`operands` says what the formula gets.

    result: operands converted to the result's dtype. promoted: to their common dtype, as comparisons need.
    raw: an Element first, then the operands as they are.
    """

    formula: Callable[..., Scalar]
    operands: Literal["result", "promoted", "raw"]


# (builder, result type, *operands, **attrs) -> the same value from other operators, or None to decline.
# An operator may have several, from different families. The first that does not decline is taken.
EXPANSIONS: dict[Callee, list[Callable[..., Operand]]] = {}
# (the operator's arguments, as PyTorch passes them) -> its result, in PyTorch. It is traced, and PyTorch's own is not.
DECOMPOSITIONS: dict[Callee, Callable[..., Any]] = {}
# (planner, result type, *views, **attrs) -> the result
LOWERINGS: dict[Callee, Callable[..., View]] = {}
# The same three for operators that are not ATen's, by name, since their packages may never be imported.
FOREIGN_EXPANSIONS: dict[str, Callable[..., Operand]] = {}
FOREIGN_DECOMPOSITIONS: dict[str, Callable[..., Any]] = {}
FOREIGN_LOWERINGS: dict[str, Callable[..., View]] = {}
# Operators whose expansion must see them even on constants.
UNFOLDED: set[Callee] = set()
# (planner, result type, Epilogue, *views, **attrs) -> the result
LAYERS: dict[Callee, Callable[..., View]] = {}
# (planner, Result, *views, **attrs) -> the result, on the backend QuantizedCPU
# An operand may be a QuantizedView, and a weight Rounded.
QUANTIZED: dict[Callee, Callable[..., View]] = {}
# (*elements, **attrs) -> one element of the result
POINTWISE: dict[Callee, Pointwise] = {}
# (element, result dtype, number of elements reduced, **attrs) -> one element of the result
REDUCTIONS: dict[Callee, Callable[..., Scalar]] = {}
# Why an operator is refused, where there is more to say than that it has no kernel.
REFUSALS: dict[Callee, str] = {}
# The names with rules that this release of PyTorch lacks. A test looks here for misspellings.
ABSENT: set[str] = set()
_REFUSED = Primitive("refused")


def _overloads(names: str) -> list[OpOverload]:
    """`names` is like "relu add.Tensor". Those that this release of PyTorch lacks are left out."""
    found = []
    for name in names.split():
        try:
            found.append(aten_operator(name))
        except AttributeError:
            ABSENT.add(name)
    return found


def _registers(table: dict[Callee, Any]) -> Callable[[str], Callable[[Rule], Rule]]:
    def for_operators(names: str) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            table.update(dict.fromkeys(_overloads(names), rule))
            return rule

        return register

    return for_operators


def expands(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for operator in _overloads(names):
            EXPANSIONS.setdefault(operator, []).append(rule)
        return rule

    return register


decomposes = _registers(DECOMPOSITIONS)
lowers = _registers(LOWERINGS)
layer = _registers(LAYERS)
quantized = _registers(QUANTIZED)
reduction = _registers(REDUCTIONS)


def pointwise(
    names: str, formula: Callable[..., Scalar], operands: Literal["result", "promoted", "raw"] = "result"
) -> None:
    POINTWISE.update(dict.fromkeys(_overloads(names), Pointwise(formula, operands)))


def stays_unfolded(names: str) -> None:
    UNFOLDED.update(_overloads(names))


def refuses(names: str, reason: str) -> list[OpOverload]:
    """PyTorch's decompositions of these are not tried. Expansions still are."""
    REFUSALS.update(dict.fromkeys(_overloads(names), reason))
    lowers(names)(partial(_refuse, reason=reason))
    return _overloads(names)


def refused(builder: Builder, type: Type, reason: str) -> Operand:
    """What an expansion gives for a result that cannot be computed. The build fails only if something reads it."""
    result: Operand = builder.add(type, _REFUSED, reason=reason)
    return result


def _refuse(*arguments: Any, reason: str, **attrs: Any) -> View:
    raise UnsupportedError(reason)


LOWERINGS[_REFUSED] = _refuse


def has_kernel(operator: Callee) -> bool:
    return any(operator in table for table in (LOWERINGS, LAYERS, POINTWISE, REDUCTIONS))
