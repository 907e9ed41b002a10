"""Operators on the bits of a number. Every target is little-endian."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.types import TensorType
from rushlight.ops.elements import Element
from rushlight.ops.registry import decomposes, expands, pointwise
from rushlight.plan.scalars import Scalar, apply, reinterpreted, scalar, where

aten = torch.ops.aten
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}  # by their bytes


def _bits(x: Scalar) -> Scalar:
    return reinterpreted(x, _INTEGERS[x.dtype.itemsize])


def _sign_bit(x: Scalar) -> Scalar:
    return (apply("copysign", 1, x) if x.dtype.is_floating_point else x) < 0


def _next_after(x: Scalar, towards: Scalar) -> Scalar:
    """Floats of one sign are ordered as their bits are."""
    outwards = (x < towards).equals(x > 0)
    neighbour = reinterpreted(where(outwards, _bits(x) + 1, _bits(x) - 1), x.dtype)
    limits = torch.finfo(x.dtype)
    neighbour = where(x.equals(0), apply("copysign", limits.smallest_normal * limits.eps, towards), neighbour)
    return where(x.differs(x) | towards.differs(towards), math.nan, where(x.equals(towards), towards, neighbour))


def _reinterpreted(out: Element, x: Scalar, dtype: torch.dtype) -> Scalar:
    return x.to(dtype) if torch.bool in (x.dtype, dtype) else reinterpreted(x, dtype)


for _side in ("left", "right"):
    _shift, _names = partial(apply, f"shift_{_side}"), (f"bitwise_{_side}_shift", f"__{_side[0]}shift__")
    pointwise("{0}.Tensor {0}.Tensor_Scalar {1}.Tensor {1}.Scalar".format(*_names), _shift)
    pointwise(f"{_names[0]}.Scalar_Tensor", lambda count, self, shift=_shift: shift(scalar(self, count.dtype), count))
pointwise("signbit", _sign_bit, "promoted")
pointwise("nextafter", _next_after)
pointwise("view.dtype", _reinterpreted, "raw")


@expands("view_copy.dtype")
def _as_view(builder: Builder, out: TensorType, x: Value, dtype: torch.dtype) -> Operand:
    return builder.add(out, aten.view.dtype, x, dtype=dtype)


@expands("view.dtype")
def _regrouped_bytes(builder: Builder, out: TensorType, x: Any, dtype: torch.dtype) -> Operand:
    """Between dtypes of different sizes, each wide element is several narrow ones along the last axis."""
    old, new = x.tensor_type.dtype.itemsize, dtype.itemsize
    if old == new or dtype.is_complex or x.tensor_type.dtype.is_complex:
        return x if x.type == out else None
    x = builder.call(aten.view.dtype, x, _INTEGERS[old])
    shifts = builder.call(aten.arange.start_step, 0, 8 * max(old, new), 8 * min(old, new))
    if new < old:
        bits = builder.call(aten.bitwise_right_shift.Tensor, builder.call(aten.unsqueeze.default, x, -1), shifts)
    else:
        parts = builder.call(aten.reshape.default, x, (*out.shape, new // old))
        parts = builder.call(aten._to_copy.default, parts, dtype=torch.int64)
        parts = builder.call(aten.bitwise_and.Scalar, parts, 256**old - 1)
        bits = builder.call(aten.sum.dim_IntList, builder.call(aten.bitwise_left_shift.Tensor, parts, shifts), (-1,))
    bits = builder.call(aten._to_copy.default, bits, dtype=_INTEGERS[new])
    return builder.call(aten.view.dtype, builder.call(aten.reshape.default, bits, out.shape), dtype)


@decomposes("frexp.Tensor")
def _fraction_and_exponent(x: Tensor) -> tuple[Tensor, Tensor]:
    wide = x.double()
    is_tiny = wide.abs() < 2.0**-1000  # and so perhaps denormal
    bits = torch.where(is_tiny, wide * 2.0**100, wide).view(torch.int64)
    fraction = (bits & ~(0x7FF << 52) | 1022 << 52).view(torch.float64)
    exponent = (bits >> 52 & 0x7FF) - 1022 - 100 * is_tiny
    is_ordinary = x.isfinite() & (x != 0)
    return torch.where(is_ordinary, fraction.to(x.dtype), x), (exponent * is_ordinary).int()
