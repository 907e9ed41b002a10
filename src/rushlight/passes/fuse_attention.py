"""Finds attention that is spelled as two products and a softmax, where nothing else reads its weights.

The fused kernel never stores them, so the workspace grows with the length and not with its square.
"""

import math
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Call, Function, Operand, Value, is_call
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.sizes import is_from_data

aten = torch.ops.aten
_PRODUCTS = (aten.matmul.default, aten.bmm.default)
_SOFTMAXES = (aten.softmax.int, aten._softmax.default)
_COPIES = (aten.clone.default, aten.alias.default, aten.detach.default, aten._to_copy.default, aten.type_as.default)
_HIDES = -1e9  # A score that is set this low has a weight of 0, unless all in its row are.


@dataclass
class _Scores:
    """queries @ turned_keys * scale + biases, with `fill` wherever one of `hidden` is true."""

    queries: Any = None
    turned_keys: Any = None
    scale: float = 1.0
    biases: list[tuple[Value, float]] = field(default_factory=list)  # each with its factor
    hidden: list[Value] = field(default_factory=list)
    fill: float = -math.inf


def fuse_attention(function: Function) -> Function:
    return rewrite(function, _fuse)


def _fuse(rewriter: Rewriter, call: Call) -> Operand:
    if not is_call(call, *_PRODUCTS) or call.tensor_type.dtype != torch.float32:
        return None
    weights, values = _private(rewriter, call.args[0]), call.args[1]
    if (
        not weights
        or not is_call(weights, *_SOFTMAXES)
        or weights.attrs["dim"] not in (-1, weights.tensor_type.rank - 1)
    ):
        return None
    scores = _read_scores(rewriter, weights.args[0])
    if not scores or not isinstance(values, Value) or not _fits_kernel(weights, scores, values):
        return None
    rewriter.span = replace(weights.span, origin=(*weights.span.origin, "aten.softmax"))
    return _attention(rewriter, call, scores, values)


def _private(rewriter: Rewriter, value: Operand) -> Call | None:
    """The call that made a value, past any copies, if nothing else reads it."""
    while isinstance(value, Call) and rewriter.read_once(value):
        is_idle = is_call(value, aten.dropout.default) and not (value.attrs["train"] and value.attrs["p"])
        source = value.args[0] if is_idle or is_call(value, *_COPIES) else None
        if not isinstance(source, Value) or source.type != value.type:
            return value
        value = source
    return None


def _read_scores(rewriter: Rewriter, value: Any) -> _Scores | None:
    """From the softmax back to the product."""
    scores, type = _Scores(), value.type
    while (call := _private(rewriter, value)) and call.type == type:
        value, other = (*call.args, None, None)[:2]
        if is_call(call, *_PRODUCTS):
            return replace(scores, queries=value, turned_keys=other)
        if is_call(call, aten.baddbmm.default) and call.attrs["beta"] == call.attrs["alpha"] == 1:
            scores.biases.append((value, scores.scale))
            return replace(scores, queries=other, turned_keys=call.args[2])
        if is_call(call, aten.mul.Tensor, aten.div.Tensor) and isinstance(other, int | float) and 0 < other < math.inf:
            scores.scale *= other if call.callee is aten.mul.Tensor else 1 / other
        elif is_call(call, aten.add.Tensor) and isinstance(other, Value) and call.attrs["alpha"] == 1:
            scores.biases.append((other, scores.scale))
        elif is_call(call, aten.masked_fill.Scalar) and isinstance(fill := call.attrs["value"], int | float):
            scores.hidden.append(other)  # type: ignore[arg-type]
            scores.fill = max(scores.fill, fill * scores.scale)
        else:
            break
    return None


def _fits_kernel(weights: Call, scores: _Scores, values: Value) -> bool:
    types = [each.tensor_type for each in (weights, scores.queries, scores.turned_keys, values)]
    if any(each.rank < 3 or each.shape[:-2] != types[0].shape[:-2] or each.count == 0 for each in types):
        return False
    if any(is_from_data(each.count) for each in types) or not isinstance(types[1].shape[-1], int):
        return False
    dtypes = {each.dtype for each in (*types, *(bias.tensor_type for bias, _ in scores.biases))}
    is_one_low_fill = scores.fill <= _HIDES and len(scores.hidden) == 1 and not scores.biases
    return dtypes == {torch.float32} and (scores.fill == -math.inf or is_one_low_fill)


def _attention(b: Builder, call: Call, scores: _Scores, values: Value) -> Any:
    masks = [bias if factor == 1 else b.call(aten.mul.Tensor, bias, factor) for bias, factor in scores.biases]
    mask = reduce(lambda total, each: b.call(aten.add.Tensor, total, each), masks) if masks else None
    for each in scores.hidden:
        mask = mask or b.call(aten.scalar_tensor.default, 0.0, dtype=torch.float32)
        mask = b.call(aten.masked_fill.Scalar, mask, each, -math.inf)
    while mask and mask.tensor_type.rank < 2:
        mask = b.call(aten.unsqueeze.default, mask, 0)
    keys = b.call(aten.transpose.int, scores.turned_keys, -1, -2)
    options = {"dropout_p": 0.0, "is_causal": False, "scale": scores.scale, "enable_gqa": False}
    result = b.add(call.type, aten.scaled_dot_product_attention.default, scores.queries, keys, values, mask, **options)
    if mask is None:
        return result
    # The kernel gives zeros for a row that sees no key. A softmax gives NaN, or equal weights after a finite fill.
    sees_nothing = b.call(aten.eq.Scalar, b.call(aten.amax.default, mask, (-1,), True), -math.inf)
    if scores.fill == -math.inf:
        return b.call(aten.masked_fill.Scalar, result, sees_nothing, math.nan)
    return b.call(aten.where.self, sees_nothing, b.call(aten.mean.dim, values, (-2,), True), result)
