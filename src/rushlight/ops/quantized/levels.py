"""The operators with which a quantized model goes to its integer levels and back.

Weights become Stepped constants, and activations of up to eight bits go through ROUND. The rest is spelled in floats.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Call, Constant, Operand, Value, is_call, sources_of
from rushlight.ir.quantized import DEQUANTIZE, QUANT_MAX, ROUND, SHIFT, SMALLEST_SCALE
from rushlight.ir.sizes import Shape, quotient
from rushlight.ir.stepped import Stepped, spread
from rushlight.ir.types import TensorType
from rushlight.ops.quantized.qparams import range_of
from rushlight.ops.registry import FOREIGN_EXPANSIONS, expands, stays_unfolded

aten = torch.ops.aten


@dataclass(frozen=True)
class _Levels:
    """The scale and zero are numbers, or tensors with one for each block. `blocks` counts those along each axis."""

    scale: Any
    zero: Any
    blocks: Shape

    @staticmethod
    def of(builder: Builder, scale: Any, zero: Any, blocks: Shape) -> "_Levels":
        def settled(operand: Any) -> Any:
            if isinstance(operand, Constant) and operand.tensor.numel() == 1:
                return operand.tensor.item()
            if not isinstance(operand, Value):
                return operand or 0
            return builder.call(aten.reshape.default, operand, blocks if operand.tensor_type.count != 1 else ())

        return _Levels(settled(scale), settled(zero), blocks)

    def suit_bytes(self, x: Value, low: int, high: int) -> bool:
        """Whether they are fixed, or found at run time for the whole tensor or for each row."""
        type, zero = x.tensor_type, self.zero
        if isinstance(x, Constant) or high - low > QUANT_MAX or not type.rank or type.count == 0:
            return False
        if not isinstance(self.scale, Value):
            return isinstance(zero, int) and low <= zero <= high and SMALLEST_SCALE <= self.scale < 1 / SMALLEST_SCALE
        is_whole = isinstance(zero, int) or (isinstance(zero, Value) and not zero.tensor_type.dtype.is_floating_point)
        return is_whole and (self.scale.tensor_type.count == 1 or self.blocks == (*type.shape[:-1], 1))

    def for_bytes(self, builder: Builder, low: int) -> tuple[Any, Any]:
        """For levels that count from `low`."""
        if not isinstance(self.scale, Value):
            return float(torch.tensor(self.scale, dtype=torch.float32)), self.zero - low
        scale, zero = _floats(builder, self.scale), _floats(builder, self.zero)
        return scale, builder.call(aten.expand.default, builder.call(aten.sub.Tensor, zero, low), scale.type.shape)

    def beside(self, builder: Builder, x: Value) -> list[Any]:
        """x, the scale and the zero in floats, each with its axes split into a block's number and its places."""
        sizes = tuple(
            chain(*((n, quotient(size, n)) for n, size in zip(self.blocks, x.tensor_type.shape, strict=True)))
        )
        by_block = tuple(chain(*((count, 1) for count in self.blocks)))
        qparams = (_floats(builder, each) for each in (self.scale, self.zero))
        spread_out = [
            builder.call(aten.reshape.default, each, by_block) if each.type.rank else each for each in qparams
        ]
        return [builder.call(aten.reshape.default, _floats(builder, x), sizes), *spread_out]


def _floats(builder: Builder, operand: Any) -> Any:
    if not isinstance(operand, Value):
        return Constant(torch.tensor(operand, dtype=torch.float32))
    return builder.call(aten._to_copy.default, operand, dtype=torch.float32)


def _quantized(builder: Builder, dtype: torch.dtype, x: Value, levels: _Levels, low: int, high: int) -> Any:
    out = replace(x.tensor_type, dtype=dtype)
    if levels.suit_bytes(x, low, high):
        qparams, as_bytes = levels.for_bytes(builder, low), replace(out, dtype=torch.uint8)
        qvalues = builder.add(as_bytes, ROUND, _floats(builder, x), *qparams, top=high - low)
        return builder.add(out, SHIFT, qvalues, low=low)
    floats, scale, zero = levels.beside(builder, x)
    steps = builder.call(aten.mul.Tensor, floats, builder.call(aten.reciprocal.default, scale))
    level = builder.call(aten.add.Tensor, builder.call(aten.round.default, steps), zero)
    level = builder.call(aten.clamp.default, builder.call(aten.nan_to_num.default, level, low), low, high)
    return builder.call(aten._to_copy.default, builder.call(aten.reshape.default, level, out.shape), dtype=dtype)


def _dequantized(builder: Builder, dtype: torch.dtype, q: Value, levels: _Levels) -> Operand:
    out, (qvalues, low) = replace(q.tensor_type, dtype=torch.float32), _as_rounded(builder, q)
    if qvalues and levels.suit_bytes(q, low, low + QUANT_MAX):
        floats = builder.add(out, DEQUANTIZE, qvalues, *levels.for_bytes(builder, low))
    elif not (floats := _stepped(q, levels)):
        level, scale, zero = levels.beside(builder, q)
        floats = builder.call(aten.mul.Tensor, builder.call(aten.sub.Tensor, level, zero), scale)
        floats = builder.call(aten.reshape.default, floats, out.shape)
    return floats if dtype == torch.float32 else builder.call(aten._to_copy.default, floats, dtype=dtype)


def _as_rounded(builder: Builder, q: Operand) -> tuple[Value | None, int]:
    """The bytes that it was shifted from, and by how much."""
    if isinstance(q, Call) and is_call(q, aten.reshape.default, aten.permute.default):
        qvalues, low = _as_rounded(builder, q.args[0])
        return qvalues and builder.add(replace(q.tensor_type, dtype=torch.uint8), q.callee, qvalues, **q.attrs), low
    return (q.args[0], q.attrs["low"]) if isinstance(q, Call) and q.callee is SHIFT else (None, 0)  # type: ignore[return-value]


def _stepped(q: Value, levels: _Levels) -> Stepped | None:
    """For a weight."""
    operands, rank = (q, levels.scale, levels.zero), q.tensor_type.rank
    if any(isinstance(each, Value) and not isinstance(each, Constant) for each in operands) or rank < 2:
        return None
    integers, scales, zeros = (each.tensor if isinstance(each, Constant) else torch.tensor(each) for each in operands)
    if not integers.numel() or integers.is_floating_point() or (zeros != zeros.round()).any():
        return None
    scales, zeros = (each.reshape(each.shape or (1,) * rank) for each in (scales, zeros))
    if zeros.any() or integers.dtype != torch.int8:
        integers = integers.long() - spread(zeros, integers.shape).long()
        integers = narrow if torch.equal(narrow := integers.to(torch.int8), integers) else integers
    return Stepped(integers, scales.float(), sources_of(q))


def _along(x: Value, axis: int | None) -> Shape:
    shape = x.tensor_type.shape
    return tuple(size if axis is not None and place == axis % len(shape) else 1 for place, size in enumerate(shape))


def _blocks_of(x: Value, sizes: Shape) -> Shape:
    return tuple(
        1 if whole == size else quotient(whole, size) for whole, size in zip(x.tensor_type.shape, sizes, strict=True)
    )


def _blocks(x: Value, attrs: dict[str, Any], is_by_row: bool) -> Shape:
    """From whichever attribute the operator says it with."""
    *outer, depth = x.tensor_type.shape or (1,)
    if "block_size" in attrs:
        return _blocks_of(x, attrs["block_size"])
    if is_by_row:
        return (*outer, math.ceil(depth / attrs["group_size"]) if "group_size" in attrs else 1)
    return _along(x, attrs.get("axis"))


def _read(builder: Builder, x: Value, qparams: tuple[Any, ...], attrs: dict[str, Any], is_by_row: bool) -> _Levels:
    scale, zero = qparams[:2] or (attrs["scale"], attrs["zero_point"])
    return _Levels.of(builder, scale, zero, _blocks(x, attrs, is_by_row))


def _quantize(builder: Builder, out: TensorType, x: Value, *qparams: Any, is_by_row: bool = False, **attrs: Any) -> Any:
    low, high = range_of(attrs.get("output_dtype", out.dtype), attrs["quant_min"], attrs["quant_max"])
    levels = _read(builder, x, qparams, attrs, is_by_row)
    return None if out.dtype.is_floating_point else _quantized(builder, out.dtype, x, levels, low, high)


def _dequantize(
    builder: Builder, out: TensorType, q: Value, *qparams: Any, is_by_row: bool = False, **attrs: Any
) -> Any:
    return _dequantized(builder, out.dtype, q, _read(builder, q, qparams, attrs, is_by_row))


_FAKE = (
    "fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine.tensor_qparams fake_quantize_per_channel_affine"
)
stays_unfolded(_FAKE)


@expands(_FAKE)
def _there_and_back(builder: Builder, out: TensorType, x: Value, *qparams: Any, **attrs: Any) -> Operand:
    """ops/quantization.py has the forms that no integer kernel could use."""
    levels, low, high = _read(builder, x, qparams, attrs, False), attrs["quant_min"], attrs["quant_max"]
    has_whole_zero = not (qparams and qparams[1].tensor_type.dtype.is_floating_point)
    is_weight = out.rank > 1 and out.count != 0 and all(isinstance(each, Constant) for each in (x, *qparams))
    if out.dtype != torch.float32 or not has_whole_zero or not (is_weight or levels.suit_bytes(x, low, high)):
        return None
    return _dequantized(builder, out.dtype, _quantized(builder, torch.int32, x, levels, low, high), levels)


def _before_made_unsigned(a: Operand) -> Value | None:
    """On a processor with VNNI, torchao multiplies `(a.int() + 128).byte()`, and takes the 128 out afterwards."""
    cast = aten._to_copy.default
    for callee, dtype in ((cast, torch.uint8), (aten.add.Tensor, torch.int32), (cast, torch.int32)):
        if not (isinstance(a, Call) and a.callee is callee and a.tensor_type.dtype == dtype):
            return None
        if callee is aten.add.Tensor and (a.args[1], a.attrs["alpha"]) != (128, 1):
            return None
        a = a.args[0]
    return a if isinstance(a, Value) and a.tensor_type.dtype == torch.int8 else None


@expands("_int_mm")
def _product_of_levels(builder: Builder, out: TensorType, a: Value, b: Value) -> Operand:
    """Sums of levels are on their way to be scaled in float32, so they may be rounded to it here."""
    if (signed := _before_made_unsigned(a)) and isinstance(b, Constant):
        added = Constant(128 * b.tensor.sum(0, dtype=torch.int32), sources=b.sources)
        return builder.call(aten.add.Tensor, builder.add(out, aten._int_mm.default, signed, b), added)
    qvalues, low = _as_rounded(builder, a)
    if not (qvalues and isinstance(b, Constant) and -QUANT_MAX <= low <= 0):
        return None
    x = builder.add(replace(a.tensor_type, dtype=torch.float32), DEQUANTIZE, qvalues, 1.0, -low)
    sums = builder.call(aten.linear.default, x, Stepped(b.tensor.T, torch.ones(1, 1), b.sources))
    return builder.call(aten._to_copy.default, sums, dtype=out.dtype)


def _register(verb: str, rule: Callable[..., Operand]) -> None:
    FOREIGN_EXPANSIONS[f"torchao.{verb}_affine"] = rule
    for kind in ("per_tensor", "per_tensor.tensor", "per_channel"):
        FOREIGN_EXPANSIONS[f"quantized_decomposed.{verb}_{kind}"] = rule
    for kind in ("per_token", "per_channel_group"):
        FOREIGN_EXPANSIONS[f"quantized_decomposed.{verb}_{kind}"] = partial(rule, is_by_row=True)


_register("quantize", _quantize)
_register("dequantize", _dequantize)
