"""Quantized tensors and layers.

The integers that a node gives are computed just as ONNX defines them. What reads them back as floats gets their
Levels instead, in the operators of PyTorch's quantized graphs, which the integer kernels know.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch

from rushlight.capture.onnx.extents import blocks
from rushlight.capture.onnx.node import RULES, Node, choice, dtype_of, filled, rule
from rushlight.capture.onnx.rules.convolution import convolution
from rushlight.capture.onnx.rules.layers import gemm
from rushlight.capture.onnx.tensors import Tensor
from rushlight.errors import UnsupportedError
from rushlight.ir.types import TensorType
from rushlight.torch_api import register_quantized_operators

register_quantized_operators("quantized_decomposed")
_OPERATORS = torch.ops.quantized_decomposed
_BYTES = (torch.uint8, torch.int8)
_CARRIERS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "MaxPool")
MICROSOFT = "com.microsoft"


class Levels(NamedTuple):
    """`floats` is what a quantized tensor stands for at that scale and zero point."""

    floats: Tensor
    scale: Tensor
    zero: Tensor


def _is_same(a: Tensor, b: Tensor) -> bool:
    return a is b or (a.number is not None and a.number == b.number)


def _through_levels(x: Tensor, scale: Tensor, zero: Tensor) -> Levels:
    ends, is_fixed = torch.iinfo(zero.dtype), None not in (scale.number, zero.number)
    qparams = (scale.number, zero.number) if is_fixed else (scale.reshape(()), zero.reshape(()))
    for name, dtype in (("quantize", zero.dtype), ("dequantize", torch.float32)):
        overload = getattr(getattr(_OPERATORS, f"{name}_per_tensor"), "default" if is_fixed else "tensor")
        x = x.graph.call(overload, x, *qparams, ends.min, ends.max, zero.dtype, type=TensorType(dtype, x.shape))
    return Levels(x, scale, zero)


def carry_levels(node: Node, result: Tensor) -> None:
    """Through a node that only moves or picks values."""
    if node.operator in _CARRIERS and (levels := node.inputs[0].levels) and not result.levels:
        moved = RULES[node.operator](node, levels.floats, *node.inputs[1:], **node.attrs)
        result.levels = _through_levels(moved, levels.scale, levels.zero)


def _no_zero(scale: Tensor, dtype: torch.dtype) -> Tensor:
    """Beside constant scales it is a constant, however many they are."""
    if scale.data is None:
        return scale.graph.full(scale.shape, 0, dtype)
    return scale.graph.constant(torch.zeros_like(scale.data, dtype=dtype))


def _spread(qparam: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    if not block_size:
        return qparam.along(axis, max(x.rank, 1))
    return qparam.take(axis, x.graph.arange(x.shape[axis]).like("div.Scalar_mode", block_size, rounding_mode="floor"))


@rule("QuantizeLinear")
@rule("QuantizeLinear", MICROSOFT)
def quantized(
    node: Node,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
    precision: int = 0,
) -> Tensor:
    zero = zero or _no_zero(scale, dtype_of(output_dtype) if output_dtype else torch.uint8)
    if zero.is_widened or (precision and dtype_of(precision) != scale.dtype):
        raise UnsupportedError("it must give integers of 8 or 16 bits, and divide in the type of its scale")
    x, ends = x.to(scale.dtype), torch.iinfo(zero.dtype)
    spread = partial(_spread, x=x, axis=axis, block_size=block_size)
    steps = (x / spread(scale)).like("round") + spread(zero.to(scale.dtype))
    result = steps.clamp(ends.min, ends.max).to(zero.dtype)
    if scale.count == 1 and zero.dtype in _BYTES and x.dtype == torch.float32 and x.data is None:
        result.levels = _through_levels(x, scale, zero)
    return result


@rule("DynamicQuantizeLinear")
def _quantized_now(node: Node, x: Tensor) -> list[Any]:
    low, high = (x.reduce(name, range(x.rank), keeps=False) for name in ("amin", "amax"))
    low, width = low.clamp(None, 0), high.clamp(0) - low.clamp(None, 0)
    scale = width.compare("eq", 0).choose(1, width / 255)
    zero = (-low / scale).like("round").clamp(0, 255).to(torch.uint8)
    return [quantized(node, x, scale, zero), scale, zero]


@rule("DequantizeLinear")
@rule("DequantizeLinear", MICROSOFT)
def dequantized(
    node: Node, q: Tensor, scale: Tensor, zero: Any = None, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Tensor:
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    zero = zero or _no_zero(scale, q.dtype)
    if q.levels and _is_same(q.levels.scale, scale) and _is_same(q.levels.zero, zero):
        floats: Tensor = q.levels.floats
        return floats.to(dtype)
    is_weight = q.dtype in _BYTES and q.rank > 1 and all(each.data is not None for each in (q, scale, zero))
    if is_weight and (weight := _weight(q, scale, zero, axis, block_size)):
        return weight.to(dtype)
    spread = partial(_spread, x=q, axis=axis, block_size=block_size)
    wide = torch.float64 if q.dtype == torch.int32 else dtype
    return (q.to(wide) - spread(zero.to(wide))).to(dtype) * spread(scale.to(dtype))


def _weight(q: Tensor, scale: Tensor, zero: Tensor, axis: int, block_size: int) -> Tensor | None:
    def call(name: str, *qparams: Any, rest: Sequence[Any] = ()) -> Tensor:
        overload, ends = getattr(_OPERATORS, f"dequantize_per_{name}").default, torch.iinfo(q.dtype)
        type = TensorType(torch.float32, q.shape)
        result: Tensor = q.graph.call(overload, *qparams, ends.min, ends.max, q.dtype, *rest, type=type)
        return result

    if scale.count == 1:
        return call("tensor", q, scale.number, zero.number)
    if not block_size:
        return call("channel", q, scale, zero.reshape((zero.count,)).expand(scale.shape), q.axis(axis))
    if q.rank != 2 or q.shape[axis] % block_size:
        return None
    if q.axis(axis) == 0:
        turned = _weight(q.permute(1, 0), scale.permute(1, 0), zero.permute(1, 0), 1, block_size)
        return turned and turned.permute(1, 0)
    dense = (q.graph.constant(x.data.contiguous(), name=x.name) for x in (q, scale, zero) if x.data is not None)
    return call("channel_group", *dense, rest=(block_size, torch.float32))


def times_weight(node: Node, x: Tensor, q: Tensor, scale: Tensor, zero: Tensor | None, bits: int = 8) -> Tensor:
    """x @ q, for scales by column or as [block, column].

    The kernels take signed weights around 0. What other zero points add is a product with the sums of x's blocks.
    """
    block_size = q.shape[0] // scale.shape[0] if scale.rank == 2 else 0
    layout = {"axis": 0, "block_size": block_size} if block_size else {"axis": -1}
    if q.rank != 2 or q.data is None or scale.data is None or (zero and zero.data is None):
        return x @ dequantized(node, q, scale, zero, **layout)
    middle, graph = (1 << bits - 1) * (q.dtype == torch.uint8), node.graph
    signed = graph.constant((q.data.to(torch.int16) - middle).to(torch.int8), name=q.name)
    result = x @ dequantized(node, signed, scale, None, **layout)
    zeros = 0 if zero is None or zero.data is None else zero.data.float()
    if not (offsets := (middle - zeros) * scale.data).any():
        return result
    groups = scale.shape[0] if block_size else 1
    sums = x.reshape((*x.shape[:-1], groups, q.shape[0] // groups)).sum([-1], keeps=False)
    return result + (sums @ graph.constant(offsets) if block_size else sums * graph.constant(offsets))


def _centred(q: Tensor, zero: Tensor | None, axis: int, dtype: torch.dtype) -> Tensor:
    if zero is None:
        return q.to(dtype)
    return q.to(dtype) - (zero.along(axis, q.rank) if zero.rank <= 1 else zero).to(dtype)


@rule("MatMulInteger")
def _integer_product(node: Node, a: Tensor, b: Tensor, a_zero: Any = None, b_zero: Any = None) -> Tensor:
    return _centred(a, a_zero, -2, torch.int32) @ _centred(b, b_zero, -1, torch.int32)


@rule("ConvInteger")
def _integer_convolution(
    node: Node, x: Tensor, w: Tensor, x_zero: Any = None, w_zero: Any = None, **attrs: Any
) -> Tensor:
    """Doubles hold every sum exactly."""
    operands = _centred(x, x_zero, 1, torch.float64), _centred(w, w_zero, 0, torch.float64)
    return convolution(node, *operands, **attrs).to(torch.int32)


def scaled_integer_layer(layer: Node, scale: Tensor, weight_scale: Tensor) -> Tensor | None:
    """A MatMulInteger or ConvInteger whose sums are multiplied by those two."""
    q, weight, zero, weight_zero = filled(layer.inputs, 4)
    outputs = weight.shape[-1 if layer.operator == "MatMulInteger" else 0]
    if (
        scale.count != 1
        or (zero and zero.count != 1)
        or weight_scale.rank > 1
        or weight_scale.count not in (1, outputs)
    ):
        return None
    x = dequantized(layer, q, scale, zero)
    if layer.operator == "MatMulInteger":
        return times_weight(layer, x, weight, weight_scale, weight_zero)
    if weight_scale.count != 1:
        return None
    return convolution(layer, x, dequantized(layer, weight, weight_scale, weight_zero), **layer.attrs)


@rule("QLinearMatMul")
def _quantized_product(node: Node, *operands: Any) -> Tensor:
    x = dequantized(node, operands[0], operands[1], operands[2], -2)
    return quantized(node, times_weight(node, x, *operands[3:6]), *operands[6:])


def _bias(node: Node, q: Tensor | None, scale: Tensor, weight_scale: Tensor) -> Tensor | None:
    return q and dequantized(node, q, scale.reshape(()) * weight_scale, axis=-1)


@rule("QLinearConv")
def _quantized_convolution(node: Node, *operands: Any, **attrs: Any) -> Tensor:
    x, weight = dequantized(node, *operands[:3]), dequantized(node, operands[3], operands[4], operands[5], 0)
    bias = _bias(node, filled(operands, 9)[8], operands[1], operands[4])
    return quantized(node, convolution(node, x, weight, bias, **attrs), *operands[6:8])


@rule("QGemm", MICROSOFT)
def _quantized_gemm(node: Node, *operands: Any, alpha: float = 1, transA: int = 0, transB: int = 0) -> Tensor:
    x, weight = dequantized(node, *operands[:3]), dequantized(node, operands[3], operands[4], operands[5], 1 - transB)
    bias = _bias(node, filled(operands, 9)[6], operands[1], operands[4])
    result = gemm(node, x, weight, bias, alpha, alpha, transA, transB)
    return quantized(node, result, *operands[7:]) if operands[7:] else result


def _between_levels(name: str, count: int, node: Node, *operands: Any, channels_last: int = 0, **attrs: Any) -> Tensor:
    """Each of `count` inputs comes with its scale and zero point. Those of the result are last."""
    choice("channels_last", channels_last, {0: None})
    inputs = [dequantized(node, *operands[3 * each : 3 * each + 3]) for each in range(count)]
    inner = replace(node, opset=attrs.pop("opset", node.opset))
    return quantized(node, RULES[name](inner, *inputs, **attrs), *operands[3 * count :])


for _name in ("Add", "Mul", "Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool"):
    rule(f"QLinear{_name}", MICROSOFT)(partial(_between_levels, _name, 1 + (_name in ("Add", "Mul"))))


@rule("QLinearConcat", MICROSOFT)
def _quantized_concat(node: Node, scale: Tensor, zero: Tensor, *operands: Any, axis: int) -> Tensor:
    return _between_levels("Concat", len(operands) // 3, node, *operands, scale, zero, axis=axis)


@rule("MatMulIntegerToFloat", MICROSOFT)
def _product_to_floats(
    node: Node,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Any = None,
    b_zero: Any = None,
    bias: Any = None,
) -> Tensor:
    result = times_weight(node, dequantized(node, a, a_scale, a_zero, axis=-2), b, b_scale, b_zero)
    return result + bias if bias else result


@rule("DynamicQuantizeMatMul", MICROSOFT)
def _dynamic_product(node: Node, x: Tensor, q: Tensor, scale: Tensor, zero: Any = None, bias: Any = None) -> Tensor:
    result = times_weight(node, dequantized(node, *_quantized_now(node, x)), q, scale, zero)
    return result + bias if bias else result


def _unpacked(packed: Tensor, rows: int, bits: int) -> torch.Tensor:
    """The first of a byte's values is in its lowest bits."""
    if packed.data is None:
        raise UnsupportedError(f"its input {packed.name!r} must be a constant")
    shifts = torch.arange(0, 8, bits, dtype=torch.uint8)
    return (packed.data.reshape(rows, -1, 1) >> shifts & (1 << bits) - 1).flatten(1)


@rule("MatMulNBits", MICROSOFT)
def _narrow_product(
    node: Node,
    x: Tensor,
    packed: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    order: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
) -> Tensor:
    if order or bits not in (2, 4, 8):
        raise UnsupportedError("its weights must have 2, 4 or 8 bits, and no g_idx")
    graph, groups = node.graph, blocks(K, block_size)
    q = graph.constant(_unpacked(packed, N, bits).T, name=packed.name)
    if zeros is None:
        zeros = graph.constant(torch.full((N, groups), 1 << bits - 1))
    elif not zeros.dtype.is_floating_point:
        zeros = graph.constant(_unpacked(zeros, N, bits)[:, :groups])
    scales, zeros = (each.reshape((N, groups)).permute(1, 0) for each in (scales, zeros))
    result = times_weight(node, x.sized(-1, K).pad([0], [q.shape[0] - K]), q, scales, zeros, bits)
    return result + bias if bias else result


@rule("GatherBlockQuantized", MICROSOFT)
def _narrow_rows(
    node: Node,
    q: Tensor,
    indices: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    gather_axis: int = 0,
    quantize_axis: int = 1,
    block_size: int = 128,
    bits: int = 4,
) -> Tensor:
    if q.rank != 2 or (q.axis(gather_axis), q.axis(quantize_axis)) != (0, 1):
        raise UnsupportedError("it must gather rows of a matrix that is quantized along them")
    if not q.is_widened:
        q = node.graph.constant(_unpacked(q, q.shape[0], bits), name=q.name)
        listed = _unpacked(zeros, q.shape[0], bits) if zeros else torch.full(scales.shape, 1 << bits - 1)
        zeros = node.graph.constant(listed[:, : scales.shape[1]], torch.uint8)
    return dequantized(
        node, q.take(0, indices), scales.take(0, indices), zeros and zeros.take(0, indices), -1, block_size
    )
