"""Where a tensor's elements are. Most operators that only move data change a View and cost nothing."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight.ir.sizes import Shape, Size, product, same, simplified, typical


@dataclass(eq=False)
class Buffer:
    """A run of elements: a weight if it has `data`, else an input, an output or part of the workspace."""

    dtype: torch.dtype
    count: Size
    data: NDArray[Any] | None = None

    @cached_property
    def digest(self) -> bytes:
        assert self.data is not None
        return hashlib.sha256(self.data.data).digest()


def dense_strides(shape: Shape, order: Sequence[int]) -> Shape:
    """Strides without gaps, for axes that lie in memory in `order`, outermost first."""
    strides = {axis: product(shape[inner] for inner in order[place + 1 :]) for place, axis in enumerate(order)}
    return tuple(strides[axis] for axis in range(len(shape)))


@dataclass(frozen=True)
class View:
    """Strides and offset count elements."""

    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: Size = 0

    @staticmethod
    def dense(buffer: Buffer, shape: Shape, order: Sequence[int] | None = None) -> View:
        return View(buffer, shape, dense_strides(shape, range(len(shape)) if order is None else order))

    @property
    def dtype(self) -> torch.dtype:
        return self.buffer.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> Size:
        return product(self.shape)

    @property
    def contents(self) -> Hashable:
        """Equal for constants that are laid out alike in equal buffers."""
        return self.buffer.digest, self.shape, self.strides, self.offset

    @property
    def is_constant(self) -> bool:
        return self.buffer.data is not None and all(
            isinstance(size, int) for size in (*self.shape, *self.strides, self.offset)
        )

    def array(self) -> NDArray[Any]:
        """The elements of a constant."""
        data = self.buffer.data
        assert data is not None
        strides = [stride * data.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(data[self.offset :], self.shape, strides, writeable=False)

    def order(self) -> list[int]:
        """The axes as they lie in memory, outermost first."""
        return sorted(range(self.rank), key=lambda axis: -abs(typical(self.strides[axis])))

    def is_dense(self, order: Sequence[int] | None = None) -> bool:
        dense = View.dense(self.buffer, self.shape, order)
        return all(size == 1 or same(a, b) for size, a, b in zip(self.shape, self.strides, dense.strides, strict=True))

    def is_same_place(self, other: View) -> bool:
        """Whether two views of one shape have each element at the same address."""
        pairs = zip(self.shape, self.strides, other.strides, strict=True)
        is_same_start = self.buffer is other.buffer and same(self.offset, other.offset)
        return is_same_start and all(size == 1 or same(a, b) for size, a, b in pairs)

    def has_unit_stride(self, axis: int = -1) -> bool:
        return bool(self.shape[axis] == 1 or self.strides[axis] == 1)

    def permuted(self, axes: Sequence[int]) -> View:
        return replace(self, shape=tuple(self.shape[a] for a in axes), strides=tuple(self.strides[a] for a in axes))

    def moved(self, axis: int, to: int) -> View:
        axes = list(range(self.rank))
        axes.insert(to % self.rank, axes.pop(axis))
        return self.permuted(axes)

    def broadcast(self, shape: Shape) -> View:
        own = [0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True)]
        return replace(self, shape=shape, strides=(0,) * (len(shape) - self.rank) + tuple(own))

    def sliced(self, axis: int, start: Size, length: Size, step: int = 1) -> View:
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = simplified(length), simplified(strides[axis] * step)
        return View(self.buffer, tuple(shape), tuple(strides), simplified(self.offset + start * self.strides[axis]))

    def selected(self, axis: int, index: Size) -> View:
        return self.sliced(axis, index, 1).permuted([other for other in range(self.rank) if other != axis % self.rank])

    def reshaped(self, shape: Shape) -> View | None:
        """The same elements in row-major order under a new shape, or None if strides cannot say that."""
        if self.count == 0:
            return View.dense(self.buffer, shape)
        runs = self._runs()
        strides: list[Size] = []
        covered: Size = 1
        for size in reversed(shape):
            if size != 1 and not runs:
                return None
            strides.append(simplified(runs[-1][1] * covered) if runs else 1)
            covered = simplified(covered * size)
            if runs and same(covered, runs[-1][0]):
                runs.pop()
                covered = 1
        return None if runs else replace(self, shape=shape, strides=tuple(reversed(strides)))

    def _runs(self) -> list[tuple[Size, Size]]:
        """(count, stride) of each stretch of axes that steps evenly through memory."""
        runs: list[tuple[Size, Size]] = []
        for size, stride in zip(self.shape, self.strides, strict=True):
            if size == 1:
                continue
            joins = runs and same(runs[-1][1], size * stride)
            runs.append((simplified(runs.pop()[0] * size) if joins else size, stride))
        return runs
