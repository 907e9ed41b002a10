"""Attention that the fused kernel does not serve, as products and a softmax."""

import math
from typing import Any

import torch
from torch import Tensor

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.types import TensorType, TupleType
from rushlight.ops.registry import decomposes, expands, refused

aten = torch.ops.aten


@expands("scaled_dot_product_attention")
def _unfused(builder: Builder, out: TensorType, q: Value, k: Value, v: Value, mask: Operand, **attrs: Any) -> Operand:
    has_uneven_heads = attrs["enable_gqa"] and k.tensor_type.shape[-3] != v.tensor_type.shape[-3]
    if attrs["dropout_p"] or (out.dtype == torch.float32 and not has_uneven_heads):
        return None
    return builder.item(builder.call(aten._scaled_dot_product_attention_math.default, q, k, v, mask, **attrs), 0)


@expands("_scaled_dot_product_flash_attention_for_cpu")
def _as_public_operator(builder: Builder, out: TupleType, *tensors: Operand, **attrs: Any) -> Operand:
    result = builder.call(aten.scaled_dot_product_attention.default, *tensors, **attrs)
    return result, refused(builder, out.items[1], "only its first result can be compiled")


@decomposes("_masked_softmax")
def _masked_softmax(x: Tensor, mask: Tensor, dim: int | None, mask_type: int | None) -> Tensor:
    """A mask of type 1 hides keys, for each item of the batch."""
    is_by_key = mask_type == 1 and (mask.dim(), x.dim()) == (2, 4)
    return x.masked_fill(mask[:, None, None] if is_by_key else mask, -math.inf).softmax(-1 if dim is None else dim)
