"""Operators that read or write at positions held in tensors, or that find such positions."""

import torch

from rushlight.capture.onnx import known
from rushlight.capture.onnx.extents import at_most, extent, least
from rushlight.capture.onnx.node import Node, choice, rule
from rushlight.capture.onnx.shape_arithmetic import elements
from rushlight.capture.onnx.tensors import Tensor, inside, replaced
from rushlight.ir.sizes import Size, product, static
from rushlight.ir.types import TensorType, TupleType

_COMBINATIONS = {"none": None, "add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


def from_start(indices: Tensor, size: Size) -> Tensor:
    indices = indices.to(torch.int64)
    return indices.compare("lt", 0).choose(indices + size, indices)


@rule("Gather")
def _gather(node: Node, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    size = x.shape[x.axis(axis)]
    if indices.count == 1 and (listed := elements(indices)) is not None:
        index = listed.flat[0]
        node.graph.require(least(at_most(-size, index), at_most(index, size - 1)), f"{x.type} has no index {index}")
        picked = x.select(axis, inside(index, size, 0, size - 1))
        return picked.reshape((*x.shape[: x.axis(axis)], *indices.shape, *x.shape[x.axis(axis) + 1 :]))
    if x.rank == 2 and x.axis(axis) == 0 and x.data is not None:
        return rows_of(x, from_start(indices, size))
    return x.take(axis, indices)


def rows_of(table: Tensor, indices: Tensor) -> Tensor:
    return table.shaped((*indices.shape, table.shape[1]), "embedding", indices)


@rule("GatherElements")
def _gather_elements(node: Node, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    _require_within(x, indices, axis)
    return x.shaped(indices.shape, "gather", axis, from_start(indices, x.shape[axis]))


def _require_within(x: Tensor, indices: Tensor, axis: int) -> None:
    for other in set(range(x.rank)) - {x.axis(axis)}:
        x.graph.require(at_most(indices.shape[other], x.shape[other]), f"{indices.type} is larger than {x.type}")


def _coordinates(indices: Tensor) -> list[Tensor]:
    return [indices.select(-1, each) for each in range(static(indices.shape[-1], "the last axis of the indices"))]


@rule("GatherND")
def _gather_points(node: Node, x: Tensor, indices: Tensor, batch_dims: int = 0) -> Tensor:
    for axis in range(batch_dims):
        indices = indices.sized(axis, x.shape[axis])
    batches = [node.graph.arange(x.shape[axis]).along(axis, indices.rank - 1) for axis in range(batch_dims)]
    places = [*batches, *_coordinates(indices)]
    return x.shaped((*indices.shape[:-1], *x.shape[len(places) :]), "index.Tensor", places)


@rule("ScatterElements Scatter")
def _scatter(node: Node, x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "none") -> Tensor:
    _require_within(x, indices, axis)
    operands = axis, from_start(indices, x.shape[axis]), updates.fitted(indices.shape)
    combination = choice("reduction", reduction, _COMBINATIONS)
    return x.like("scatter_reduce.two", *operands, combination) if combination else x.like("scatter.src", *operands)


@rule("ScatterND")
def _scatter_points(node: Node, x: Tensor, indices: Tensor, updates: Tensor, reduction: str = "none") -> Tensor:
    places = _coordinates(indices)
    updates = updates.fitted((*indices.shape[:-1], *x.shape[len(places) :]))
    if choice("reduction", reduction, _COMBINATIONS) in (None, "sum"):
        return x.like("index_put", places, updates, reduction == "add")
    rows, width = product(x.shape[: len(places)]), product(x.shape[len(places) :])
    numbers = node.graph.arange(rows).reshape(x.shape[: len(places)]).shaped(indices.shape[:-1], "index.Tensor", places)
    numbers = numbers.reshape((numbers.count, 1)).expand((numbers.count, width))
    return _scatter(node, x.reshape((rows, width)), numbers, updates.reshape(numbers.shape), 0, reduction).reshape(
        x.shape
    )


@rule("TensorScatter")
def _write_cache(
    node: Node, cache: Tensor, update: Tensor, starts: Tensor | None = None, mode: str = "linear", axis: int = -2
) -> Tensor:
    places = node.graph.arange(update.shape[axis]).along(axis, cache.rank)
    places = places + starts.along(0, cache.rank) if starts else places
    if choice("mode", mode, {"linear": False, "circular": True}):
        places = places.like("remainder.Scalar", cache.shape[axis])
    return cache.like("scatter.src", axis, places.expand(update.shape), update)


def true_places(mask: Tensor) -> Tensor:
    """[count, rank]. Exporters ask again for each use of one mask, and the counts must be known to agree."""
    graph, key = mask.graph, ("true places", mask)
    if mask.data is not None:
        return graph.constant(mask.data.nonzero())
    if key not in graph.remembered:
        type = TensorType(torch.int64, (graph.new_size(0, extent(mask.count)[1]), mask.rank))
        graph.remembered[key] = mask.call("nonzero", type=type)
    result: Tensor = graph.remembered[key]
    return result


@rule("NonZero")
def _nonzero(node: Node, x: Tensor) -> Tensor:
    return true_places(x.reshape(x.shape or (1,))).permute(1, 0)


@rule("Compress")
def _compress(node: Node, x: Tensor, condition: Tensor, axis: int | None = None) -> Tensor:
    return (x.reshape((x.count,)) if axis is None else x).take(axis or 0, true_places(condition).select(1, 0))


@rule("OneHot")
def _one_hot(node: Node, indices: Tensor, depth: Tensor, values: Tensor, axis: int = -1) -> Tensor:
    count, rank = known.size(depth) if depth.sizes is not None else int(known.number(depth)), indices.rank + 1
    is_hot = from_start(indices, count).unsqueeze(axis).compare("eq", node.graph.arange(count).along(axis, rank))
    return is_hot.choose(values.select(0, 1), values.select(0, 0))


@rule("ReverseSequence")
def _reverse_sequences(node: Node, x: Tensor, lengths: Tensor, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    steps, ends = node.graph.arange(x.shape[time_axis]).along(time_axis, x.rank), lengths.along(batch_axis, x.rank)
    return x.like("gather", time_axis, steps.compare("lt", ends).choose(ends - steps - 1, steps).expand(x.shape))


@rule("TopK")
def _top(node: Node, x: Tensor, k: Tensor, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Tensor]:
    """Of equal values the earlier comes first, which only a stable sort promises."""
    count = known.size(k, (0, extent(x.shape[axis])[1] + 1))
    node.graph.require(at_most(count, x.shape[axis]), f"{x.type} has fewer than {count} along axis {axis}")
    return [each.slice(axis, 0, count) for each in in_order(x, axis, bool(largest))]


def in_order(x: Tensor, axis: int, is_descending: bool = False) -> list[Tensor]:
    type = TupleType((x.type, TensorType(torch.int64, x.shape)))
    return list(x.call("sort.stable", stable=True, dim=axis, descending=is_descending, type=type))


@rule("Unique")
def _unique(node: Node, x: Tensor, axis: int | None = None, sorted: int = 1) -> list[Tensor]:
    graph, (x, axis) = node.graph, (x.reshape((x.count,)), 0) if axis is None else (x, x.axis(axis))
    length = x.shape[axis]
    count = graph.new_size(0, extent(length)[1]) if length != 0 else 0
    types = [
        TensorType(x.dtype, replaced(x.shape, axis, count)),
        *(TensorType(torch.int64, (n,)) for n in (length, count)),
    ]
    values, inverse, counts = x.call("unique_dim", axis, True, True, True, type=TupleType(tuple(types)))
    firsts = graph.full((count,), length, torch.int64).like(
        "scatter_reduce.two", 0, inverse, graph.arange(length), "amin"
    )
    if sorted:
        return [values, firsts, inverse, counts]
    firsts, order = in_order(firsts, 0)
    return [values.take(axis, order), firsts, in_order(order, 0)[1].take(0, inverse), counts.take(0, order)]
