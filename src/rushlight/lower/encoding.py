"""On a microcontroller, quantizes a tensor in the loop that makes it, and in the layout that its layer wants.

So an input of bytes is never held as floats, and an image is not held in two layouts.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from rushlight.ir.sizes import same
from rushlight.kernels.quantized import Encoding
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Access, Scalar, encoded, in_order, load
from rushlight.plan.steps import Elementwise, Plan, Statement, Step
from rushlight.plan.views import Buffer


def encode_in_loops(plan: Plan, machine: Machine) -> Plan:
    if not machine.is_compact or machine.held_kernels is not None:  # A shared runtime's loops cannot encode.
        return plan
    uses = Counter([*plan.buffers(), *(view.buffer for view in (*plan.inputs, *plan.outputs, *plan.state))])
    body = list(plan.body)
    for step in plan.body:
        if isinstance(step, Step) and isinstance(step.problem, Encoding) and _reads_workspace_or_input(step):
            _merge_around(step, body, lambda buffer: uses[buffer] == 2, Planner(machine))
    return replace(plan, body=body)


def _merge_around(step: Step, body: list[Statement], is_handed_on: Callable[[Buffer], bool], planner: Planner) -> None:
    """Takes in the loops just before it, and the copy after it, which may follow the filling of its padding."""
    problem, inverse = step.problem, step.arguments["inverse_scale"]
    assert isinstance(problem, Encoding) and isinstance(inverse, float)
    loop = Elementwise(problem.y, encoded(load(problem.x) * inverse, problem.qparams.zero))
    first = last = next(place for place, each in enumerate(body) if each is step)
    while first and (before := _loop_of(body[first - 1])) and is_handed_on(before.out.buffer):
        if not (merged := _inlined(before, loop)):
            break
        loop, first = merged, first - 1
    taken, end = body[first : last + 1], last + 1
    while end < len(body) and (after := _loop_of(body[end])) and after.value.op == "literal":
        end += 1
    after = _loop_of(body[end]) if end < len(body) and is_handed_on(problem.y.buffer) else None
    fills = body[last + 1 : end]
    is_copy = after and after.value.op == "load" and all(_writes(each, after.out.buffer) for each in fills)
    if after and is_copy and (merged := _inlined(loop, after)):
        loop, taken, last = merged, [*taken, body[end]], end
    else:
        fills = []
    if len(taken) > 1:
        planner.operator, planner.span = step.operator, step.span
        planner.calls = [call for each in taken if isinstance(each, Step) for call in each.calls]
        planner.store(loop.out, loop.value)
        body[first : last + 1] = [*fills, *planner.steps]


def _reads_workspace_or_input(step: Step) -> bool:
    return all(buffer.data is None for buffer in step.buffers())


def _loop_of(statement: Statement) -> Elementwise | None:
    return statement.problem if isinstance(statement, Step) and isinstance(statement.problem, Elementwise) else None


def _writes(statement: Statement, buffer: Buffer) -> bool:
    return bool((loop := _loop_of(statement)) and loop.out.buffer is buffer)


def _inlined(producer: Elementwise, consumer: Elementwise) -> Elementwise | None:
    """If the consumer reads each of the producer's results once, along the same axes in any order."""
    out, shape = producer.out, consumer.out.shape
    reads = [part for part in in_order(consumer.value) if part.buffer is out.buffer]
    if len(reads) != 1 or reads[0].operands or not (access := reads[0].access) or producer.value.op == "put":
        return None
    own = {
        (size, stride): axis
        for axis, (size, stride) in enumerate(zip(out.shape, out.strides, strict=True))
        if size != 1
    }
    axes = [own.pop(each, None) for each in zip(shape, access.strides, strict=True)]
    if (
        own
        or not same(access.offset, out.offset)
        or any(axis is None and size != 1 for axis, size in zip(axes, shape, strict=True))
    ):
        return None

    def turned(part: Scalar) -> Scalar:
        if not (part.access and (strides := part.access.strides)):
            return part
        return replace(
            part, access=Access(part.access.offset, tuple(0 if axis is None else strides[axis] for axis in axes))
        )

    inner = _rewritten(producer.value, turned)
    return replace(
        consumer, value=_rewritten(consumer.value, lambda part: inner if part.buffer is out.buffer else part)
    )


def _rewritten(value: Scalar, rewrite: Callable[[Scalar], Scalar]) -> Scalar:
    parts: dict[Scalar, Scalar] = {}
    for part in in_order(value):
        parts[part] = rewrite(replace(part, operands=tuple(parts[each] for each in part.operands)))
    return parts[value]
