"""Binary search, written out in a loop nest step by step, so that it serves every dtype."""

from collections.abc import Callable
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.sizes import Size, lower_bound, product, typical, upper_bound
from rushlight.ir.terms import Term
from rushlight.ir.types import TensorType
from rushlight.ops.elements import computed
from rushlight.ops.registry import expands, lowers
from rushlight.plan.loops import Loops
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, apply, checked, position, scalar, where
from rushlight.plan.views import View

aten = torch.ops.aten
_FEW_CANDIDATES = 32  # Up to this many, comparing with each is quicker than sorting them.


def _promoted(builder: Builder, *operands: Any) -> list[Term]:
    """Tensors or numbers, as tensors of the dtype in which PyTorch compares them."""

    def stand_in(operand: Any) -> Any:
        if isinstance(operand, Value):
            return torch.empty((1,) * operand.tensor_type.rank, dtype=operand.tensor_type.dtype)
        return operand if isinstance(operand, int | float) else 1

    dtype = torch.result_type(*map(stand_in, operands))
    tensors = [
        each if isinstance(each, Value) else builder.call(aten.full.default, (), each, dtype=dtype) for each in operands
    ]
    return [Term(builder, each).to(dtype) for each in tensors]


@expands("bucketize.Tensor bucketize.Scalar")
def _bucketize(builder: Builder, out: TensorType, *tensors: Value, **attrs: Any) -> Operand:
    x = attrs.pop("self") if "self" in attrs else tensors[0]
    boundaries, values = _promoted(builder, tensors[-1], x)
    return boundaries.call("searchsorted.Tensor", values, **attrs).value


@expands("searchsorted.Tensor searchsorted.Scalar")
def _in_one_dtype(builder: Builder, out: TensorType, ordered: Value, *tensors: Any, **attrs: Any) -> Operand:
    x = attrs.pop("self") if "self" in attrs else tensors[0]
    if isinstance(x, Value) and x.tensor_type.dtype == ordered.tensor_type.dtype:
        return None
    rows, values = _promoted(builder, ordered, x)
    return rows.call("searchsorted.Tensor", values, sorter=tensors[-1], **attrs).value


@lowers("searchsorted.Tensor")
def _search(
    plan: Planner, out: TensorType, ordered: View, x: View, sorter: View | None, out_int32: bool, right: bool, side: Any
) -> View:
    loops = Loops(out.shape)
    value, rows = loops.read(x, range(x.rank)), range(ordered.rank - 1)

    def is_passed(place: Scalar) -> Scalar:
        """As in PyTorch, a NaN on either side sends the search to the right."""
        place = checked(loops.read(sorter, (*rows, place)), ordered.shape[-1]) if sorter else place
        element = loops.read(ordered, (*rows, place))
        return (element > value if right or side == "right" else element >= value) ^ True

    return computed(plan, out, _bisect(ordered.shape[-1], is_passed))


def _bisect(length: Size, is_passed: Callable[[Scalar], Scalar]) -> Scalar:
    """The first place that is not passed. Steps after it is found read place 0, and change nothing."""
    low, high = scalar(0, torch.int64), position(length)
    for _ in range(upper_bound(length).bit_length()):
        is_open = low < high
        middle = apply("quotient", low + high, 2)
        goes_right = is_passed(where(is_open, middle, 0)) & is_open
        low, high = where(goes_right, middle + 1, low), where(goes_right, high, middle)
    return low


@expands("isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor")
def _isin(
    builder: Builder, out: TensorType, *tensors: Value, assume_unique: bool, invert: bool, **number: Any
) -> Operand:
    x, candidates = _promoted(builder, number.get("element", tensors[0]), number.get("test_element", tensors[-1]))
    count = product(candidates.shape)
    candidates = candidates.reshaped((count,))
    if typical(count) <= _FEW_CANDIDATES or lower_bound(count) == 0:
        found = x.reshaped((*x.shape, 1)).compare("eq", candidates).call("any.dim", -1)
    else:
        ordered = candidates.call("gather", 0, candidates.call("argsort"))
        # NaN would mislead the search, so for its sake each one counts as the infinity that it follows.
        keys = ordered.call("fmin", ordered.number(torch.inf)) if x.dtype.is_floating_point else ordered
        place = keys.call("searchsorted.Tensor", x).call("clamp", None, count - 1)
        found = ordered.call("index.Tensor", (place,)).compare("eq", x)
    return (found.call("logical_not") if invert else found).value
