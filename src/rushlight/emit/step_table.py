"""The Plan's steps as a table of bytes. kernels/runtime.h reads it and describes the encoding."""

import textwrap
from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from rushlight.emit.text import comment
from rushlight.ir.sizes import Size, simplified
from rushlight.kernels import Kernel
from rushlight.plan.memory import Workspace
from rushlight.plan.nests import Nest
from rushlight.plan.steps import Activation, Argument, Extern, Plan, Step
from rushlight.plan.views import View
from rushlight.plan.weights import Weights

WEIGHTS_SLOT, WORKSPACE_SLOT = 0, 1


def _number(value: int) -> Iterator[int]:
    while value >= 0x80:
        yield value & 0x7F | 0x80
        value >>= 7
    yield value


class StepTable:
    """Slots are the weights, the workspace, each input, each output, and then `computed`: (base slot, size)."""

    def __init__(self, plan: Plan, weights: Weights, workspace: Workspace) -> None:
        self.places = {buffer: (WEIGHTS_SLOT, offset) for buffer, offset in weights.offsets.items()}
        self.places |= {buffer: (WORKSPACE_SLOT, offset) for buffer, offset in workspace.offsets.items()}
        callers = [*plan.inputs, *plan.outputs]
        self.places |= {view.buffer: (slot, 0) for slot, view in enumerate(callers, WORKSPACE_SLOT + 1)}
        self._first_computed = WORKSPACE_SLOT + 1 + len(callers)
        self.computed: dict[tuple[int | None, Size], int] = {}
        self.activations: dict[Activation, int] = {}
        self.kernels: dict[Kernel | Nest | Extern, int] = {}
        self.lines = [line for step in plan.steps for line in self._step(step)]

    def kernel_name(self, kernel: Kernel | Nest | Extern) -> str:
        if isinstance(kernel, Kernel):
            return kernel.name
        return f"rl_{'loop' if isinstance(kernel, Nest) else 'extern'}{self.kernels[kernel]}"

    def _step(self, step: Step) -> Iterator[str]:
        number = self.kernels.setdefault(step.kernel, len(self.kernels) + 1)
        encoded = [*_number(number), *self._argument(step.work), *_number(len(step.arguments))]
        encoded += [byte for argument in step.arguments.values() for byte in self._argument(argument)]
        where = f"{step.span.module or 'model'} ({PurePath(step.span.file).name}:{step.span.line})"
        yield comment(f"{where}: {step.operator} by {self.kernel_name(step.kernel)}")
        yield from textwrap.wrap(", ".join(map(str, encoded)) + ",", 112)

    def _argument(self, argument: Argument) -> Iterator[int]:
        slot, value = self._slot_and_value(argument)
        if not isinstance(value, int):
            slot, value = self.computed.setdefault((slot, value), self._first_computed + len(self.computed)), 0
        yield from _number((~value << 2 | 2 if value < 0 else value << 2) | (slot is not None))
        if slot is not None:
            yield from _number(slot)

    def _slot_and_value(self, argument: Argument) -> tuple[int | None, Size]:
        if isinstance(argument, View):
            slot, start = self.places[argument.buffer]
            return slot, simplified(start + argument.offset * argument.dtype.itemsize)
        if isinstance(argument, Activation):
            return None, self.activations.setdefault(argument, len(self.activations) + 1)
        if isinstance(argument, float):
            with np.errstate(over="ignore"):
                return None, int(np.float32(argument).view(np.int32))
        return None, 0 if argument is None else simplified(argument)
