"""Attention reads grouped keys and values where they are, in place of the copies that a model makes for each head."""

from dataclasses import replace

import torch

from rushlight.ir.nodes import Call, Function, Operand, Value, is_call
from rushlight.ir.rewriter import Rewriter, rewrite

aten = torch.ops.aten
_COPIES = (aten.clone.default, aten.alias.default, aten.contiguous.default)


def share_heads(function: Function) -> Function:
    return rewrite(function, _share)


def _share(rewriter: Rewriter, call: Call) -> Operand:
    if call.callee is not aten.scaled_dot_product_attention.default or call.tensor_type.rank < 3:
        return None
    q, k, v, mask = call.args
    keys, values = _before_repeating(k), _before_repeating(v)
    if keys is None or values is None or keys.tensor_type.shape[-3] != values.tensor_type.shape[-3]:
        return None
    if not isinstance(q, Value) or q.tensor_type.shape[:-2] != call.tensor_type.shape[:-2]:
        return None
    return rewriter.append(replace(call, args=(q, keys, values, mask), attrs={**call.attrs, "enable_gqa": True}))


def _through_copies(value: Operand) -> Operand:
    while isinstance(value, Call) and is_call(value, *_COPIES):
        value = value.args[0]
    return value


def _before_repeating(operand: Operand) -> Value | None:
    """x, if the operand is x with each head repeated: by repeat_interleave, or by unsqueeze, expand and reshape."""
    repeated = _through_copies(operand)
    if not isinstance(repeated, Call) or repeated.tensor_type.rank < 3:
        return None
    shape, source = repeated.tensor_type.shape, _through_copies(repeated.args[0]) if repeated.args else None
    if repeated.callee is aten.repeat_interleave.self_int:
        is_on_heads = repeated.attrs["dim"] in (-3, len(shape) - 3)
        return source if is_on_heads and isinstance(source, Value) else None
    if repeated.callee is not aten.reshape.default or not isinstance(source, Call):
        return None
    single = _through_copies(source.args[0]) if source.callee is aten.expand.default else None
    if not isinstance(single, Call) or not is_call(single, aten.unsqueeze.default, aten.reshape.default):
        return None
    x = single.args[0]
    assert isinstance(x, Value)
    *batch, heads, rows, columns = (1, 1, 1) if x.tensor_type.rank < 3 else x.tensor_type.shape
    copies = source.tensor_type.shape[-3:-2]
    expected = [(*batch, heads, 1, rows, columns), (*batch, heads, *copies, rows, columns)]
    if x.tensor_type.rank != len(shape) or [single.tensor_type.shape, source.tensor_type.shape] != expected:
        return None
    return x if (*shape[:-3], *shape[-2:]) == (*batch, rows, columns) else None
