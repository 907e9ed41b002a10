"""What a rule must know of an input's values, such as a shape or an axis.

They may be constants or dynamic sizes. If they come from a small input of the model, that input is frozen at its
example. Otherwise they are read from the data in each call, and need a bound.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch

from rushlight.capture.onnx.graph import Graph
from rushlight.capture.onnx.ranges import dimensions_of
from rushlight.capture.onnx.shape_arithmetic import ARITHMETIC, MOST_SIZES, MOVES, elements, evaluated
from rushlight.capture.onnx.tensors import Tensor
from rushlight.errors import Error, UnsupportedError
from rushlight.ir.dead_code import needed_for
from rushlight.ir.interpreter import Interpreter
from rushlight.ir.nodes import Function
from rushlight.ir.sizes import Dimension, Size, lower_bound, static, upper_bound
from rushlight.ir.types import NumberType

Range = tuple[int, int]
_TRIAL_LIMIT = 1024  # stands in for a limit that is not known yet, in a translation that will be thrown away
_DEEPEST_SEARCH = 24


class FreezeRequest(Exception):
    """Translation must start again, with these inputs as constants."""

    def __init__(self, names: frozenset[str]) -> None:
        self.names = names


def numbers(given: Any) -> list[Any]:
    """Of an attribute, or of an input that must be a constant."""
    if not isinstance(given, Tensor):
        return [] if given is None else list(given) if isinstance(given, Sequence) else [given]
    if given.data is not None:
        return list(given.data.flatten().tolist())
    freeze_origins(given, with_floats=True)
    raise UnsupportedError(f"its input {given.name!r} must be a constant")


def number(given: Any, default: Any = None) -> Any:
    return default if given is None else numbers(given)[0]


def sizes(given: Any, within: Range | None = None) -> list[Size]:
    """`within` is a range that values from the data may be clamped to."""
    if not isinstance(given, Tensor) or given.data is not None:
        return [int(each) for each in numbers(given)]
    if (found := _through_arithmetic(given, _DEEPEST_SEARCH)) is None:
        if not within or given.graph.has_real_inputs:
            freeze_origins(given)
        found = _through_moves(given, within)
    return list(np.ravel(np.asarray(elements(found))))


def size(given: Any, within: Range | None = None) -> Size:
    return sizes(given, within)[0]


def limited_size(graph: Graph, name: str) -> Dimension:
    """A new size from the data, which the user must bound by that name."""
    dimension = graph.new_size(0, graph.limits.get(name, _TRIAL_LIMIT))
    if name not in graph.limits:
        graph.unbounded[dimension] = name
    return dimension


def read(scalar: Tensor, dimension: Dimension) -> Dimension:
    """A call fails if the value is outside the dimension's range."""
    scalar.graph.add(NumberType(dimension), torch.ops.aten.item.default, scalar.to(torch.int64))
    return dimension


def freeze_origins(tensor: Tensor, with_floats: bool = False) -> None:
    def is_setting(name: str) -> bool:
        given = tensor.graph.inputs.get(name)
        if not given or given.rank > 1 or not isinstance(given.count, int) or given.count > MOST_SIZES:
            return False
        return with_floats or (name not in tensor.graph.limits and not (given.dtype.is_floating_point and given.rank))

    if tensor.origins and all(map(is_setting, tensor.origins)):
        raise FreezeRequest(tensor.origins)


def _through_arithmetic(tensor: Tensor | None, depth: int) -> Tensor | None:
    """Reads only what has a bound already. So the length of x[i : i + 2] stays 2."""
    if tensor is None or elements(tensor) is not None:
        return tensor
    graph, node = tensor.graph, tensor.producer
    if tensor.range or tensor.name in graph.limits or tensor in graph.remembered:
        return _read_all(tensor, None)
    if not depth or not node or tensor.dtype.is_floating_point or node.operator not in {*MOVES, *ARITHMETIC}:
        return None
    inputs = []
    for each in node.inputs:
        inputs.append(_through_arithmetic(each, depth - 1))
        if each is not None and inputs[-1] is None:
            return None
    return _again(tensor, inputs)


def _through_moves(tensor: Tensor, within: Range | None) -> Tensor:
    """The constants in a shape stay constants."""
    if found := _through_arithmetic(tensor, _DEEPEST_SEARCH):
        return found
    if (node := tensor.producer) and node.operator in ("Concat", "Unsqueeze", "Reshape", "Squeeze"):
        moved = MOVES[node.operator] or range(len(node.inputs))
        inputs = [_through_moves(each, within) if place in moved else each for place, each in enumerate(node.inputs)]
        if found := _again(tensor, inputs):
            return found
    return _read_all(tensor, within)


def _again(tensor: Tensor, inputs: Sequence[Any]) -> Tensor | None:
    node = tensor.producer
    outputs = evaluated(replace(node, inputs=inputs))
    return outputs[node.outputs.index(tensor.name)] if outputs else None


def _range_over_sizes(tensor: Tensor) -> Range | None:
    """For what is computed from sizes alone, with rounding that no formula has. It is tried at their ends."""
    if tensor.origins or tensor.name in tensor.graph.limits:
        return None
    function = Function((), needed_for([tensor.value], tensor.graph.builder.body), tensor.value)
    found, dimensions = list[int](), dimensions_of(each.type for each in tensor.graph.inputs.values())
    with suppress(Error, KeyError, TypeError):  # It may need a size from the data, or a value from outside its block.
        for end in (lower_bound, upper_bound):
            interpreter = Interpreter({}, {})
            interpreter.sizes = {each: end(each) for each in dimensions}
            found += interpreter.run(function).flatten().tolist()
        return int(min(found)), int(max(found))
    return None


def _read_all(tensor: Tensor, within: Range | None) -> Tensor:
    graph, count = tensor.graph, static(tensor.count, f"the number of elements of {tensor.name!r}")
    if tensor in graph.remembered:
        return cast(Tensor, graph.remembered[tensor])
    if count > MOST_SIZES:
        raise UnsupportedError(f"its input {tensor.name!r} must be a constant")
    flat = (tensor.clamp(*within) if within else tensor).reshape((count,))
    bounds = within or tensor.range or _range_over_sizes(tensor)
    new = (graph.new_size(*bounds) if bounds else limited_size(graph, tensor.name) for _ in range(count))
    found = [read(flat.select(0, place), each) for place, each in enumerate(new)]
    result = graph.of_sizes(np.array(found, object).reshape(tensor.shape), tensor.dtype)
    if not within:
        graph.remembered[tensor] = result
    return result
