"""Finite weights to the nearest that each scheme can store."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from rushlight.ir.quantized import GROUP, SMALLEST_SCALE, Rounded

_LARGEST_INT8 = 127
_LARGEST_SUM = 126  # Rounding four weights may add 2.
_LARGEST_INT4 = 15
_REFITS = 4
_WEIGHTS_AT_ONCE = 1 << 20  # Each step of rounding makes a temporary copy of so many.


def to_float16(weight: Tensor) -> Rounded:
    return Rounded("float16", weight.half())


def to_int8(weight: Tensor, smallest: Tensor | float = 0) -> Rounded:
    """No channel's scale is below `smallest`."""
    scales = _by_rows(lambda rows: rows.abs().flatten(1).amax(1), weight) / _LARGEST_INT8
    return Rounded("int8", *_by_channel(weight, scales.clamp(min=smallest)))


def to_fours(weight: Tensor, tap_depth: int, smallest: Tensor | float = 0) -> Rounded:
    """The sums that kernels/quantized/dot.h limits set each channel's scale."""

    def scales(rows: Tensor) -> Tensor:
        taps = F.pad(rows.movedim(1, -1).reshape(len(rows), -1, tap_depth), (0, -tap_depth % 8))
        together = taps.reshape(len(rows), -1, 2, 2, 2) / _LARGEST_SUM
        return torch.maximum(*(each.clamp(min=0).sum((2, 4)).flatten(1).amax(1) for each in (together, -together)))

    return Rounded("fours", *_by_channel(weight, _by_rows(scales, weight).clamp(min=smallest)), tap_depth=tap_depth)


def to_pairs(weight: Tensor) -> Rounded:
    """For a linear layer. Rounding two weights may add 1 to their sum."""

    def scales(rows: Tensor) -> Tensor:
        pairs = F.pad(rows, (0, rows.shape[1] % 2)).unflatten(1, (-1, 2)) / _LARGEST_INT8
        return torch.maximum(pairs.sum(2).abs().amax(1), pairs.abs().amax((1, 2)))

    return Rounded("pairs", *_by_channel(weight, _by_rows(scales, weight)), tap_depth=weight.shape[1])


def _by_rows(function: Callable[..., Tensor], weight: Tensor, *others: Tensor) -> Tensor:
    """Applies the function to a few output channels of each tensor at a time."""
    count = max(_WEIGHTS_AT_ONCE // weight[0].numel(), 1)
    return torch.cat([*map(function, *(each.split(count) for each in (weight, *others)))])


def _by_channel(weight: Tensor, scales: Tensor) -> tuple[Tensor, Tensor]:
    scales = scales.clamp(min=SMALLEST_SCALE)
    spread = scales.reshape(-1, *[1] * (weight.dim() - 1))
    return _by_rows(lambda rows, scale: (rows / scale).round_().to(torch.int8), weight, spread).contiguous(), scales


def to_int4(weight: Tensor) -> Rounded:
    depth = weight.shape[1]

    def in_groups(rows: Tensor) -> Tensor:
        return F.pad(rows[None], (0, -depth % GROUP), "replicate").reshape(len(rows), -1, GROUP)

    def qvalues(rows: Tensor, scales: Tensor, leasts: Tensor) -> Tensor:
        return _int4_qvalues(in_groups(rows), scales, leasts).flatten(1)[:, :depth].to(torch.uint8)

    scales, leasts = _by_rows(lambda rows: torch.cat(_fitted(in_groups(rows)), -1), weight).split(1, -1)
    whole = _by_rows(qvalues, weight, scales, leasts).contiguous()
    return Rounded("int4", whole, scales[..., 0], leasts[..., 0], group=GROUP)


def _int4_qvalues(groups: Tensor, scales: Tensor, leasts: Tensor) -> Tensor:
    return ((groups - leasts) / scales).nan_to_num_(0).round_().clamp_(0, _LARGEST_INT4)


def _fitted(groups: Tensor) -> tuple[Tensor, Tensor]:
    """Each group's scale and least, in bfloat16. From its range, rounding and least squares take turns."""
    least, most = groups.aminmax(dim=-1, keepdim=True)
    mean = groups.mean(-1, keepdim=True)
    scale = most / _LARGEST_INT4 - least / _LARGEST_INT4
    for _ in range(_REFITS):
        qvalues = _int4_qvalues(groups, scale, least)
        middle = qvalues.mean(-1, keepdim=True)
        qvalues -= middle
        slope = (qvalues * groups).sum(-1, keepdim=True) / qvalues.square().sum(-1, keepdim=True)
        scale = slope.where(slope.isfinite(), scale).bfloat16().float()
        least = mean - scale * middle
    return scale, least.bfloat16().float()
