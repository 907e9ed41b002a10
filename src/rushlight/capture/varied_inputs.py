"""Inputs like the examples, but with other values. Zeros, ones and repeats hide many a difference."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain

import torch

from rushlight import accuracy
from rushlight.ir.program import Program
from rushlight.ir.sizes import Dimension


def resized_examples(program: Program, sizes: Mapping[Dimension, int]) -> list[torch.Tensor]:
    """Integers may be lengths or indices, which no longer fit. If the model rejects them, they become 1, or else 0."""
    inputs = program.examples_at(sizes)
    if not program.eager or not any(map(_is_integer, inputs)):
        return inputs
    filled = ([torch.full_like(x, value) if _is_integer(x) else x for x in inputs] for value in (1, 0))
    for candidate in chain([inputs], filled):
        with suppress(Exception):  # It may reject them in any way.
            program.eager(*candidate)
            return candidate
    return inputs


def _is_integer(tensor: torch.Tensor) -> bool:
    return not is_inexact(tensor) and tensor.dtype != torch.bool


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


def _is_ordinary(example: torch.Tensor) -> torch.Tensor:
    """A mask of -1e9 is no more a part of the range than one of infinity."""
    finite = example.isfinite()
    return finite.masked_scatter(
        finite, torch.from_numpy(accuracy.is_ordinary(example[finite].abs().numpy(force=True)))
    )


def _within_range(example: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    if not (is_ordinary := _is_ordinary(example)).any():
        return example
    low, high = map(float, example[is_ordinary].aminmax())
    if low == high:
        low, high = low / 2, high or 1.0
    weights = torch.rand(example.shape, generator=generator, dtype=example.dtype)
    return torch.where(is_ordinary, (example + low * (1 - weights) + high * weights) / 2, example)


def _with_noise(example: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    scale = 2 * float(example.abs().where(_is_ordinary(example), 0).max()) or 1.0
    return example + scale * torch.randn(example.shape, generator=generator, dtype=example.dtype)


def _redrawn(example: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    highest = min(max(int(example.long().max()), 1), 2**62)
    return torch.randint(highest + 1, example.shape, generator=generator).to(example.dtype)
