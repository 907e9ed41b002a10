"""Constants that a model holds as integers and scales. They stay so while the passes move and scale them."""

from collections.abc import Callable, Iterable
from math import gcd

import torch
from torch import Tensor

from rushlight.ir.nodes import Recomputed
from rushlight.ir.types import TensorType


class Stepped(Recomputed):
    """Its `tensor` is `integers` times `steps`. Each step serves a block, as large as it can be along each axis."""

    def __init__(self, integers: Tensor, steps: Tensor, sources: Iterable[str]) -> None:
        """The steps have the integers' rank, and sizes that divide theirs."""
        super().__init__(TensorType(torch.float32, tuple(integers.shape)), self._widened, sources)
        self.integers, self.steps = integers, _without_repeats(steps)

    def _widened(self) -> Tensor:
        return self.integers.float().mul_(spread(self.steps, self.integers.shape))

    def moved(self, move: Callable[[Tensor], Tensor]) -> "Stepped":
        """By a function that only selects and rearranges elements."""
        return Stepped(move(self.integers), move(spread(self.steps, self.integers.shape)), self.sources)

    def scaled(self, factors: Tensor) -> "Stepped":
        """By a factor for each place along the first axis."""
        steps = spread(self.steps, (len(factors), *self.steps.shape[1:]))
        return Stepped(self.integers, steps * factors.reshape(-1, *[1] * (steps.dim() - 1)), self.sources)


def spread(by_block: Tensor, shape: Iterable[int]) -> Tensor:
    """Repeats each element over its block."""
    for axis, size in enumerate(shape := tuple(shape)):
        if by_block.shape[axis] not in (1, size):
            by_block = by_block.repeat_interleave(size // by_block.shape[axis], axis)
    return by_block.expand(shape)


def _without_repeats(steps: Tensor) -> Tensor:
    for axis in sorted(range(steps.dim()), key=steps.stride):
        along = steps.movedim(axis, 0)
        changes = (along[1:] != along[:-1]).nonzero()[:, 0].unique() + 1 if steps.stride(axis) else torch.empty(0)
        steps = along[:: gcd(len(along), *changes.tolist()) or 1].movedim(0, axis)
    return steps.clone(memory_format=torch.contiguous_format)
