"""Makes subnormal weights zero. Weight decay leaves them in dead channels, and x86 takes a hundred cycles for each."""

from functools import cache
from typing import Any

import numpy as np
import torch

from rushlight.ir.nodes import Call, Constant, Function, Operand, Recomputed, is_call, map_values
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ops.group_norm import SCALES_OF_GROUPS

aten = torch.ops.aten
_LAYERS = (aten.convolution.default, aten.linear.default, aten.matmul.default, aten.embedding.default)
_SMALLEST_NORMAL = torch.finfo(torch.float32).tiny
_AT_ONCE = 1 << 16


def without_subnormals(tensor: torch.Tensor) -> torch.Tensor:
    """The same tensor if it has none."""
    if tensor.dtype != torch.float32 or not tensor.numel():
        return tensor
    with np.nditer(tensor.numpy(force=True), ["external_loop", "buffered"], buffersize=_AT_ONCE) as parts:
        if not any(_is_subnormal(part).any() for part in parts):
            return tensor
    return tensor.masked_fill(_is_subnormal(tensor), 0)


def _is_subnormal(x: Any) -> Any:
    return (abs(x) < _SMALLEST_NORMAL) & (x != 0)


def flush_subnormals(function: Function) -> Function:
    @cache  # Tied weights stay one constant.
    def flushed(weight: Constant) -> Constant:
        """One with no normal number is small on purpose."""
        tensor = without_subnormals(original := weight.tensor)
        if tensor is original or not tensor.any():
            return weight
        return Recomputed(weight.tensor_type, lambda: without_subnormals(weight.tensor), weight.sources)

    def flush(rewriter: Rewriter, call: Call) -> Operand:
        is_part_of_norm = is_call(call, aten.mul.Tensor, aten.add.Tensor) and "_norm" in "".join(call.span.origin)
        if not (is_part_of_norm or is_call(call, *_LAYERS, aten.layer_norm.default) or call.callee is SCALES_OF_GROUPS):
            return None
        args = map_values(call.args, lambda each: flushed(each) if isinstance(each, Constant) else each)
        return None if args == call.args else rewriter.add(call.type, call.callee, *args, **call.attrs)

    return rewrite(function, flush)
