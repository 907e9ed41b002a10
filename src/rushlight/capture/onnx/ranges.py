"""The bounds that --dynamic or `dynamic_shapes` gives: on axes of inputs and outputs, and on sizes by their name."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch.export import Dim

from rushlight.capture.shapes.dynamic_axes import bound_of, root_of
from rushlight.capture.shapes.dynamic_flag import DynamicAxes
from rushlight.errors import Error
from rushlight.ir.exact_ranges import values_at
from rushlight.ir.nodes import REQUIRE, Call
from rushlight.ir.sizes import Dimension, Size, dimensions_in, substitute, upper_bound
from rushlight.ir.types import TensorType
from rushlight.torch_api import DerivedDim, DimHint, DimHintType

_MOST_TRIED = 1 << 24


@dataclass(frozen=True)
class Bound:
    """With no axis, `names` has the name of a size. With one, it has tensors, and none stands for every input."""

    spelling: str
    names: Sequence[str]
    axis: int | None
    low: int
    high: int
    identity: object  # Axes that share it are one dimension, if they are equal in the examples.
    name: str = ""
    derive: Callable[[Any], Any] = lambda root: root


def bounds_of(dynamic_shapes: Any, inputs: Sequence[str]) -> list[Bound]:
    if isinstance(dynamic_shapes, DynamicAxes):
        return [Bound(f"--dynamic {x.flag}", x.inputs, x.axis, x.low, x.high, x.flag) for x in dynamic_shapes.axes]
    if isinstance(dynamic_shapes, list | tuple) and len(dynamic_shapes) == len(inputs):
        dynamic_shapes = dict(zip(inputs, dynamic_shapes, strict=True))
    if not isinstance(dynamic_shapes, Mapping | None):
        raise Error(f"dynamic_shapes is a dict by name, or a list with an item for each of {', '.join(inputs)}")
    return [bound for name, given in (dynamic_shapes or {}).items() for bound in _of_dims(name, given)]


def _of_dims(name: str, given: Any) -> Iterator[Bound]:
    axes = dict(enumerate(given)) if isinstance(given, list | tuple) else given
    for axis, dim in axes.items() if isinstance(axes, Mapping) else [(None, axes)]:
        if dim is None or isinstance(dim, int) or getattr(dim, "type", None) == DimHintType.STATIC:
            continue
        spelling, root = f"dynamic_shapes[{name!r}]", root_of(dim)
        if not isinstance(dim, Dim | DimHint) or (high := bound_of(root)) is None:
            raise Error(f"{spelling} needs a Dim with a bound, as in torch.export.Dim('length', max=256)")
        own, low = getattr(root, "__name__", ""), max(root.min or 1, 1)
        if low < high:
            derived = {"derive": dim.fn} if isinstance(dim, DerivedDim) else {}
            yield Bound(spelling, [name], axis, low, high, own or (name, axis), own, **derived)


def limits_from_outputs(
    unbounded: Mapping[Dimension, str], outputs: Mapping[str, TensorType], bounds: Sequence[Bound]
) -> dict[str, int]:
    """For each size from the data, the most at which the outputs keep within their bounds."""
    sizes = [
        (outputs[name].shape[bound.axis], bound.high)
        for bound in bounds
        for name in bound.names
        if name in outputs and bound.axis is not None and -outputs[name].rank <= bound.axis < outputs[name].rank
    ]
    limits, lacking = {}, []
    for dimension, name in unbounded.items():
        found = [_most(dimension, size, high) for size, high in sizes if dimension in dimensions_in(size)]
        if found and min(found) > 0:
            limits[name] = min(found)
            continue
        axes = [f"{own}:{axis}" for own, type in outputs.items() for axis in _axes_with(dimension, type)]
        lacking.append(f"  the value of {name!r}: --dynamic {(axes or [name])[0]}=MAX")
    if lacking:
        raise Error(
            "\n".join(["the model computes sizes from its data, and a library needs a bound for each:", *lacking])
        )
    return limits


def dimensions_of(types: Iterable[TensorType]) -> list[Dimension]:
    return list({each: None for type in types for size in type.shape for each in dimensions_in(size)})


def tied(equalities: Sequence[tuple[Dimension, Size]]) -> dict[Dimension, Size]:
    """The first dimension that must equal other sizes, as a batch that two inputs share must."""
    for own, other in equalities:
        if isinstance(other, Dimension):
            low, high = max(own.low, other.low), min(upper_bound(own), upper_bound(other))
            example = min(max(min(own.example, other.example), low), high)
            if low < high:
                return dict.fromkeys((own, other), Dimension(min(own.name, other.name), low, high, example))
        elif own not in dimensions_in(other):
            return {own: other}
    return {}


def narrowed(dimensions: Iterable[Dimension], calls: Sequence[Call]) -> dict[Dimension, Size]:
    """Each dimension at whose ends the model cannot run, as with an image that is smaller than a window."""
    truths: list[Any] = [call.args[0] for call in calls if call.callee is REQUIRE]
    found: dict[Dimension, Size] = {}
    for each in dimensions:
        own = [truth for truth in truths if dimensions_in(truth) == [each]]
        if not own or each.high is None or each.high > _MOST_TRIED:
            continue
        sizes = np.arange(each.low, each.high + 1)
        for truth in own:
            sizes = sizes if (holds := values_at(truth, {each: sizes})) is None else sizes[holds != 0]
        if len(sizes) and (ends := (int(sizes[0]), int(sizes[-1]))) != (each.low, each.high):
            example = each.example if each.example in sizes else int(sizes[len(sizes) // 2])
            found[each] = example if len(sizes) == 1 else Dimension(each.name, *ends, example)
    return found


def _axes_with(dimension: Dimension, type: TensorType) -> list[int]:
    return [axis for axis, size in enumerate(type.shape) if dimension in dimensions_in(size)]


def _most(dimension: Dimension, size: Size, high: int) -> int:
    """A size that grows more slowly than its dimension is followed only so far."""
    values = range(high * 1024 + 1)
    return bisect_right(values, high, key=lambda value: upper_bound(substitute(size, {dimension: value}))) - 1
