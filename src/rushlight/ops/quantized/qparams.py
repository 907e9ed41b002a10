"""The operators with which a quantized model finds scales and zero points at run time."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from rushlight.ops.registry import FOREIGN_DECOMPOSITIONS


def range_of(dtype: torch.dtype, low: Any, high: Any) -> tuple[int, int]:
    """An end that is not given is that of the dtype, which may be narrower than a byte."""
    sign, _, bits = str(dtype).removeprefix("torch.").partition("int")
    least = 0 if sign or not bits else -(1 << int(bits) - 1)
    return least if low is None else low, least + (1 << int(bits or 8)) - 1 if high is None else high


def _asymmetric(least: Tensor, most: Tensor, low: int, high: int, eps: float) -> tuple[Tensor, Tensor]:
    scale = ((most - least) / float(high - low)).clamp(min=eps)
    return scale, (low - (least / scale).round()).clamp(low, high)


def _symmetric(least: Tensor, most: Tensor, low: int, high: int, eps: float) -> Tensor:
    return (torch.maximum(-least, most) / ((high - low) / 2)).clamp(min=eps)


def _ends(x: Tensor, axes: tuple[int, ...] = ()) -> tuple[Tensor, Tensor]:
    return x.amin(axes).clamp(max=0), x.amax(axes).clamp(min=0)


def _for_tensor(x: Tensor, low: int, high: int, eps: float, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    scale, zero = _asymmetric(*_ends(x), low, high, eps)
    return scale.double().reshape(1), zero.long().reshape(1)


def _symmetric_for_tensor(x: Tensor, low: int, high: int, eps: float, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    scale = _symmetric(*_ends(x), low, high, eps).double().reshape(1)
    return scale, torch.full((1,), 128 * (dtype == torch.uint8), dtype=torch.int64)


def _for_blocks(
    x: Tensor,
    mapping: str,
    block_size: Sequence[int],
    dtype: torch.dtype,
    low: int | None = None,
    high: int | None = None,
    eps: float | None = None,
    scale_dtype: torch.dtype | None = None,
    zero_dtype: torch.dtype | None = None,
    keepdim: bool = False,
) -> tuple[Tensor, Tensor]:
    (low, high), eps = range_of(dtype, low, high), torch.finfo(x.dtype).tiny if eps is None else eps
    counts = [size // block for size, block in zip(x.shape, block_size, strict=True)]
    least, most = _ends(x.reshape(*chain(*zip(counts, block_size, strict=True))), (*range(1, 2 * x.dim(), 2),))
    if mapping == "ASYMMETRIC":
        (scale, zero), zero_dtype = _asymmetric(least, most, low, high, eps), zero_dtype or torch.int32
    else:
        unclipped = torch.maximum(least / float(low), most / float(high)).clamp(min=eps)
        scale = _symmetric(least, most, low, high, eps) if mapping == "SYMMETRIC" else unclipped
        zero = torch.full_like(scale, int((high + low + 1) / 2))
    kept = [
        count for count, size, block in zip(counts, x.shape, block_size, strict=True) if block == 1 or block != size
    ]
    shape = counts if keepdim else kept
    return scale.reshape(shape).to(scale_dtype or x.dtype), zero.reshape(shape).to(zero_dtype or x.dtype)


FOREIGN_DECOMPOSITIONS.update(
    {
        "quantized_decomposed.choose_qparams.tensor": _for_tensor,
        "quantized_decomposed.choose_qparams_symmetric.tensor": _symmetric_for_tensor,
        "torchao.choose_qparams_affine": _for_blocks,
    }
)
