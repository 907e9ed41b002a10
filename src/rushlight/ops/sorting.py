"""Sorting, and the statistics that depend on order. Kernels find indices, and a gather reads the values there."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import sympy
import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Primitive, Value
from rushlight.ir.sizes import Size, product, simplified
from rushlight.ir.terms import Term
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels import sorting
from rushlight.kernels.common.rows import Rows
from rushlight.kernels.registry import Kernel
from rushlight.ops.registry import LOWERINGS, expands, lowers
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Argument
from rushlight.plan.views import View
from rushlight.torch_api import FloorDiv

aten = torch.ops.aten
_STABLE_ANYWAY = 1 << 15  # PyTorch sorts a vector of this many integers by their digits.
_TOP = Primitive("topk_indices", lambda out, x, **attrs: x.topk(**attrs).indices)
_KTH = Primitive("kthvalue_indices", lambda out, x, **attrs: x.kthvalue(**attrs, keepdim=True).indices)
_MODE = Primitive("mode_indices", lambda out, x, dim: x.mode(dim, keepdim=True).indices)


def _indices(kernel: Kernel[Rows], plan: Planner, out: TensorType, x: View, dim: int, **options: Argument) -> View:
    """Runs a kernel along an axis."""
    if out.count == 0:
        return plan.allocate(out)
    x = plan.reshape(x, x.shape or (1,)).moved(dim, -1)
    if x.dtype not in sorting.ROW_TYPES:
        narrow, x = x, plan.allocate(TensorType(torch.int64, x.shape))
        plan.copy(x, narrow)
    rows = plan.rows(x)
    indices = plan.allocate(TensorType(torch.int64, (*x.shape[:-1], (out.shape or (1,))[dim])))
    kernel.lower(plan, Rows(rows, indices, options))
    return plan.reshape(indices.moved(-1, dim), out.shape)


@lowers("argsort argsort.stable")
def _argsort(plan: Planner, out: TensorType, x: View, dim: int, descending: bool, stable: bool = False) -> View:
    length, is_stable = (x.shape or (1,))[dim], sympy.S(int(stable))
    if x.rank == 1 and not (stable or descending or x.dtype.is_floating_point or x.dtype == torch.bool):
        is_stable = sympy.Min(FloorDiv(sympy.S(length), _STABLE_ANYWAY), 1)
    return _indices(sorting.SORT, plan, out, x, dim, is_descending=descending, is_stable=simplified(is_stable))


def _top(plan: Planner, out: TensorType, x: View, k: Size, dim: int, largest: bool, sorted: bool) -> View:
    return _indices(sorting.TOP, plan, out, x, dim, kept=k, is_descending=largest, is_sorted=sorted)


LOWERINGS[_TOP] = _top
LOWERINGS[_KTH] = lambda plan, out, x, k, dim: _indices(sorting.KTH, plan, out, x, dim, place=k - 1)
LOWERINGS[_MODE] = partial(_indices, sorting.MODE)


def _with_values(indices: Term, x: Value, dim: int, out: TupleType) -> tuple[Value, Value]:
    """`indices` still has the axis, whether or not the result does."""
    assert isinstance(out.items[0], TensorType)
    shape = out.items[0].shape
    return indices.make("gather", x, dim, indices).reshaped(shape).value, indices.reshaped(shape).value


@expands("sort sort.stable")
def _sort(builder: Builder, out: TupleType, x: Value, dim: int, descending: bool, stable: Any = None) -> Operand:
    indices = Term(builder, x).call("argsort.stable", stable=bool(stable), dim=dim, descending=descending)
    return _with_values(indices, x, dim, out)


@expands("topk")
def _topk(builder: Builder, out: TupleType, x: Value, dim: int, **attrs: Any) -> Operand:
    indices = builder.add(out.items[1], _TOP, x, dim=dim, **attrs)
    return _with_values(Term(builder, indices), x, dim, out)


def _one_of_each_row(
    finder: Primitive, builder: Builder, out: TupleType, x: Value, dim: int, keepdim: bool, **attrs: Any
) -> Operand:
    shape = tuple(1 if axis == dim % x.tensor_type.rank else size for axis, size in enumerate(x.tensor_type.shape))
    indices = builder.add(TensorType(torch.int64, shape), finder, x, dim=dim, **attrs)
    return _with_values(Term(builder, indices), x, dim, out)


expands("kthvalue")(partial(_one_of_each_row, _KTH))
expands("mode")(partial(_one_of_each_row, _MODE))


def _count_numbers(x: Term, dim: int) -> Term:
    """How many along an axis are not NaN. They are the ones that sort first."""
    return x.compare("eq", x).call("sum.dim_IntList", (dim,), True)


def _median(
    skips_nan: bool, builder: Builder, out: TupleType, x: Value, dim: int, keepdim: bool
) -> tuple[Value, Value]:
    """The lower of two middle elements, or else the first NaN."""
    values = Term(builder, x)
    numbers = _count_numbers(values, dim)
    place = (numbers - 1).call("div.Scalar_mode", 2, rounding_mode="trunc")
    if not skips_nan:
        place = numbers.compare("lt", (values.shape or (1,))[dim]).choose(numbers, place)
    return _with_values(values.call("argsort.stable", stable=True, dim=dim).call("gather", dim, place), x, dim, out)


def _median_of_all(skips_nan: bool, builder: Builder, out: TensorType, x: Value) -> Operand:
    flat = Term(builder, x).reshaped((x.tensor_type.count,))
    if flat.shape == (0,):
        return flat.to(torch.float32).number(math.nan).to(out.dtype).value
    return _median(skips_nan, builder, TupleType((out, replace(out, dtype=torch.int64))), flat.value, 0, False)[0]


def _quantile(
    skips_nan: bool,
    builder: Builder,
    out: TensorType,
    x: Value,
    q: Value | float,
    *,
    dim: int | None,
    keepdim: bool,
    interpolation: str,
) -> Operand:
    rows, is_flat = Term(builder, x), dim is None or x.tensor_type.rank == 0
    rows = rows.reshaped((product(rows.shape),)) if is_flat else rows.call("movedim.int", dim, -1)
    share = Term(builder, q) if isinstance(q, Value) else rows.number(q)
    numbers = _count_numbers(rows, -1)
    rank = (share * (numbers - 1).to(rows.dtype)).call("clamp", 0)
    if not skips_nan:
        rank = numbers.compare("lt", rows.shape[-1]).choose(numbers.to(rows.dtype), rank)
    # A share outside [0, 1] becomes a bad index, which the gather reports.
    rank = (share.compare("ge", 0) & share.compare("le", 1)).choose(rank, rows.number(-1))
    ordered = rows.call("gather", -1, rows.call("argsort"))

    def at(rounding: str) -> Term:
        return ordered.call("gather", -1, rank.call(rounding).to(torch.int64))

    if interpolation in ("linear", "midpoint"):
        weight = rank - rank.call("floor") if interpolation == "linear" else rows.number(0.5)
        result = at("floor").call("lerp.Tensor", at("ceil"), weight)
    else:
        result = at({"lower": "floor", "higher": "ceil", "nearest": "round"}[interpolation])
    return result.call("movedim.int", -1, 0).reshaped(out.shape).value


for _nan in ("", "nan"):
    expands(f"{_nan}median.dim")(partial(_median, bool(_nan)))
    expands(f"{_nan}median")(partial(_median_of_all, bool(_nan)))
    expands(f"{_nan}quantile {_nan}quantile.scalar")(partial(_quantile, bool(_nan)))
