"""On a microcontroller, quantizes a tensor in the loops that make it, and in the layout that its layer wants.

So an input of bytes is never held as floats, and an image is not held in two layouts.
"""

from collections.abc import Callable
from dataclasses import replace

from rushlight.ir.sizes import same, simplified
from rushlight.kernels.quantized import Encoding
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Access, Scalar, encoded, in_order, load
from rushlight.plan.steps import Elementwise, Let, Plan, Statement, Step, walk
from rushlight.plan.views import Buffer, View


def encode_in_loops(plan: Plan, machine: Machine) -> Plan:
    if not machine.is_compact or machine.held_kernels is not None:  # A shared runtime's loops cannot encode.
        return plan
    body = _Body(plan, machine)
    for step in plan.body:
        if isinstance(step, Step) and isinstance(step.problem, Encoding):
            body.encode_in_writers(step, step.problem)
    if any(map(_encodes, body.statements)):
        for place in reversed(range(len(body.statements))):
            body.inline_if_encoded(place)
    return replace(plan, body=body.statements)


class _Body:
    def __init__(self, plan: Plan, machine: Machine) -> None:
        self.statements, self.machine = list(plan.body), machine
        self.callers = {view.buffer for view in (*plan.inputs, *plan.outputs, *plan.state)}

    def encode_in_writers(self, step: Step, problem: Encoding) -> None:
        """Where other kernels make the floats, it becomes a loop only if it can then join the copy that follows."""
        x, y, inverse = problem.x, problem.y, step.arguments["inverse_scale"]
        assert isinstance(inverse, float)
        place = next(place for place, each in enumerate(self.statements) if each is step)
        writers = self._loops_on(x.buffer, besides=place) if _fills(x) else {}
        if writers and all(each.out.buffer is x.buffer and not _reads(each, x.buffer) for each in writers.values()):
            for at, writer in writers.items():
                value = encoded(writer.value * inverse, problem.qparams.zero)
                self._store(at, Elementwise(replace(writer.out, buffer=y.buffer), value), step)
            del self.statements[place]
        elif self._readers_of(place, loop := Elementwise(y, encoded(load(x) * inverse, problem.qparams.zero))):
            self._store(place, loop, step)

    def inline_if_encoded(self, place: int) -> None:
        """Moves a loop into its readers: floats into the loops that encode them, and an encoding into its copy."""
        step = self.statements[place]
        if isinstance(step, Step) and (loop := _loop_of(step)) and (readers := self._readers_of(place, loop)):
            for at, reader in readers.items():
                self._store(at, reader, step)
            del self.statements[place]

    def _readers_of(self, place: int, loop: Elementwise) -> dict[int, Elementwise]:
        """Each with the loop inside it, or none unless all can take it."""
        readers = self._loops_on(loop.out.buffer, besides=place)
        if loop.value.op == "encode":
            are_wanted = len(readers) == 1 and all(each.value.op == "load" for each in readers.values())
        else:
            are_wanted = loop.out.dtype.is_floating_point and all(
                each.value.op == "encode" for each in readers.values()
            )
        if not (readers and are_wanted) or min(readers) < place or _reads(loop, loop.out.buffer):
            return {}
        if any(_may_write(each, loop) for each in self.statements[place + 1 : max(readers) + 1]):
            return {}
        merged = {at: found for at, reader in readers.items() if (found := _inlined(loop, reader))}
        return merged if len(merged) == len(readers) else {}

    def _loops_on(self, buffer: Buffer, besides: int) -> dict[int, Elementwise]:
        """By place, if nothing but plain loops uses the buffer."""
        users = [at for at, each in enumerate(self.statements) if at != besides and buffer in _buffers(each)]
        loops = {at: loop for at in users if (loop := _loop_of(self.statements[at]))}
        return loops if len(loops) == len(users) and buffer not in self.callers else {}

    def _store(self, place: int, loop: Elementwise, taken_in: Step) -> None:
        step, planner = self.statements[place], Planner(self.machine)
        assert isinstance(step, Step)
        planner.operator, planner.span = step.operator, step.span
        planner.calls = list(dict.fromkeys([*taken_in.calls, *step.calls]))
        planner.store(loop.out, loop.value)
        (self.statements[place],) = planner.steps


def _loop_of(statement: Statement) -> Elementwise | None:
    problem = statement.problem if isinstance(statement, Step) else None
    return problem if isinstance(problem, Elementwise) and problem.value.op != "put" else None


def _encodes(statement: Statement) -> bool:
    return bool((loop := _loop_of(statement)) and loop.value.op == "encode")


def _buffers(statement: Statement) -> set[Buffer]:
    return {buffer for each in walk([statement]) if isinstance(each, Step | Let) for buffer in each.buffers()}


def _reads(loop: Elementwise, buffer: Buffer) -> bool:
    return any(part.buffer is buffer for part in in_order(loop.value))


def _may_write(statement: Statement, loop: Elementwise) -> bool:
    """Whether it could change what the loop reads or has stored."""
    written = {other.out.buffer} if (other := _loop_of(statement)) else _buffers(statement)
    return any(each is loop.out.buffer or _reads(loop, each) for each in written)


def _fills(view: View) -> bool:
    return view.offset == 0 and same(view.count, view.buffer.count) and view.is_dense(view.order())


def _inlined(producer: Elementwise, consumer: Elementwise) -> Elementwise | None:
    """If the consumer reads the producer's results in one place, and strides can say where their operands are."""
    out = producer.out
    reads = [part for part in in_order(consumer.value) if part.buffer is out.buffer]
    if len(reads) != 1 or reads[0].operands or not reads[0].access:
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
