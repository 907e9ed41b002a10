"""Attention as one node: ONNX's own, and ONNX Runtime's kinds. Heads are [batch, head, position, depth]."""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch

from rushlight.capture.onnx.extents import quotient
from rushlight.capture.onnx.node import Node, choice, filled, rule
from rushlight.capture.onnx.rules.indexing import rows_of
from rushlight.capture.onnx.rules.quantized import MICROSOFT, dequantized, times_weight
from rushlight.capture.onnx.rules.shapes import split
from rushlight.capture.onnx.tensors import Tensor, concatenated, stacked
from rushlight.errors import UnsupportedError


def attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float | None, is_causal: bool = False
) -> Tensor:
    """A row that sees no key gives zeros."""
    k, v = k.sized(-1, q.shape[-1]), v.sized(-2, k.shape[-2])
    k, v = (each.sized(0, q.shape[0]) for each in (k, v))
    if mask:
        mask = mask.reshape((*[1] * (2 - mask.rank), *mask.shape)).fitted((*q.shape[:-1], k.shape[-2]))
    options = {"is_causal": is_causal, "scale": scale or None, "enable_gqa": q.shape[-3] != k.shape[-3]}
    return q.shaped((*q.shape[:-1], v.shape[-1]), "scaled_dot_product_attention", k, v, mask, **options)


def _by_head(x: Tensor, heads: int) -> Tensor:
    return x if x.rank == 4 else x.reshape((*x.shape[:2], heads, quotient(x.shape[2], heads))).permute(0, 2, 1, 3)


def _merged(x: Tensor) -> Tensor:
    return x.permute(0, 2, 1, 3).reshape((x.shape[0], x.shape[2], x.shape[1] * x.shape[3]))


def _after(past: Tensor | None, x: Tensor) -> Tensor:
    return concatenated([past, x], 2) if past else x


def _distances(q: Tensor, k: Tensor) -> Tensor:
    """How far each key lies before each query. The queries are the last positions."""
    return (q.graph.arange(q.shape[2]).unsqueeze(1) + (k.shape[2] - q.shape[2])) - q.graph.arange(k.shape[2])


@rule("Attention")
def _attention(
    node: Node,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    *caches: Tensor,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: float | None = None,
    is_causal: int = 0,
    **others: Any,
) -> Tensor | None:
    """Only the plain kind. ONNX's function body has the rest."""
    usual = {"softcap": 0, "qk_matmul_output_mode": 0, "left_window_size": -1, "right_window_size": -1}
    if caches or any(node.outputs[1:]) or not others.items() <= usual.items() or q.dtype != torch.float32 or scale == 0:
        return None
    if mask and (is_causal or mask.shape[-1] != k.shape[-2] or mask.dtype not in (torch.bool, q.dtype)):
        return None
    heads = _by_head(q, q_num_heads), _by_head(k, kv_num_heads), _by_head(v, kv_num_heads)
    result = attend(*heads, mask, scale, bool(is_causal))
    return result if q.rank == 4 else _merged(result)


def _scores_added(q: Tensor, k: Tensor, keys: Any, bias: Any, is_causal: int, hidden: float) -> Tensor | None:
    """`keys` is a length for each item of the batch, or 1 for each key or score that is seen."""
    parts = [bias] if bias else []
    if keys:
        if keys.rank > 3 or (keys.rank == 1 and keys.shape != q.shape[:1]):
            raise UnsupportedError(f"a mask of type {keys.type} is not supported")
        is_seen = (
            q.graph.arange(k.shape[2]).compare("lt", keys.unsqueeze(1)) if keys.rank == 1 else keys.compare("gt", 0)
        )
        is_seen = is_seen.reshape((is_seen.shape[0], *[1] * (4 - is_seen.rank), *is_seen.shape[1:]))
        parts.append(is_seen.choose(q.graph.full((), 0, q.dtype), hidden))
    if is_causal:
        parts.append(_distances(q, k).compare("ge", 0).choose(q.graph.full((), 0, q.dtype), -math.inf))
    return reduce(operator.add, parts) if parts else None


@rule("Attention", MICROSOFT)
def _projected_attention(
    node: Node, x: Tensor, weight: Tensor, bias: Any = None, *others: Any, **attrs: Any
) -> list[Tensor]:
    return _self_attention(node, x.linear(weight.permute(1, 0), bias), *others, **attrs)


@rule("QAttention", MICROSOFT)
def _quantized_attention(node: Node, *operands: Any, **attrs: Any) -> list[Tensor]:
    q, weight, bias, scale, weight_scale, keys, zero, weight_zero, past = filled(operands, 9)
    projected = times_weight(node, dequantized(node, q, scale, zero), weight, weight_scale, weight_zero)
    return _self_attention(node, projected + bias, keys, past, **attrs)


def _self_attention(
    node: Node,
    projected: Tensor,
    keys: Tensor | None = None,
    past: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Sequence[int] = (),
    unidirectional: int = 0,
    scale: float | None = None,
    mask_filter_value: float = -10000,
) -> list[Tensor]:
    parts = split(node, projected, qkv_hidden_sizes, 2, 3)
    q, k, v = (_by_head(each, num_heads) for each in parts)
    k, v = (_after(past and past.select(0, which), each) for which, each in enumerate((k, v)))
    result = _merged(attend(q, k, v, _scores_added(q, k, keys, bias, unidirectional, mask_filter_value), scale))
    return [result, stacked([k, v])] if node.gives(1) else [result]


@rule("MultiHeadAttention", MICROSOFT)
def _multi_head_attention(
    node: Node,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    shift: Tensor | None = None,
    keys: Tensor | None = None,
    bias: Tensor | None = None,
    past_keys: Tensor | None = None,
    past_values: Tensor | None = None,
    *,
    num_heads: int,
    unidirectional: int = 0,
    scale: float | None = None,
    mask_filter_value: float = -10000,
) -> list[Tensor]:
    if shift:
        shifts = split(node, shift, [q.shape[2], q.shape[2], shift.count - 2 * q.shape[2]])
        q, k, v = (x + each if x.rank == 3 else x for x, each in zip((q, k, v), shifts, strict=True))
    if unidirectional and not past_keys and q.shape[1] != k.shape[-2]:
        raise UnsupportedError("it is unidirectional, with more or fewer keys than queries")
    q, k, v = (
        _by_head(q, num_heads),
        _after(past_keys, _by_head(k, num_heads)),
        _after(past_values, _by_head(v, num_heads)),
    )
    return [_merged(attend(q, k, v, _scores_added(q, k, keys, bias, unidirectional, mask_filter_value), scale)), k, v]


def _rotated(x: Tensor, places: Tensor, cosines: Tensor, sines: Tensor, is_interleaved: int) -> Tensor:
    """`places` is [batch, position]. Each pair of the first features turns by its own angle."""
    half = cosines.shape[1]
    cos, sin = (rows_of(table, places).unsqueeze(1) for table in (cosines, sines))
    a, b = (x.slice(3, each, half, 2) if is_interleaved else x.slice(3, each * half, half) for each in (0, 1))
    turned = stacked([a * cos - b * sin, b * cos + a * sin], 4 if is_interleaved else 3)
    return concatenated([turned.reshape((*x.shape[:3], 2 * half)), x.slice(3, 2 * half, x.shape[3] - 2 * half)], 3)


@rule("RotaryEmbedding", MICROSOFT)
def _rotary(
    node: Node,
    x: Tensor,
    places: Tensor,
    cosines: Tensor,
    sines: Tensor,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1,
) -> Tensor:
    choice("scale", scale, {1: None})
    if rotary_embedding_dim:
        cosines, sines = (each.slice(1, 0, rotary_embedding_dim // 2) for each in (cosines, sines))
    heads = _by_head(x, num_heads or quotient(x.shape[-1], 2 * cosines.shape[1]))
    places = places if places.rank == 2 else (node.graph.arange(heads.shape[2]) + places.reshape(())).unsqueeze(0)
    result = _rotated(heads, places, cosines, sines, interleaved)
    return result if x.rank == 4 else _merged(result)


@rule("GroupQueryAttention", MICROSOFT)
def _grouped_attention(
    node: Node,
    q: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    past_keys: Tensor | None,
    past_values: Tensor | None,
    last_places: Tensor,
    total: Tensor,
    cosines: Any = None,
    sines: Any = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    scale: float | None = None,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    local_window_size: int = -1,
    softcap: float = 0,
    smooth_softmax: int = 0,
) -> list[Tensor]:
    """The past must be full and no item padded, or the call fails."""
    if softcap or smooth_softmax == 1:
        raise UnsupportedError("softcap and smooth_softmax are not supported")
    if k and v:
        q, k, v = _by_head(q, num_heads), _by_head(k, kv_num_heads), _by_head(v, kv_num_heads)
    else:
        q, k, v = split(node, _by_head(q, num_heads + 2 * kv_num_heads), [num_heads, kv_num_heads, kv_num_heads], 1)
    before = past_keys.shape[2] if past_keys else 0
    node.graph.assert_all(last_places.compare("eq", before + q.shape[2] - 1) & total.compare("eq", before + q.shape[2]))
    if do_rotary:
        places = (node.graph.arange(q.shape[2]) + before).unsqueeze(0)
        q, k = (_rotated(each, places, cosines, sines, rotary_interleaved) for each in (q, k))
    k, v = _after(past_keys, k), _after(past_values, v)
    is_seen = (distances := _distances(q, k)).compare("ge", 0)
    is_seen = is_seen & distances.compare("lt", local_window_size) if local_window_size > 0 else is_seen
    return [_merged(attend(q, k, v, is_seen, scale)), k, v]
