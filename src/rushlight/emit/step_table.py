"""The Plan's steps as a table of bytes. kernels/step_table.h reads it and describes the encoding."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from rushlight import c_source
from rushlight.emit.text import comment
from rushlight.ir.sizes import Size, simplified
from rushlight.plan.memory import Workspace
from rushlight.plan.nests import Nest
from rushlight.plan.signatures import CKernel
from rushlight.plan.steps import Activation, Argument, Extern, Plan, Step
from rushlight.plan.threads import grain, scratch_of
from rushlight.plan.views import View
from rushlight.plan.weights import Weights

WEIGHTS_SLOT, WORKSPACE_SLOT = 0, 1
_MOST_FIELDS = c_source.constants("kernels/step_table.h")["RL_MOST_FIELDS"]
_ALIGNMENT = c_source.constants("kernels/base.h")["RL_ALIGNMENT"]
_WORTH_SPELLING = 0.6  # Only a spelled step can serve later ones, so changes must take less than this share of it.
_LOOK_BACK = 32  # steps, which keeps the time to encode a long model linear

Computed = dict[tuple[int | None, Size], int]  # from (a base slot, a dynamic size) to the slot that holds their sum


def _number(value: int) -> Iterator[int]:
    for shift in reversed(range(0, value.bit_length() or 1, 7)):
        yield value >> shift & 0x7F | (0x80 if shift else 0)


def _sharing(step: Step) -> int:
    scratch = list(step.arguments).index(step.kernel.scratch) + 1 if scratch_of(step) else 0  # type: ignore[union-attr, arg-type]
    return grain(step) * _MOST_FIELDS + scratch


class _Spelled(NamedTuple):
    """A step whose arguments are all in the table, from `place` on."""

    place: int
    arguments: list[list[int]]


def _arguments(place: int, arguments: list[list[int]], spelled: list[_Spelled]) -> list[int]:
    """As changes to one of the same kernel's `spelled` steps, if that is much shorter. Else it joins them."""

    def changed(earlier: _Spelled) -> list[int]:
        encoded = [0, *_number(place - earlier.place)]
        for first in range(0, len(arguments), 8):
            pairs = zip(arguments[first : first + 8], earlier.arguments[first:], strict=False)
            changes = {bit: new for bit, (new, old) in enumerate(pairs) if new != old}
            encoded += [sum(1 << bit for bit in changes), *chain(*changes.values())]
        return encoded

    whole = [*_number(len(arguments)), *chain(*arguments)]
    shortest = min(map(changed, spelled[-_LOOK_BACK:]), key=len, default=whole)
    if len(shortest) <= _WORTH_SPELLING * len(whole):
        return shortest
    spelled.append(_Spelled(place, arguments))
    return whole


class Slots:
    """Where one entry's buffers are. The first slots are the weights, the memory, each input and each output."""

    def __init__(self, plan: Plan, weights: Weights, workspace: Workspace) -> None:
        self.places = {buffer: (WEIGHTS_SLOT, offset) for buffer, offset in weights.offsets.items()}
        self.places |= {buffer: (WORKSPACE_SLOT, offset) for buffer, offset in workspace.offsets.items()}
        callers = [*plan.inputs, *plan.outputs]
        self.places |= {view.buffer: (slot, 0) for slot, view in enumerate(callers, WORKSPACE_SLOT + 1)}
        self.count = WORKSPACE_SLOT + 1 + len(callers)
        self._computed = Computed()

    def holding(self, base: int | None, size: Size) -> int:
        """The slot for the sum of a base slot and a dynamic size."""
        if (base, size) not in self._computed:
            self._computed[base, size], self.count = self.count, self.count + 1
        return self._computed[base, size]

    def address(self, view: View) -> tuple[int, Size]:
        slot, start = self.places[view.buffer]
        return slot, simplified(start + view.offset * view.dtype.itemsize)


class StepTable:
    """The runs of steps of every entry point. `starts` has the place of each step, by its `id`."""

    def __init__(self) -> None:
        self.activations: dict[Activation, int] = {}
        self.kernels: dict[CKernel | Nest | Extern, int] = {}
        self.tile_shapes: set[str] = set()
        self.lines: list[str] = []
        self.encoded = bytearray()
        self.starts: dict[int, int] = {}

    def kernel_name(self, kernel: CKernel | Nest | Extern) -> str:
        if isinstance(kernel, CKernel):
            return kernel.name
        return f"rl_{'loop' if isinstance(kernel, Nest) else 'extern'}{self.kernels[kernel]}"

    def add_run(self, steps: Sequence[Step], slots: Slots) -> tuple[int, Computed]:
        """Where the run starts, and the further slots that must be computed ahead of it."""
        start, computed, spelled = len(self.encoded), Computed(), defaultdict[int, list[_Spelled]](list)
        for step in steps:
            number = self.kernels.setdefault(step.kernel, len(self.kernels) + 1)
            self.tile_shapes |= step.tile_shapes
            words = (step.work, *step.arguments.values(), _sharing(step))
            work, *arguments = (self._argument(each, slots, computed) for each in words)
            line = f" ({PurePath(step.span.file).name}:{step.span.line})" * bool(step.span.file)
            where = f"{step.span.module or 'model'}{line}"
            self.lines.append(comment(f"{where}: {step.operator} by {self.kernel_name(step.kernel)}"))
            self.starts[id(step)] = len(self.encoded)
            head = [*_number(number), *work]
            self._append(head + _arguments(len(self.encoded) + len(head), arguments, spelled[number]))
        self._append([0])
        return start, computed

    def _append(self, encoded: list[int]) -> None:
        self.encoded += bytes(encoded)
        self.lines += textwrap.wrap(", ".join(map(str, encoded)) + ",", 112)

    def _argument(self, argument: Argument, slots: Slots, computed: Computed) -> list[int]:
        slot, value = slots.address(argument) if isinstance(argument, View) else (None, self._value(argument))
        if not isinstance(value, int):
            slot, value = computed.setdefault((slot, value), slots.holding(slot, value)), 0
        signed = ~value << 1 | 1 if value < 0 else value << 1
        if slot is None:
            return [*_number(signed << 1)]
        if slot in (WEIGHTS_SLOT, WORKSPACE_SLOT) and value >= 0 and value % _ALIGNMENT == 0:
            return [*_number(value // _ALIGNMENT << 3 | slot << 2 | 1)]
        return [*_number(signed << 2 | 3), *_number(slot)]

    def _value(self, argument: Size | float | Activation | None) -> Size:
        if isinstance(argument, Activation):
            return self.activations.setdefault(argument, len(self.activations) + 1)
        if isinstance(argument, float):
            with np.errstate(over="ignore"):
                return int(np.float32(argument).view(np.int32))
        return 0 if argument is None else simplified(argument)
