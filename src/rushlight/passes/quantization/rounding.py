"""Finite weights to the nearest that each scheme can store."""

import torch
import torch.nn.functional as F
from torch import Tensor

from rushlight.ir.quantized import GROUP, SMALLEST_SCALE, Rounded

_LARGEST_INT8 = 127
_LARGEST_SUM = 126  # Rounding four weights may add 2.
_LARGEST_INT4 = 15
_REFITS = 4
_ROWS_AT_ONCE = 2048


def to_float16(weight: Tensor) -> Rounded:
    codes = weight.half()
    return Rounded(codes.float(), "float16", codes)


def to_int8(weight: Tensor, smallest: Tensor | float = 0) -> Rounded:
    """No channel's scale is below `smallest`."""
    scales = weight.abs().flatten(1).amax(1) / _LARGEST_INT8
    rounded, codes, scales = _by_channel(weight, scales.clamp(min=smallest))
    return Rounded(rounded, "int8", codes, scales)


def to_dot(weight: Tensor, tap_depth: int, smallest: Tensor | float = 0) -> Rounded:
    """The sums that kernels/quantized/dot.h limits set each channel's scale."""
    taps = F.pad(weight.movedim(1, -1).reshape(len(weight), -1, tap_depth), (0, -tap_depth % 8))
    together = taps.reshape(len(weight), -1, 2, 2, 2) / _LARGEST_SUM
    above, below = (each.clamp(min=0).sum((2, 4)).flatten(1).amax(1) for each in (together, -together))
    rounded, codes, scales = _by_channel(weight, above.maximum(below).clamp(min=smallest))
    return Rounded(rounded, "dot", codes, scales, tap_depth=tap_depth)


def _by_channel(weight: Tensor, scales: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    scales = scales.clamp(min=SMALLEST_SCALE)
    spread = scales.reshape(-1, *[1] * (weight.dim() - 1))
    codes = (weight / spread).round()
    return codes * spread, codes.to(torch.int8).contiguous(), scales


def to_int4(weight: Tensor) -> Rounded:
    depth = weight.shape[1]
    groups = F.pad(weight[None], (0, -depth % GROUP), "replicate")[0].unflatten(1, (-1, GROUP))
    scales, leasts = (torch.cat(parts) for parts in zip(*map(_fitted, groups.split(_ROWS_AT_ONCE)), strict=True))
    codes = _int4_codes(groups, scales, leasts)
    rounded, codes = (each.flatten(1)[:, :depth].contiguous() for each in (codes * scales + leasts, codes))
    return Rounded(rounded, "int4", codes.to(torch.uint8), scales[..., 0], leasts[..., 0])


def _int4_codes(groups: Tensor, scales: Tensor, leasts: Tensor) -> Tensor:
    return ((groups - leasts) / scales).nan_to_num_(0).round_().clamp_(0, _LARGEST_INT4)


def _fitted(groups: Tensor) -> tuple[Tensor, Tensor]:
    """Each group's scale and least, in bfloat16. From its range, codes and a least-squares line are found in turn."""
    least, most = groups.aminmax(dim=-1, keepdim=True)
    mean = groups.mean(-1, keepdim=True)
    scale = most / _LARGEST_INT4 - least / _LARGEST_INT4
    for _ in range(_REFITS):
        codes = _int4_codes(groups, scale, least)
        middle = codes.mean(-1, keepdim=True)
        codes -= middle
        slope = (codes * groups).sum(-1, keepdim=True) / codes.square().sum(-1, keepdim=True)
        scale = slope.where(slope.isfinite(), scale).bfloat16().float()
        least = mean - scale * middle
    return scale, least.bfloat16().float()
