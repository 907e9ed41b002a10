"""Sequences and optional values, which exist only at build time: as lists of tensors, and as None."""

from typing import Any

from rushlight.capture.onnx import known
from rushlight.capture.onnx.extents import blocks, least
from rushlight.capture.onnx.node import Node, rule
from rushlight.capture.onnx.rules.shapes import split
from rushlight.capture.onnx.tensors import Tensor, concatenated, stacked
from rushlight.ir.sizes import static


@rule("SequenceEmpty")
def _empty(node: Node, dtype: int = 0) -> list[Any]:
    return [[]]


@rule("SequenceConstruct")
def _construct(node: Node, *items: Tensor) -> list[Any]:
    return [list(items)]


@rule("SequenceLength")
def _length(node: Node, items: list[Tensor]) -> Tensor:
    return node.graph.constant(len(items))


@rule("SequenceAt")
def _item(node: Node, items: list[Tensor], position: Tensor) -> Tensor:
    if position.data is None and len({each.type for each in items}) == 1:
        return stacked(items).take(0, position.reshape(()))
    result: Tensor = items[known.number(position)]
    return result


@rule("SequenceInsert")
def _insert(node: Node, items: list[Tensor], item: Tensor, position: Tensor | None = None) -> list[Any]:
    place = known.number(position, len(items))
    return [[*items[:place], item, *items[place:]]]


@rule("SequenceErase")
def _erase(node: Node, items: list[Tensor], position: Tensor | None = None) -> list[Any]:
    del (remaining := list(items))[known.number(position, -1)]
    return [remaining]


@rule("SplitToSequence")
def _split(node: Node, x: Tensor, lengths: Tensor | None = None, axis: int = 0, keepdims: int = 1) -> list[Any]:
    if lengths and lengths.rank:
        return [split(node, x, lengths, axis)]
    size, length = x.shape[axis], known.size(lengths) if lengths else 1
    count = static(blocks(size, length), "the length of a sequence")
    parts = [x.slice(axis, each * length, least(length, size - each * length)) for each in range(count)]
    return [parts if lengths or keepdims else [each.select(axis, 0) for each in parts]]


@rule("ConcatFromSequence")
def _join(node: Node, items: list[Tensor], axis: int, new_axis: int = 0) -> Tensor:
    return stacked(items, axis) if new_axis else concatenated(items, axis)


@rule("Optional OptionalGetElement")
def _element(node: Node, item: Any = None, type: Any = None) -> list[Any]:
    return [item]


@rule("OptionalHasElement")
def _has_element(node: Node, item: Any = None) -> Tensor:
    return node.graph.constant(item is not None)
