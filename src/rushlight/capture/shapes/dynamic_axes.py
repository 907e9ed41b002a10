"""Reads `dynamic_shapes` by tensor, to help export along: it takes a size of 1 for a constant, and starts at 2."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch.export import Dim, ExportedProgram

from rushlight import torch_api
from rushlight.capture.eager import tensors_in
from rushlight.capture.shapes.dimension_names import give_name
from rushlight.torch_api import DerivedDim, DimHint, DimHintType, expression_of, tree_map_only

Axes = Mapping[int, Any]  # of one tensor: a Dim, or a hint such as Dim.DYNAMIC, by axis


class SharedDim(DimHint):
    """As with a named Dim, all axes that have one are equal. As with a hint, export need not prove what it assumes."""

    named: Any = None  # the Dim that it stands in for, if any


def dynamic_axes(function: Callable[..., Any], args: Any, kwargs: Any, dynamic_shapes: Any) -> list[Axes]:
    """For each input tensor, in order. Where `dynamic_shapes` does not fit the inputs, export will say how."""
    found: dict[int, Axes] = {}

    def note(path: object, leaf: object, axes: Any) -> None:
        if isinstance(leaf, torch.Tensor) and isinstance(axes, dict | list | tuple):
            pairs = axes.items() if isinstance(axes, dict) else enumerate(axes)
            found[id(leaf)] = {axis: dim for axis, dim in pairs if axis in range(leaf.dim()) and _varies(dim)}

    with suppress(TypeError, ValueError, torch_api.UserError):
        if isinstance(dynamic_shapes, dict | list | tuple):
            named = inspect.signature(getattr(function, "forward", function)).bind(*args, **kwargs).arguments
            inputs = named if isinstance(dynamic_shapes, dict) else type(dynamic_shapes)(named.values())
            torch_api.map_dynamic_shapes(note, inputs, dynamic_shapes, tree_name="inputs")
    return [found.get(id(each), {}) for each in tensors_in((args, kwargs))]


def _varies(dim: object) -> bool:
    if isinstance(dim, DimHint):
        return dim.type != DimHintType.STATIC and dim.max not in (None, 1)
    return isinstance(dim, Dim) and dim.max != dim.min


def double_single_axes(examples: Sequence[torch.Tensor], axes: Sequence[Axes]) -> None:
    """Changes the examples themselves. Sizes that are derived from each other would stop agreeing, and are left."""
    if not any(isinstance(dim, DerivedDim) for each in axes for dim in each.values()):
        for example, dynamic in zip(examples, axes, strict=True):
            repeats = [2 if axis in dynamic and size == 1 else 1 for axis, size in enumerate(example.shape)]
            if 2 in repeats:
                example.data = example.repeat(repeats)


def tie_shared_sizes(tensors: Sequence[torch.Tensor], axes: Sequence[Axes]) -> None:
    """Tells a running export."""
    first: dict[int, int] = {}
    by_name: dict[str, tuple[Any, int]] = {}
    for tensor, dynamic in zip(tensors, axes, strict=False):
        for axis, dim in dynamic.items():
            if isinstance(dim, SharedDim):
                torch_api.assume(tensor.shape[axis] == first.setdefault(id(dim), tensor.shape[axis]))
                if dim.named:
                    by_name[dim.named.__name__] = dim.named, tensor.shape[axis]
    for named, size in by_name.values():
        if isinstance(named, DerivedDim) and named.root.__name__ in by_name:
            torch_api.assume(size == named.fn(by_name[named.root.__name__][1]))


def as_hints(dynamic_shapes: Any) -> Any:
    """With a SharedDim in place of each named Dim."""
    hints: dict[str, SharedDim] = {}

    def hint(dim: Any) -> SharedDim:
        shared = SharedDim(DimHintType.DYNAMIC, max(dim.min, 1), bound_of(dim), False)
        shared.named = dim
        return hints.setdefault(dim.__name__, shared)

    return tree_map_only(Dim, hint, dynamic_shapes)


def root_of(dim: Any) -> Any:
    return dim.root if isinstance(dim, DerivedDim) else dim


def bound_of(dim: Any) -> int | None:
    return dim.max if isinstance(dim.max, int) else None


def restore_names(exported: ExportedProgram, axes: Sequence[Axes]) -> None:
    for size, dim in _dynamic_sizes(exported, axes):
        if isinstance(dim, SharedDim) and dim.named and expression_of(size).is_Symbol:
            give_name(torch_api.shape_env_of(size), expression_of(size), dim.named.__name__)


def _dynamic_sizes(exported: ExportedProgram, axes: Sequence[Axes]) -> Iterator[tuple[Any, Any]]:
    names = exported.graph_signature.user_inputs
    inputs = [node.meta.get("val") for node in exported.graph.find_nodes(op="placeholder") if node.name in names]
    for tensor, dynamic in zip(tensors_in(inputs), axes, strict=True):
        for axis, dim in dynamic.items():
            if isinstance(size := tensor.shape[axis], torch.SymInt):
                yield size, dim


def start_ranges_at_one(exported: ExportedProgram, axes: Sequence[Axes]) -> None:
    """A named Dim keeps the minimum that it was given, but a hint's comes back as 2."""
    minima: dict[Any, int] = {}
    for size, dim in _dynamic_sizes(exported, axes):
        minima[expression_of(size)] = max(minima.get(expression_of(size), 1), dim.min or 1)
    for symbol, bounds in exported.range_constraints.items():
        if symbol.is_Symbol and minima.get(symbol) == 1 and bounds.lower == 2:
            exported.range_constraints[symbol] = torch_api.ValueRanges(1, bounds.upper)
