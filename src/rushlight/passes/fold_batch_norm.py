"""Folds a constant scale or shift of each output channel into the weights before it.

Batch norm decomposes into exactly these two, and so do frozen batch norms, layer scales and separate biases.
"""

from dataclasses import replace
from functools import partial

import torch

from rushlight.ir.nodes import Call, Constant, Function, Operand, Recomputed, is_call, sources_of
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.stepped import Stepped
from rushlight.passes.flush_subnormals import without_subnormals

aten = torch.ops.aten


def fold_batch_norm(function: Function) -> Function:
    return rewrite(function, _fold)


def _fold(rewriter: Rewriter, call: Call) -> Operand:
    if is_call(call, aten.div.Tensor):
        call = _as_product(call)
    if not is_call(call, aten.mul.Tensor, aten.add.Tensor) or call.attrs.get("alpha", 1) != 1:
        return None
    layer, other = call.args if isinstance(call.args[0], Call) else call.args[::-1]
    if not isinstance(layer, Call) or not is_call(layer, aten.convolution.default, aten.linear.default):
        return None
    if not rewriter.read_once(layer) or layer.type != call.type or layer.attrs.get("transposed"):
        return None
    x, weight, bias = layer.args
    if not isinstance(weight, Constant) or not isinstance(bias, Constant | None):
        return None
    factors = _per_channel(other, layer)
    if factors is None:
        return None

    if call.callee is aten.add.Tensor:
        bias = Constant(factors if bias is None else bias.tensor + factors, sources=sources_of((bias, other)))
    else:
        in_floats = Recomputed(weight.tensor_type, partial(_scaled, weight, factors), sources_of((weight, other)))
        weight = weight.scaled(factors) if isinstance(weight, Stepped) else in_floats
        bias = None if bias is None else Constant(_scaled(bias, factors), sources=bias.sources)
    rewriter.span = layer.span
    return rewriter.add(layer.type, layer.callee, x, weight, bias, **layer.attrs)


def _as_product(division: Call) -> Call:
    """Quantization-aware training scales a layer's weights before it rounds them, and divides its results."""
    layer, divisor = division.args
    if (
        isinstance(layer, Call)
        and isinstance(divisor, Constant)
        and any(isinstance(each, Stepped) for each in layer.args)
    ):
        return replace(division, callee=aten.mul.Tensor, args=(layer, Constant(1 / divisor.tensor)))
    return division


def _scaled(weight: Constant, factors: torch.Tensor) -> torch.Tensor:
    return without_subnormals(weight.tensor * factors.reshape(-1, *[1] * (weight.tensor_type.rank - 1)))


def _per_channel(operand: Operand, layer: Call) -> torch.Tensor | None:
    """One finite number for each output channel, if that is all that the operand holds."""
    if not isinstance(operand, Constant | int | float):
        return None
    result = layer.tensor_type
    axis = result.rank - 1 if layer.callee is aten.linear.default else 1
    values = torch.as_tensor(operand.tensor if isinstance(operand, Constant) else operand, dtype=result.dtype)
    sizes = (1,) * (result.rank - values.dim()) + tuple(values.shape)
    if values.numel() != sizes[axis] or not values.isfinite().all():
        return None
    return values.reshape(-1).expand(result.shape[axis])
