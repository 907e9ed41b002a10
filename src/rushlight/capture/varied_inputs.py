"""Inputs like the examples, but with other values. Zeros, ones and repeats hide many a difference."""

from collections.abc import Sequence

import torch


def mildly_varied(examples: Sequence[torch.Tensor], seed: int) -> list[torch.Tensor]:
    """Floats stay within the range of their example, so that a model is likely to accept them. The rest is kept."""
    generator = torch.Generator().manual_seed(seed)
    return [_within_range(each, generator) if each.is_floating_point() else each for each in examples]


def boldly_varied(examples: Sequence[torch.Tensor], seed: int) -> list[torch.Tensor]:
    """Floats take either sign and leave that range. A model need not make sense of these."""
    generator = torch.Generator().manual_seed(seed)
    return [_with_noise(each, generator) if is_inexact(each) and each.numel() else each for each in examples]


def with_other_integers(examples: Sequence[torch.Tensor], seed: int) -> list[torch.Tensor]:
    """Integers and bools go from 0 to the largest in their example, or to 1."""
    generator = torch.Generator().manual_seed(seed)
    return [each if is_inexact(each) or not each.numel() else _redrawn(each, generator) for each in examples]


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _within_range(example: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    is_finite = example.isfinite()
    if not is_finite.any():
        return example
    low, high = map(float, example[is_finite].aminmax())
    if low == high:
        low, high = low / 2, high or 1.0
    weights = torch.rand(example.shape, generator=generator, dtype=example.dtype)
    return torch.where(is_finite, (example + low * (1 - weights) + high * weights) / 2, example)


def _with_noise(example: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    scale = 2 * float(example.abs().nan_to_num(0, 0).max()) or 1.0
    return example + scale * torch.randn(example.shape, generator=generator, dtype=example.dtype)


def _redrawn(example: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    highest = min(max(int(example.long().max()), 1), 2**62)
    return torch.randint(highest + 1, example.shape, generator=generator).to(example.dtype)
