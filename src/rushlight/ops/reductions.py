"""Reductions and running sums."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.sizes import product
from rushlight.ir.types import TensorType, TupleType
from rushlight.ops.creation import full
from rushlight.ops.elements import index_along, reduced_axes
from rushlight.ops.registry import expands, lowers, reduction
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import load, reduce, scalar, where
from rushlight.plan.views import View

aten = torch.ops.aten

reduction("sum sum.dim_IntList")(lambda x, dtype, count: reduce("max" if dtype == torch.bool else "sum", x.to(dtype)))
reduction("mean mean.dim")(lambda x, dtype, count: reduce("sum", x.to(dtype)) / scalar(count, dtype))
reduction("prod prod.dim_int")(lambda x, dtype, count: reduce("prod", x.to(dtype)))
reduction("amax max")(lambda x, dtype, count: reduce("max", x))
reduction("amin min")(lambda x, dtype, count: reduce("min", x))
reduction("any any.dim any.dims")(lambda x, dtype, count: reduce("max", x.to(torch.bool)))
reduction("all all.dim all.dims")(lambda x, dtype, count: reduce("min", x.to(torch.bool)))
reduction("argmax")(lambda x, dtype, count: reduce("argmax", x))
reduction("argmin")(lambda x, dtype, count: reduce("argmin", x))


@expands("any.dims all.dims")
def _over_no_axes(builder: Builder, out: TensorType, x: Value, dim: Sequence[int] | None, keepdim: bool) -> Operand:
    """Unlike the other reductions, these take an empty list literally."""
    if dim != ():
        return None
    return builder.call(aten._to_copy.default, builder.call(aten.ne.Scalar, x, 0), dtype=out.dtype)


def _flattened_first(operator: Any, builder: Builder, out: TensorType, x: Value, dim: Any, keepdim: bool) -> Operand:
    if dim is not None:
        return None
    flat = builder.call(aten.reshape.default, x, (x.tensor_type.count,))
    return builder.call(aten.reshape.default, builder.call(operator, flat, 0), out.shape)


def _with_indices(
    best: Any, index: Any, builder: Builder, out: TupleType, x: Value, dim: int, keepdim: bool
) -> Operand:
    return builder.call(best, x, (dim,), keepdim), builder.call(index, x, dim, keepdim)


expands("argmax")(partial(_flattened_first, aten.argmax.default))
expands("argmin")(partial(_flattened_first, aten.argmin.default))
expands("max.dim")(partial(_with_indices, aten.amax.default, aten.argmax.default))
expands("min.dim")(partial(_with_indices, aten.amin.default, aten.argmin.default))


@expands("var.correction")
def _variance(builder: Builder, out: Any, x: Value, dim: Any, correction: float | None, keepdim: bool) -> Operand:
    """Around the mean, since the mean of the squares would cancel. Centering twice removes the mean's own rounding."""
    count = product(x.tensor_type.shape[axis] for axis in reduced_axes(dim, x.tensor_type.rank))
    freedom = count - (1 if correction is None else correction)
    distance = x
    for _ in range(2):
        distance = builder.call(aten.sub.Tensor, distance, builder.call(aten.mean.dim, distance, dim, True))
    squares = builder.call(aten.sum.dim_IntList, builder.call(aten.mul.Tensor, distance, distance), dim, keepdim)
    divisor = max(freedom, 0) if isinstance(count, int) else freedom
    return builder.add(squares.type, aten.div.Tensor, squares, divisor)


@expands("var_mean.correction")
def _variance_and_mean(builder: Builder, out: TupleType, x: Value, dim: Any, correction: Any, keepdim: bool) -> Operand:
    return _variance(builder, out, x, dim, correction, keepdim), builder.call(aten.mean.dim, x, dim, keepdim)


@expands("_cdist_forward")
def _distances(builder: Builder, out: TensorType, a: Value, b: Value, p: float, compute_mode: int | None) -> Operand:
    if 0 in (a.tensor_type.count, b.tensor_type.count):
        return full(builder, out, 0)
    rows, columns = builder.call(aten.unsqueeze.default, a, -2), builder.call(aten.unsqueeze.default, b, -3)
    return builder.call(aten.linalg_vector_norm.default, builder.call(aten.sub.Tensor, rows, columns), p, (-1,))


@expands("bilinear")
def _bilinear(builder: Builder, out: TensorType, a: Value, b: Value, weight: Value, bias: Operand) -> Operand:
    result = builder.call(aten.einsum.default, "...i,kij,...j->...k", (a, weight, b))
    return result if bias is None else builder.call(aten.add.Tensor, result, bias)


def _scan(kind: str, plan: Planner, out: TensorType, x: View, dim: int, dtype: Any) -> View:
    result = plan.allocate(out, x.order())
    plan.store(result, reduce(kind, load(x).to(out.dtype)), reduced_axes(dim, x.rank), is_scan=True)
    return result


lowers("cumsum")(partial(_scan, "sum"))
lowers("cumprod")(partial(_scan, "prod"))


@lowers("_logcumsumexp logcumsumexp")
def _running_log_sum(plan: Planner, out: TensorType, x: View, dim: int) -> View:
    result = plan.allocate(out, x.order())
    plan.store(result, reduce("logsumexp", load(x).to(torch.float64)), reduced_axes(dim, x.rank), is_scan=True)
    return result


def _running_extreme(kind: str, plan: Planner, out: TupleType, x: View, dim: int) -> Any:
    """The index is that of the last element so far to equal the extreme, or of the last NaN."""
    values = _scan(kind, plan, TensorType(x.dtype, x.shape), x, dim, None)
    indices, element = plan.allocate(TensorType(torch.int64, x.shape), x.order()), load(x)
    place = index_along(dim, x.rank) if x.rank else scalar(0, torch.int64)
    record = where(element.equals(load(values)) | element.differs(element), place, 0)
    plan.store(indices, reduce("max", record), reduced_axes(dim, x.rank), is_scan=True)
    return values, indices


lowers("cummax")(partial(_running_extreme, "max"))
lowers("cummin")(partial(_running_extreme, "min"))
