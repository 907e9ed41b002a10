"""Histograms, membership and distances between rows."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rushlight.ops.registry import decomposes

aten = torch.ops.aten


@decomposes("isin.Tensor_Tensor")
def _is_in(x: Tensor, members: Tensor, assume_unique: bool = False, invert: bool = False) -> Tensor:
    """Every pair is compared, in one loop that stores none of them."""
    found = (x[..., None] == members.reshape(-1)).any(-1)
    return ~found if invert else found


@decomposes("_pdist_forward")
def _pair_distances(x: Tensor, p: float) -> Any:
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1)
    return torch.linalg.vector_norm(x[first] - x[second], p, -1)


def _range(x: Tensor, given: Sequence[float] | None, widening: float) -> tuple[Tensor, Tensor]:
    """The data's own unless it is given, and wider if it holds only one number."""
    if given or x.numel() == 0:
        low, high = (x.new_full((), end) for end in given or (0, 1))
    else:
        low, high = x.min(), x.max()
        aten._assert_async(low.isfinite() & high.isfinite())
    return torch.where(low == high, low - widening, low), torch.where(low == high, high + widening, high)


def _totals(weights: Tensor, bin: Tensor, is_inside: Tensor, bins: int) -> Tensor:
    """The last bin holds its upper edge too. What falls outside goes to a bin that is dropped."""
    places = torch.where(is_inside, bin.clamp(max=bins - 1), bins)
    return weights.new_zeros(bins + 1).index_put([places.reshape(-1)], weights.reshape(-1), accumulate=True)[:bins]


@decomposes("histc")
def _counts(x: Tensor, bins: int, min: float, max: float) -> Tensor:
    low, high = _range(x, None if min == max and x.numel() else (min, max), 1)
    return _totals(torch.ones_like(x), ((x - low) * bins / (high - low)).long(), (x >= low) & (x <= high), bins)


@decomposes("histogram.bins_tensor")
def _histogram(x: Tensor, edges: Tensor, weight: Tensor | None = None, density: bool = False) -> Any:
    return _joint_histogram(x[..., None], [edges], None, weight, density)[0], edges


def _even_edges(x: Tensor, bins: int, range: Sequence[float] | None) -> Tensor:
    """Each edge is measured from the nearer end, as in PyTorch, so both ends are exact."""
    low, high = _range(x, range, 0.5)
    step, place = (high - low) / bins, torch.arange(bins + 1)
    return torch.where(place < (bins + 1) // 2, low + step * place, high - step * (bins - place))


@decomposes("histogram.bin_ct")
def _even_histogram(x: Tensor, bins: int, range: Sequence[float] | None = None, **options: Any) -> Any:
    return _histogram(x, _even_edges(x, bins, range), **options)


@decomposes("histogramdd.TensorList_bins")
def _joint_histogram(x: Tensor, edges: Sequence[Tensor], range: Any, weight: Tensor | None, density: bool) -> Any:
    """The last axis of x holds a point's coordinates."""
    cell, is_inside = x.new_zeros(x.shape[:-1], dtype=torch.int64), x.new_ones(x.shape[:-1], dtype=torch.bool)
    volumes = x.new_ones(())
    for along, own in zip(x.unbind(-1), edges, strict=True):
        bins = own.shape[0] - 1
        cell = cell * bins + (torch.bucketize(along, own, right=True) - 1).clamp(max=bins - 1)
        is_inside = is_inside & (along >= own[0]) & (along <= own[-1])
        volumes = volumes[..., None] * own.diff()
    weight = x.new_ones(cell.shape) if weight is None else weight
    totals = _totals(weight, cell, is_inside, volumes.numel()).reshape(volumes.shape)
    return totals / totals.sum() / volumes if density else totals, tuple(edges)


@decomposes("histogramdd histogramdd.int_bins")
def _even_joint_histogram(x: Tensor, bins: Any, range: Any, weight: Tensor | None, density: bool) -> Any:
    counts = [bins] * x.shape[-1] if isinstance(bins, int) else bins
    edges = [_even_edges(x[..., i], count, range and range[2 * i : 2 * i + 2]) for i, count in enumerate(counts)]
    return _joint_histogram(x, edges, None, weight, density)
