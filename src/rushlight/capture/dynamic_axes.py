"""Reads `dynamic_shapes` by tensor, to help export along: it takes a size of 1 for a constant, and starts at 2."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch._dynamo.exc import UserError
from torch.export import Dim, ExportedProgram
from torch.export.dynamic_shapes import _DerivedDim, _DimHint, _DimHintType, _tree_map_with_path
from torch.utils._sympy.value_ranges import ValueRanges

from rushlight.capture.eager import tensors_in

Axes = Mapping[int, Any]  # of one tensor: a Dim, or a hint such as Dim.DYNAMIC, by axis


class SharedDim(_DimHint):
    """As with a named Dim, all axes that have one are equal. As with a hint, export need not prove what it assumes."""


def dynamic_axes(function: Callable[..., Any], args: Any, kwargs: Any, dynamic_shapes: Any) -> list[Axes]:
    """For each input tensor, in order. Where `dynamic_shapes` does not fit the inputs, export will say how."""
    found: dict[int, Axes] = {}

    def note(path: object, leaf: object, axes: Any) -> None:
        if isinstance(leaf, torch.Tensor) and isinstance(axes, dict | list | tuple):
            pairs = axes.items() if isinstance(axes, dict) else enumerate(axes)
            found[id(leaf)] = {axis: dim for axis, dim in pairs if axis in range(leaf.dim()) and _varies(dim)}

    with suppress(TypeError, ValueError, UserError):
        if isinstance(dynamic_shapes, dict | list | tuple):
            named = inspect.signature(getattr(function, "forward", function)).bind(*args, **kwargs).arguments
            inputs = named if isinstance(dynamic_shapes, dict) else type(dynamic_shapes)(named.values())
            _tree_map_with_path(note, inputs, dynamic_shapes, tree_name="inputs")
    return [found.get(id(each), {}) for each in tensors_in((args, kwargs))]


def _varies(dim: object) -> bool:
    if isinstance(dim, _DimHint):
        return dim.type != _DimHintType.STATIC and dim.max not in (None, 1)
    return isinstance(dim, Dim) and dim.max != dim.min


def double_single_axes(examples: Sequence[torch.Tensor], axes: Sequence[Axes]) -> None:
    """Changes the examples themselves. Sizes that are derived from each other would stop agreeing, and are left."""
    if not any(isinstance(dim, _DerivedDim) for each in axes for dim in each.values()):
        for example, dynamic in zip(examples, axes, strict=True):
            repeats = [2 if axis in dynamic and size == 1 else 1 for axis, size in enumerate(example.shape)]
            if 2 in repeats:
                example.data = example.repeat(repeats)


def tie_shared_sizes(tensors: Sequence[torch.Tensor], axes: Sequence[Axes]) -> None:
    """Tells a running export."""
    first: dict[int, int] = {}
    for tensor, dynamic in zip(tensors, axes, strict=False):
        for axis, dim in dynamic.items():
            if isinstance(dim, SharedDim):
                torch._check(tensor.shape[axis] == first.setdefault(id(dim), tensor.shape[axis]))


def start_ranges_at_one(exported: ExportedProgram, axes: Sequence[Axes]) -> None:
    """A named Dim keeps the minimum that it was given, but a hint's comes back as 2."""
    names = exported.graph_signature.user_inputs
    inputs = [node.meta.get("val") for node in exported.graph.find_nodes(op="placeholder") if node.name in names]
    minima: dict[Any, int] = {}
    for tensor, dynamic in zip(tensors_in(inputs), axes, strict=True):
        for axis, dim in dynamic.items():
            if isinstance(size := tensor.shape[axis], torch.SymInt):
                minima[size.node.expr] = max(minima.get(size.node.expr, 1), dim.min or 1)
    for symbol, bounds in exported.range_constraints.items():
        if symbol.is_Symbol and minima.get(symbol) == 1 and bounds.lower == 2:
            exported.range_constraints[symbol] = ValueRanges(1, bounds.upper)
