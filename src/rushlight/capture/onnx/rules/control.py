"""Branches and loops."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from typing import Any

import torch

from rushlight.capture.onnx import known
from rushlight.capture.onnx.extents import equal, extent, most
from rushlight.capture.onnx.graph import Graph
from rushlight.capture.onnx.node import Node, Subgraph, rule
from rushlight.capture.onnx.shape_arithmetic import elements
from rushlight.capture.onnx.tensors import ShapeError, Tensor, stacked
from rushlight.errors import UnsupportedError
from rushlight.ir.nodes import COND, SCAN, WHILE, Function, Var, values_in
from rushlight.ir.sizes import Size, is_from_data, typical
from rushlight.ir.types import TensorType, TupleType

_MOST_UNROLLED = 256
_COUNTER, _TRUTH = TensorType(torch.int64, ()), TensorType(torch.bool, ())
_ENDLESS = 1 << 31  # Exporters give a `while` the largest count that there is.


class _ChangingError(UnsupportedError):
    def __init__(self) -> None:
        super().__init__(
            "what it carries is a sequence or changes its shape, so it must have a fixed number of steps, "
            f"and at most {_MOST_UNROLLED}"
        )


@rule("If")
def _if(node: Node, test: Tensor, then_branch: Subgraph, else_branch: Subgraph) -> list[Any]:
    """A branch whose shapes do not fit can never run, so a call that would take it fails."""
    graph, branches = node.graph, [then_branch, else_branch]
    if test.number is not None:
        return branches[not test.number]()
    truth: Any = test.reshape(()) if test.sizes is None else test.sizes.flat[0]

    def only(is_first: bool) -> list[Any]:
        if isinstance(truth, Tensor):
            graph.assert_all(truth.compare("eq", is_first))
        else:
            graph.require(equal(truth, int(is_first)), "neither branch can run")
        return branches[not is_first]()

    functions = []
    for branch in branches:
        try:
            functions.append(graph.function([], partial(_tensors, branch)))
        except ShapeError:
            return only(branch is else_branch)
    pairs = list(zip(*([each.tensor_type for each in values_in(x.result)] for x in functions), strict=True))
    if any((yes.dtype, yes.rank) != (no.dtype, no.rank) for yes, no in pairs):
        if isinstance(truth, Tensor):
            return branches[not known.number(test)]()
        return only(bool(typical(truth)))
    types = [TensorType(yes.dtype, tuple(map(partial(_either, graph), yes.shape, no.shape))) for yes, no in pairs]
    return list(graph.add(TupleType(tuple(types)), COND, truth, *functions, ()))


def _tensors(branch: Subgraph) -> list[Any]:
    results = branch()
    if not all(isinstance(each, Tensor) for each in results):
        raise UnsupportedError("a branch that depends on the data must give plain tensors")
    return results


def _either(graph: Graph, yes: Size, no: Size) -> Size:
    return yes if yes == no else graph.new_size(0, max(extent(yes)[1], extent(no)[1]))


def _alike(results: Sequence[Any], carried: Sequence[Tensor]) -> list[Tensor]:
    """The results of a step, in the types that the next one takes."""
    fitted = []
    for result, old in zip(results, carried, strict=True):
        if not isinstance(result, Tensor) or (result.dtype, result.rank) != (old.dtype, old.rank):
            raise _ChangingError
        for axis, size in enumerate(old.shape):
            if typical(size) != typical(result.shape[axis]) and not is_from_data(size, result.shape[axis]):
                raise _ChangingError
            result = result.sized(axis, size)
        fitted.append(result)
    return fitted


def scan(
    step: Subgraph, carried: Sequence[Tensor], sequences: Sequence[Tensor], is_reversed: bool = False
) -> list[Tensor]:
    """Over the first axis. `step` takes what is carried and an item of each sequence, and gives the same kinds."""
    graph, length = sequences[0].graph, sequences[0].shape[0]
    sequences = [each.sized(0, length) for each in sequences]

    def body(*params: Tensor) -> list[Tensor]:
        results = step(*_varying(params))
        return [*_alike(results[: len(carried)], carried), *results[len(carried) :]]

    items = [TensorType(each.dtype, each.shape[1:]) for each in sequences]
    function = graph.function([*(each.type for each in carried), *items], body)
    types = [each.tensor_type for each in values_in(function.result)]
    types[len(carried) :] = [TensorType(each.dtype, (length, *each.shape)) for each in types[len(carried) :]]
    return list(graph.add(TupleType(tuple(types)), SCAN, function, carried, sequences, (), reverse=is_reversed))


def _varying(params: Sequence[Tensor]) -> Sequence[Tensor]:
    for each in params:
        each.name, each.origins = "what a loop carries", frozenset([""])
    return params


@rule("Scan")
def _scan(
    node: Node,
    *operands: Tensor,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> list[Tensor]:
    def turned(tensors: Sequence[Tensor], directions: Sequence[int]) -> list[Tensor]:
        return [x.like("flip", [0]) if is_back else x for x, is_back in zip_longest(tensors, directions)]

    count = len(operands) - num_scan_inputs
    sequences = [x.moved(axis or 0, 0) for x, axis in zip_longest(operands[count:], scan_input_axes)]
    results = scan(body, operands[:count], turned(sequences, scan_input_directions))
    stacks = zip_longest(turned(results[count:], scan_output_directions), scan_output_axes)
    return [*results[:count], *(x.moved(0, axis or 0) for x, axis in stacks)]


@rule("Loop")
def _loop(node: Node, limit: Tensor | None = None, runs: Tensor | None = None, *carried: Any, body: Subgraph) -> Any:
    limit = None if limit is None or (limit.number or 0) >= _ENDLESS else limit.reshape(())
    runs = node.graph.constant(True) if runs is None else runs
    try:
        if not all(isinstance(each, Tensor) for each in carried):
            raise _ChangingError
        return _counted(node, limit, runs, carried, body) or _while(node, limit, runs.reshape(()), carried, body)
    except _ChangingError:
        if limit is None or limit.sizes is not None or known.number(limit) > _MOST_UNROLLED:
            raise
    return _unrolled(node.graph, known.number(limit), runs, carried, body)


def _steps(limit: Tensor | None) -> Size | None:
    return None if (listed := elements(limit)) is None else most(listed.flat[0], 0)


def _counting(counter: Tensor, steps: Size | None) -> Tensor:
    counter.range = None if steps is None else (0, max(extent(steps)[1] - 1, 0))
    return counter


def _counted(node: Node, limit: Tensor | None, runs: Tensor, carried: Sequence[Tensor], body: Subgraph) -> Any:
    """For a loop that never stops early."""
    if not runs.number or not (steps := _steps(limit)):
        return None

    def step(*params: Tensor) -> list[Any]:
        goes_on, *results = body(_counting(params[-1], steps), runs, *params[:-1])
        if not goes_on.number:
            raise StopIteration
        return results

    with suppress(StopIteration):
        return scan(step, carried, [node.graph.arange(steps)])
    return None


def _while(node: Node, limit: Tensor | None, runs: Tensor, carried: Sequence[Tensor], body: Subgraph) -> list[Tensor]:
    """Each scan output is written into a tensor with room for all steps, which is carried too."""
    graph, steps, params = node.graph, _steps(limit), [Var(each, "x") for each in (_COUNTER, _TRUTH)]
    params += [Var(each.type, "x") for each in carried]
    with graph.block() as block:
        counter, *others = _varying([*map(graph.tensor, params)])
        goes_on, *results = body(_counting(counter, steps), *others)
        if (rows := results[len(carried) :]) and steps is None:
            if limit:
                known.freeze_origins(limit)
            taken = known.limited_size(graph, next(filter(None, node.outputs)))
        elif rows:
            taken = graph.new_size(0, extent(steps)[1])
        stacks = [Var(TensorType(row.dtype, (taken.high, *row.shape)), "rows") for row in rows]
        written = [graph.tensor(x).like("index_put", [counter], row) for x, row in zip(stacks, rows, strict=True)]
        following = [counter + 1, goes_on.reshape(()), *_alike(results[: len(carried)], carried), *written]
        step = Function([*params, *stacks], block.body, tuple(each.value for each in following))

    def test(counter: Tensor, goes_on: Tensor, *rest: Tensor) -> Tensor:
        return goes_on & counter.compare("lt", limit) if limit else goes_on

    types = [each.tensor_type for each in step.params]
    start = [
        graph.constant(0),
        runs,
        *carried,
        *(graph.full(x.tensor_type.shape, 0, x.tensor_type.dtype) for x in stacks),
    ]
    count, _, *ends = graph.add(TupleType(tuple(types)), WHILE, graph.function(types, test), step, start, ())
    if rows:
        known.read(count, taken)
    return [*ends[: len(carried)], *(each.slice(0, 0, taken) for each in ends[len(carried) :])]


def _unrolled(graph: Graph, steps: int, runs: Tensor, carried: Sequence[Any], body: Subgraph) -> list[Any]:
    rows = []
    for step in range(steps):
        if not known.number(runs):
            break
        runs, *results = body(graph.constant(step), runs, *carried)
        carried = results[: len(carried)]
        rows.append(results[len(carried) :])
    return [*carried, *map(stacked, zip(*rows, strict=True))]
