"""A Plan as text, for people to read."""

import re
from collections import Counter
from collections.abc import Iterator

from rushlight.ir.sizes import Size, format_size, typical, upper_bound
from rushlight.ir.types import TensorType
from rushlight.machine.processors import Machine
from rushlight.plan.memory import place_workspace
from rushlight.plan.nests import Nest
from rushlight.plan.steps import Block, Branch, Extern, Let, Plan, Repeat, Require, Step, While
from rushlight.plan.threads import effort
from rushlight.plan.views import Buffer, View

_LOOP_OPERATIONS = 12  # A generated loop spends about so many multiply-adds' time on an element.


def format_plan(plan: Plan, machine: Machine) -> str:
    printer = _Printer(plan, machine)
    inputs, outputs = (", ".join(map(printer.view, each)) for each in (plan.inputs, plan.outputs))
    lines = [
        f"# {machine.architecture} with {machine.isa.name}: {machine.registers} registers of {32 * machine.lanes} bits",
        f"# {len(plan.steps)} steps, about {printer.total(plan.body):,.0f} cycles, with each loop counted once",
        f"# {printer.workspace.size:,} bytes of workspace, in which `t0@64` starts at byte 64",
        f"plan({inputs}) -> ({outputs}):",
        *printer.block(plan.body),
    ]
    return "\n".join(lines) + "\n"


def _truth(size: Size) -> str:
    return re.sub(r"^Max\(0, Min\(1, (.*)\)\)$", r"\1 > 0", format_size(size))


class _Printer:
    def __init__(self, plan: Plan, machine: Machine) -> None:
        self.machine, self.workspace, self._counts = machine, place_workspace(plan), Counter[str]()
        callers = {"in": plan.inputs, "out": plan.outputs, "state": plan.state}
        self._names = {view.buffer: f"{kind}{n}" for kind, views in callers.items() for n, view in enumerate(views)}

    def block(self, block: Block) -> Iterator[str]:
        for statement in block:
            match statement:
                case Step():
                    lines = self._step(statement)
                case Let(size, value):
                    lines = [f"{size} = {self.view(value) if isinstance(value, View) else format_size(value)}"]
                case Require(truth):
                    lines = [f"require {_truth(truth)}"]
                case Branch(test, yes, no):
                    lines = [f"if {_truth(test)}:", *self.block(yes), "else:", *self.block(no)]
                case Repeat(counter, count, body):
                    lines = [f"for {counter} in range({format_size(count)}):", *self.block(body)]
                case While(before, test, body):
                    lines = ["loop:", *self.block(before), f"  stop unless {_truth(test)}", *self.block(body)]
            yield from (f"  {line}" for line in lines)

    def total(self, block: Block) -> float:
        inner = (each.yes if typical(each.test) else each.no for each in block if isinstance(each, Branch))
        loops = (each.body for each in block if isinstance(each, Repeat | While))
        return sum(
            [*(self.cycles(each) for each in block if isinstance(each, Step)), *map(self.total, (*inner, *loops))]
        )

    def cycles(self, step: Step) -> float:
        return self.machine.cycles(effort(step) * _LOOP_OPERATIONS) if isinstance(step.kernel, Nest) else step.cycles

    def view(self, view: View) -> str:
        """A loop's operands have no shape of their own, so they show their whole buffers."""
        return f"{self._name(view.buffer)}: {TensorType(view.dtype, view.shape or (upper_bound(view.buffer.count),))}"

    def _step(self, step: Step) -> list[str]:
        units = f"{format_size(step.work)} unit{'s' * (step.work != 1)}"
        kernel, cost = step.kernel, f"~{self.cycles(step):,.0f} cycles"
        if isinstance(kernel, Nest):
            name = f"loop({' '.join(dict.fromkeys(each.op for each in kernel.operations))})"
        else:
            name, cost = (kernel.function, "unknown cost") if isinstance(kernel, Extern) else (kernel.name, cost)
        head = f"{name}  # {step.operator} in {step.span.module or 'model'}, {units}, {cost}"
        return [head, *(f"    {n} = {self.view(each)}" for n, each in step.arguments.items() if isinstance(each, View))]

    def _name(self, buffer: Buffer) -> str:
        if buffer not in self._names:
            kind, place = ("t", f"@{self.workspace.offsets[buffer]}") if buffer.data is None else ("w", "")
            self._names[buffer] = f"{kind}{self._counts[kind]}{place}"
            self._counts[kind] += 1
        return self._names[buffer]
