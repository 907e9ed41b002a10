"""Compares the ranges that export arrived at with those that were asked for."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from torch.export import Dim

from rushlight.capture.shapes.dynamic_axes import Axes, bound_of, root_of
from rushlight.errors import Note
from rushlight.ir.program import Program
from rushlight.ir.sizes import Dimension, Size, dimensions_in, lower_bound, same, upper_bound
from rushlight.structure import tensor_names


def note_narrowed_ranges(program: Program, axes: Sequence[Axes]) -> None:
    """Export cuts a hint's range down to the sizes at which the model does as it did on the examples."""
    for where, size, hint in _sizes(program, axes):
        if not isinstance(hint, Dim) and all(each.high for each in dimensions_in(size)):
            low, high, asked = lower_bound(size), upper_bound(size), max(hint.min or 1, 1)
            if low > asked or high < hint.max:
                found = f"only {low}" if low == high else f"only {low} to {high}"
                message = (
                    f"{where} takes {found}, not {asked} to {hint.max}: at other sizes the model fails, or takes "
                    "another path than on the examples"
                )
                warnings.warn(message, Note, stacklevel=1)


def has_named_ranges(program: Program, axes: Sequence[Axes]) -> bool:
    """Whether each named Dim is one dimension, of its own and with all of its range."""
    pairs: set[tuple[str, Dimension]] = set()
    for _, size, dim in _sizes(program, axes):
        if isinstance(dim, Dim):
            root, found = root_of(dim), dimensions_in(size)
            if [(each.low, each.high) for each in found] != [(max(root.min, 1), bound_of(root))]:
                return False
            if not same(size, getattr(dim, "fn", lambda size: size)(found[0])):
                return False
            pairs.add((root.__name__, found[0]))
    return len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values()))


def _sizes(program: Program, axes: Sequence[Axes]) -> Iterator[tuple[str, Size, Any]]:
    for name, param, dynamic in zip(tensor_names(program.input_structure), program.inputs, axes, strict=True):
        for axis, dim in dynamic.items():
            yield f"axis {axis} of input {name!r}", param.tensor_type.shape[axis], dim
