"""On a microcontroller, quantizes a tensor in the loop that makes it, and in the layout that its layer wants.

So an input of bytes is never held as floats, and an image is not held in two layouts.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from rushlight.ir.sizes import same, simplified
from rushlight.kernels.quantized import Encoding
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Access, Scalar, encoded, in_order, load
from rushlight.plan.steps import Elementwise, Plan, Statement, Step
from rushlight.plan.views import Buffer, View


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
    first = last = next(place for place, each in enumerate(body) if each is step)
    x, y, before = problem.x, problem.y, _loop_of(body[first - 1])
    if before and before.out.buffer is x.buffer and _fills(before.out) and _fills(x):
        x, y = before.out, replace(before.out, buffer=y.buffer)  # Its axes may be finer, and any serve here.
    loop = Elementwise(y, encoded(load(x) * inverse, problem.qparams.zero))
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


def _fills(view: View) -> bool:
    return view.offset == 0 and same(view.count, view.buffer.count) and view.is_dense(view.order())


def _writes(statement: Statement, buffer: Buffer) -> bool:
    return bool((loop := _loop_of(statement)) and loop.out.buffer is buffer)


def _inlined(producer: Elementwise, consumer: Elementwise) -> Elementwise | None:
    """If the consumer reads the producer's results in one place, and strides can say where their operands are."""
    out = producer.out
    reads = [part for part in in_order(consumer.value) if part.buffer is out.buffer]
    if len(reads) != 1 or reads[0].operands or not reads[0].access or producer.value.op == "put":
        return None
    read = View(out.buffer, consumer.out.shape, reads[0].access.strides, reads[0].access.offset)
    moved = {part.access: _as_read(part.access, out, read) for part in in_order(producer.value) if part.access}
    if not all(moved.values()):
        return None
    inner = _rewritten(producer.value, lambda part: replace(part, access=part.access and moved[part.access]))
    return replace(
        consumer, value=_rewritten(consumer.value, lambda part: inner if part.buffer is out.buffer else part)
    )


def _as_read(access: Access, out: View, read: View) -> Access | None:
    """An access of the loops that store `out`, in the loops that load `read`."""
    if not any(access.strides):
        return Access(access.offset, (0,) * read.rank)
    own = View(out.buffer, out.shape, access.strides, out.offset)
    if own.is_same_place(out):
        return Access(simplified(access.offset + read.offset - out.offset), read.strides)
    is_whole = same(read.count, out.count) and out.is_dense(out.order()) and read.is_dense(order := read.order())
    if not (is_whole and (turned := own.permuted(out.order()).reshaped(read.permuted(order).shape))):
        return None
    return Access(access.offset, tuple(turned.strides[order.index(axis)] for axis in range(read.rank)))


def _rewritten(value: Scalar, rewrite: Callable[[Scalar], Scalar]) -> Scalar:
    parts: dict[Scalar, Scalar] = {}
    for part in in_order(value):
        parts[part] = rewrite(replace(part, operands=tuple(parts[each] for each in part.operands)))
    return parts[value]
