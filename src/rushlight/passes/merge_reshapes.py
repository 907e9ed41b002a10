"""Moves reshapes out of the way of fusion."""

import torch

from rushlight.ir.nodes import Call, Function, Operand, Value, is_call
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.sizes import Shape
from rushlight.ir.types import TensorType

aten = torch.ops.aten


def merge_reshapes(function: Function) -> Function:
    return rewrite(function, _merge)


def _merge(rewriter: Rewriter, call: Call) -> Operand:
    if call.callee is not aten.reshape.default:
        return None
    (source,) = call.args
    assert isinstance(source, Value)
    if isinstance(source, Call) and source.callee is aten.linear.default and rewriter.read_once(source):
        return _linear_in_new_shape(rewriter, source, call)
    return _reshaped(rewriter, source, call.tensor_type.shape)


def _reshaped(rewriter: Rewriter, value: Value, shape: Shape) -> Operand:
    """reshape(reshape(x)) -> reshape(x), or x itself."""
    while isinstance(value, Call) and is_call(value, aten.reshape.default) and value.tensor_type.shape != shape:
        (value,) = value.args  # type: ignore[assignment]
    type = TensorType(value.tensor_type.dtype, shape)
    return value if value.type == type else rewriter.add(type, aten.reshape.default, value, shape=shape)


def _linear_in_new_shape(rewriter: Rewriter, linear: Call, reshape: Call) -> Operand:
    """reshape(linear(x, w)) -> linear(reshape(x), w), if the reshape only regroups rows."""
    x, *parameters = linear.args
    assert isinstance(x, Value)
    shape = reshape.tensor_type.shape
    if shape[-1:] != linear.tensor_type.shape[-1:] or reshape.tensor_type.count == 0:
        return None
    rewriter.span = linear.span
    rows = _reshaped(rewriter, x, (*shape[:-1], x.tensor_type.shape[-1]))
    return rewriter.add(reshape.type, linear.callee, rows, *parameters)
