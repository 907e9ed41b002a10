"""The C function of one entry point: its checks, its branches and loops, and between them runs of the step table."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import torch

from rushlight.emit.interface import Interface, Port
from rushlight.emit.sizes import size_in_c
from rushlight.emit.step_table import WORKSPACE_SLOT, Computed, Slots, StepTable
from rushlight.emit.text import OPERAND_TYPES, block, comment, indented
from rushlight.ir.sizes import Size, dimensions_in
from rushlight.plan.steps import Block, Branch, Let, Plan, Repeat, Require, Statement, Step, While, walk
from rushlight.plan.views import View

_FEW_TENSORS = 16


def entry_function(
    interface: Interface, plan: Plan, table: StepTable, slots: Slots, first: Sequence[str] = ()
) -> list[str]:
    """Adds the plan's steps to the table too. The statements in `first` follow the checks."""
    ports = interface.ports
    are_many = len(ports) > _FEW_TENSORS
    pointers = [] if are_many else [port.identifier for port in ports if port.type.count != 0]
    pointers += interface.reported_sizes()
    checks = ["if (!context || !context->weights) return RL_BAD_ARGUMENT;"]
    checks += [f"if (!{name}) return RL_BAD_ARGUMENT;" for name in pointers]
    checks += [f"if ({d.name} < {d.low} || {d.name} > {d.high}) return RL_BAD_SIZE;" for d in interface.dimensions]

    writer = _Writer(table, slots)
    body = writer.block(plan.body) + ([] if plan.steps else writer.run([]))  # C warns of what is unused.
    variables = dict.fromkeys(each.dimension.name for each in walk(plan.body) if isinstance(each, Let))
    addresses = ["context->weights", "context->memory", *(port.identifier for port in ports)]
    declarations = ["int status;", *(f"int64_t {name} = 0;" for name in variables), f"uintptr_t slots[{slots.count}];"]
    declarations += [f"slots[{slot}] = (uintptr_t){address};" for slot, address in enumerate(addresses)]
    if are_many:
        declarations += _check_slots(ports)
    reports = [
        f"*{name} = (size_t){size_in_c(view.shape[axis])};"
        for port, view in zip(interface.outputs, plan.outputs, strict=False)
        for axis, name in port.reported_sizes().items()
    ]
    declarations += _assignments(writer.early)
    return block(interface.prototype(), [*checks, *first, *declarations, *body, *reports, "return RL_OK;"])


def _check_slots(ports: Sequence[Port]) -> list[str]:
    """A branch for each of many pointers makes the time of compiling grow much faster than their number."""
    first = WORKSPACE_SLOT + 1
    empty = [
        f"slots[{slot}] = slots[{WORKSPACE_SLOT}];" for slot, port in enumerate(ports, first) if port.type.count == 0
    ]
    check = "if (!((volatile uintptr_t *)slots)[rl_slot]) return RL_BAD_ARGUMENT;"
    return [*empty, *block(f"for (size_t rl_slot = {first}; rl_slot < {first + len(ports)}; rl_slot++)", [check])]


class _Writer:
    def __init__(self, table: StepTable, slots: Slots) -> None:
        self.table, self.slots = table, slots
        self.early = Computed()  # what the sizes of the inputs settle, and is computed once

    def block(self, statements: Block) -> list[str]:
        lines: list[str] = []
        for are_steps, group in groupby(statements, lambda each: isinstance(each, Step)):
            if are_steps:
                lines += self.run([each for each in group if isinstance(each, Step)])
            else:
                lines += [line for statement in group for line in self.statement(statement)]
        return lines

    def run(self, steps: Sequence[Step]) -> list[str]:
        start, computed = self.table.add_run(steps, self.slots)
        late = {what: slot for what, slot in computed.items() if any(d.depends_on_data for d in dimensions_in(what[1]))}
        self.early |= {what: slot for what, slot in computed.items() if what not in late}
        call = f"RL_IN_VARIANT(context, rl_run)(rl_steps + {start}, slots, RL_THREADS(context))"
        return [*_assignments(late), f"if ((status = {call})) return status;"]

    def statement(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Let(dimension, value):
                found = self.element(value) if isinstance(value, View) else size_in_c(value)
                high = 2**62 if dimension.high is None else dimension.high
                yield f"if (!rl_settle(&{dimension.name}, {found}, {dimension.low}, {high})) return RL_BAD_VALUE;"
            case Require(truth, span):
                yield f"if (!{size_in_c(truth)}) return RL_BAD_VALUE; {comment(span.module or 'model')}"
            case Branch(test, yes, no):
                yield from block(f"if ({size_in_c(test)} != 0)", self.block(yes))[:-1]
                yield from ("} else {", *indented(self.block(no)), "}")
            case Repeat(counter, count, body):
                head = f"for (rl_size {counter.name} = 0; {counter.name} < {size_in_c(count)}; {counter.name}++)"
                yield from block(head, self.block(body))
            case While(before, test, body):
                leave = f"if (!{size_in_c(test)}) break;"
                yield from block("for (;;)", [*self.block(before), leave, *self.block(body)])

    def element(self, view: View) -> str:
        element = f"*(const {OPERAND_TYPES[view.dtype]} *)({_address(*self.slots.address(view))})"
        return f"{element} != 0" if view.dtype == torch.bool else element


def _assignments(computed: Computed) -> list[str]:
    return [
        f"if (!rl_narrow_size(slots + {slot}, {size_in_c(size)})) return RL_BAD_VALUE;"
        if base is None
        else f"slots[{slot}] = {_address(base, size)};"
        for (base, size), slot in computed.items()
    ]


def _address(slot: int, offset: Size) -> str:
    return f"slots[{slot}] + (uintptr_t){size_in_c(offset)}"
