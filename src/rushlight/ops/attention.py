"""Scaled dot-product attention, as one kernel."""

import math
from typing import Any

import torch

from rushlight.errors import UnsupportedError
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Constant, Operand, Value
from rushlight.ir.sizes import Size, product, static
from rushlight.ir.types import TensorType
from rushlight.kernels.attention import ATTENTIONS, Attention
from rushlight.ops.creation import full
from rushlight.ops.registry import expands, lowers
from rushlight.plan.planner import Planner, require_float32
from rushlight.plan.views import View

aten = torch.ops.aten


@expands("scaled_dot_product_attention")
def _simplest_mask(builder: Builder, out: TensorType, *tensors: Any, **attrs: Any) -> Operand:
    """The kernel adds a mask of floats. A fixed one may be causal, or hide nothing, which is cheaper still."""
    *qkv, mask = tensors
    if qkv[1].tensor_type.shape[-2] == 0:
        return full(builder, out, 0)
    if mask is None:
        return None
    if mask.tensor_type.dtype == torch.bool:
        hidden = full(builder, TensorType(out.dtype, ()), -math.inf)
        mask = builder.call(aten.where.self, mask, full(builder, TensorType(out.dtype, ()), 0), hidden)
    elif isinstance(mask, Constant) and not mask.tensor.any():
        mask = None
    elif _is_causal(mask, (out.shape[-2], qkv[1].tensor_type.shape[-2])):
        mask, attrs = None, {**attrs, "is_causal": True}
    else:
        return None
    return builder.add(out, aten.scaled_dot_product_attention.default, *qkv, mask, **attrs)


def _is_causal(mask: Value, scores: tuple[Size, Size]) -> bool:
    if not isinstance(mask, Constant) or mask.tensor.shape[-2:] != scores:
        return False
    return bool((mask.tensor == torch.full(scores, -math.inf).triu(1)).all())


@lowers("scaled_dot_product_attention")
def _attention(
    plan: Planner,
    out: TensorType,
    q: View,
    k: View,
    v: View,
    mask: View | None,
    *,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> View:
    require_float32(q)
    depth, length = static(q.shape[-1], "the size of a head"), k.shape[-2]
    if dropout_p or depth == 0:
        raise UnsupportedError("it has dropout" if dropout_p else "its heads are empty")
    batch, heads = product(out.shape[:-3]), product(out.shape[-3:-2])
    queries, value_depth = out.shape[-2:]

    def by_head(view: View, count: Size = heads) -> View:
        """[batch, head, row, column]"""
        spread = view.broadcast((*out.shape[:-3], count, *view.shape[-2:]))
        return plan.reshape(spread, (batch, count, *view.shape[-2:]))

    shared = product(k.shape[-3:-2]) if enable_gqa else heads
    if enable_gqa and k.shape[-3] != v.shape[-3]:
        raise UnsupportedError("keys and values must have the same number of heads")
    k, v = by_head(k, shared), by_head(v, shared)
    q = by_head(q if q.has_unit_stride() else plan.dense(q))
    if mask:
        mask = mask.broadcast((*mask.shape[:-1], length))
        mask = by_head((mask if mask.has_unit_stride() else plan.dense(mask)).broadcast((*out.shape[:-1], length)))
    # Heads lie side by side, as the projection after attention reads them.
    y = plan.allocate(TensorType(out.dtype, (batch, heads, queries, value_depth)), (0, 2, 1, 3))
    ATTENTIONS.lower(plan, Attention(q, k, v, mask, y, is_causal, float(depth**-0.5 if scale is None else scale)))
    return plan.reshape(y, out.shape)
