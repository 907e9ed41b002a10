"""Group and instance norms: each channel's center, scale and shift, and then a pointwise call."""

from typing import Any

import torch
from torch import Tensor

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Primitive, Value
from rushlight.ir.sizes import Size, product
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels.normalization import GROUP_SCALES, GroupNorm
from rushlight.ops.normalization import scale_and_shift
from rushlight.ops.registry import LOWERINGS, expands
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Number, Scalar, apply, load, reduce, scalar
from rushlight.plan.views import View

aten = torch.ops.aten


def _scales_in_pytorch(out: TensorType, x: Tensor, weight: Any, bias: Any, groups: int, eps: float) -> Tensor:
    variance, mean = torch.var_mean(x.double().reshape(len(x), groups, -1), 2, correction=0)
    variance, mean = (each.repeat_interleave(x.shape[1] // groups, 1) for each in (variance, mean))
    center, scale = mean.float(), (variance + eps).rsqrt() * (1 if weight is None else weight)
    shift = (center - mean) * scale + (0 if bias is None else bias)
    return torch.stack([center, scale.float(), shift.float()], 1)[..., *[None] * (x.dim() - 2)]


def _group_scales(
    plan: Planner, out: TensorType, x: View, weight: View | None, bias: View | None, groups: int, eps: float
) -> View:
    x = plan.reshape(x, (*x.shape[:2], product(x.shape[2:])))
    x = x if x.has_unit_stride(2) or (x.strides[1] == 1 and x.shape[1] != 1) else plan.dense(x)
    y, weight, bias = plan.allocate(out), weight and plan.dense(weight), bias and plan.dense(bias)
    by_kernel = plan.machine.holds(GROUP_SCALES.name)
    (GROUP_SCALES.lower if by_kernel else _scales_by_loops)(plan, GroupNorm(x, y, weight, bias, groups, float(eps)))
    return y


def _scales_by_loops(plan: Planner, norm: GroupNorm) -> None:
    """For a shared runtime that is older than the kernel."""
    images, channels, pixels = norm.x.shape
    by_group = norm.groups, channels // norm.groups
    x = plan.reshape(norm.x, (images, *by_group, pixels))

    def spread(view: View) -> View:
        return view.broadcast(x.shape)

    def mean(terms: Scalar) -> View:
        result = plan.allocate(TensorType(x.dtype, (images, norm.groups, 1, 1)))
        plan.store(spread(result), reduce("sum", terms) / scalar(product(x.shape[2:]), x.dtype), [2, 3])
        return result

    def read(each: View | None, otherwise: float) -> Number:
        return load(plan.reshape(each, (*by_group, 1)).broadcast((images, *by_group, 1))) if each else otherwise

    centers = mean(load(x))
    distance = load(x) - load(spread(centers))
    corrections = mean(distance)
    distance -= load(spread(corrections))
    center, correction, variance = (
        load(each.broadcast((images, *by_group, 1))) for each in (centers, corrections, mean(distance * distance))
    )
    scale = 1 / apply("sqrt", variance + norm.epsilon) * read(norm.weight, 1)
    for place, value in enumerate([center, scale, -correction * scale + read(norm.bias, 0)]):
        plan.store(plan.reshape(norm.y.selected(1, place), (images, *by_group, 1)), value)


# Each channel's center, scale and shift. The norm itself is then pointwise, and fuses with what follows it.
SCALES_OF_GROUPS = Primitive("group_scales", _scales_in_pytorch)
LOWERINGS[SCALES_OF_GROUPS] = _group_scales


@expands("group_norm")
def _group_norm(
    builder: Builder, out: TensorType, x: Value, *affine: Operand, num_groups: int, eps: float, cudnn_enabled: bool
) -> Operand:
    if out.dtype == torch.float32 and isinstance(out.shape[1] + num_groups, int) and out.count != 0:
        kind = TensorType(out.dtype, (out.shape[0], 3, out.shape[1], *[1] * (out.rank - 2)))
        found = builder.add(kind, SCALES_OF_GROUPS, x, *affine, groups=num_groups, eps=eps)
        center, scale, shift = (builder.call(aten.select.int, found, 1, each) for each in range(3))
        scaled = builder.call(aten.mul.Tensor, builder.call(aten.sub.Tensor, x, center), scale)
        return builder.call(aten.add.Tensor, scaled, shift)
    length = product((out.shape[1] // num_groups, *out.shape[2:]))
    groups = builder.call(aten.reshape.default, x, (out.shape[0], num_groups, length))
    normalized = builder.call(aten.layer_norm.default, groups, (length,), eps=eps)
    return scale_and_shift(builder, builder.call(aten.reshape.default, normalized, out.shape), *affine)


@expands("native_group_norm")
def _native_group_norm(
    builder: Builder, out: TupleType, x: Value, *affine: Operand, group: int, eps: float, **sizes_given_by_type: Size
) -> Operand:
    batch, channels, *pixels = x.tensor_type.shape
    groups = builder.call(aten.reshape.default, x, (batch, group, product((channels // group, *pixels))))
    variance, mean = builder.call(aten.var_mean.correction, groups, (2,), correction=0)
    scale = builder.call(aten.rsqrt.default, builder.call(aten.add.Tensor, variance, eps))
    return builder.call(aten.group_norm.default, x, group, *affine, eps), mean, scale


@expands("instance_norm")
def _instance_norm(
    builder: Builder, out: TensorType, x: Value, *tensors: Operand, use_input_stats: bool, eps: float, **rest: Any
) -> Operand:
    weight, bias, mean, variance = tensors
    if not use_input_stats:  # In older releases, PyTorch's own rule writes to the statistics.
        return builder.call(aten.batch_norm.default, x, weight, bias, mean, variance, False, 0.0, eps, False)
    if mean is not None or not isinstance(out.shape[1], int) or out.count == 0:
        return None
    return builder.call(aten.group_norm.default, x, out.shape[1], weight, bias, eps)
