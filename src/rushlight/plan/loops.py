"""Builds the nests that compute where they read, as the paths that serve every dtype do."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from rushlight.ir.sizes import Shape, Size
from rushlight.plan.scalars import Number, Scalar, load, position, where
from rushlight.plan.views import View


@dataclass(frozen=True)
class Loops:
    shape: Shape

    def counter(self, axis: int) -> Scalar:
        return position(0, tuple(int(each == axis) for each in range(len(self.shape))))

    def spread(self, view: View, axes: Sequence[int | None]) -> View:
        """The view with each of its axes on the loop that `axes` names, or on none."""
        strides = dict(zip(axes, view.strides, strict=True))
        return replace(view, shape=self.shape, strides=tuple(strides.get(axis, 0) for axis in range(len(self.shape))))

    def read(self, view: View, places: Sequence[int | Scalar]) -> Scalar:
        """An element, given for each axis the loop that runs along it or a position that lies inside."""
        computed = [(each, step) for each, step in zip(places, view.strides, strict=True) if isinstance(each, Scalar)]
        steps = [each * position(step) for each, step in computed]
        spread = self.spread(view, [None if isinstance(each, Scalar) else each for each in places])
        return load(spread, reduce(operator.add, steps) if steps else None)

    def read_where(self, inside: Scalar, view: View, places: Sequence[int | Scalar], otherwise: Number) -> Scalar:
        """The positions need lie inside only where `inside` holds."""
        safe = [where(inside, each, 0) if isinstance(each, Scalar) else each for each in places]
        return where(inside, self.read(view, safe), otherwise)


def all_of(tests: Sequence[Scalar]) -> Scalar:
    return reduce(operator.and_, tests)


def is_inside(place: Scalar, size: Size) -> Scalar:
    return (place >= 0) & (place < position(size))
