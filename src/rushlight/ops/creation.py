"""Tensors made from nothing but their shape. Those that are small and fixed are folded before they get here."""

from functools import partial
from typing import Any

import sympy
import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.types import TensorType
from rushlight.ops.elements import Element
from rushlight.ops.registry import expands, pointwise, refused
from rushlight.plan.scalars import Scalar, scalar, where

aten = torch.ops.aten


def full(builder: Builder, out: TensorType, value: Any) -> Operand:
    return builder.call(aten.full.default, out.shape, value, dtype=out.dtype)


def _filled_with(value: int, builder: Builder, out: TensorType, *like: Value, **shape_and_placement: Any) -> Operand:
    return full(builder, out, value)


def _filled_by(name: str, builder: Builder, out: TensorType, *like: Value, **attrs: Any) -> Operand:
    return full(builder, out, attrs[name])


def _arange(out: Element, end: Any, start: Any = 0, step: Any = 1, **placement: Any) -> Scalar:
    """PyTorch counts in the widest type, and so does this."""
    counted = torch.int64 if all(sympy.S(each).is_integer for each in (start, step)) else torch.float64
    is_plain = start == 0 and step == 1
    return out.index(-1) if is_plain else out.index(-1).to(counted) * scalar(step, counted) + scalar(start, counted)


# What "empty" holds is unspecified, and zeros keep a build repeatable.
expands("empty.memory_format empty_like empty_strided empty_permuted new_empty")(partial(_filled_with, 0))
expands("zeros zeros_like new_zeros")(partial(_filled_with, 0))
expands("ones ones_like new_ones")(partial(_filled_with, 1))
expands("full_like new_full")(partial(_filled_by, "fill_value"))
expands("fill.Scalar")(partial(_filled_by, "value"))
expands("scalar_tensor")(partial(_filled_by, "s"))

pointwise("full", lambda out, size, fill_value, **placement: scalar(fill_value, out.dtype), "raw")
pointwise("arange arange.start arange.start_step", _arange, "raw")
pointwise("tril", lambda out, x, diagonal: where(out.index(-1) - out.index(-2) <= diagonal, x, 0), "raw")
pointwise("triu", lambda out, x, diagonal: where(out.index(-1) - out.index(-2) >= diagonal, x, 0), "raw")


@expands("copy fill.Tensor")
def _overwritten(builder: Builder, out: TensorType, old: Value, source: Operand, non_blocking: bool = False) -> Operand:
    if not isinstance(source, Value):
        return full(builder, out, source)
    converted = builder.call(aten._to_copy.default, source, dtype=out.dtype)
    return builder.add(out, aten.expand.default, converted, size=out.shape, implicit=False)


@expands("linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor")
@expands("logspace logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor")
def _spaced_integers(builder: Builder, out: TensorType, *ends: Value, **attrs: Any) -> Operand:
    """With fixed ends it is folded, and never gets here."""
    if out.dtype.is_floating_point or out.dtype.is_complex:
        return None
    return refused(builder, out, "its integers depend on how PyTorch's build rounds; use arange and integer division")
