"""Runs many small cases as one model, with every buffer of its Plan in an allocation of exactly its own size."""

import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from checks import require

import rushlight
from rushlight import accuracy
from rushlight.c_source import WEIGHTS_ALIGNMENT
from rushlight.emit.interface import Interface
from rushlight.emit.library import emit_library
from rushlight.loader.guests import start_guest
from rushlight.lower.order import Compilation, lower
from rushlight.machine.instruction_sets import INSTRUCTION_SETS
from rushlight.passes.order import OPTIMIZE, run_passes
from rushlight.plan.steps import Plan, Require
from rushlight.plan.views import View
from rushlight.toolchain.compiler import compile_library, compile_object
from rushlight.toolchain.emulators import obstacle_to_running
from rushlight.toolchain.targets import TARGETS, Target

# Beside this machine's own instruction sets. Android's kernels are Linux's.
_OTHERS = {
    "x86_64": ["neon", "dotprod", "i8mm", "linux-x86_64-sse2"],
    "aarch64": ["linux-x86_64-sse2", "linux-x86_64-avx2"],
}
EMULATED_TARGETS = [*_OTHERS[platform.machine()], "linux-riscv64", "linux-armv7", "wasm32", "relaxed"]
EMULATED_TARGETS += ["cortex-m0plus", "cortex-m4", "cortex-m55"]
# The float kernels of neon and cortex-m4. Soft floats have a test of their own.
SAME_FLOATS_AS_ANOTHER = ["dotprod", "i8mm", "cortex-m0plus"]

_DRIVER = Path(__file__).with_name("sanitized_driver.c")
_SANITIZE = ["-O0", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
_UNWRITTEN = b"\xff"  # A float made of these is NaN, which spreads to whatever reads it.
_GUARD_BYTES = 64
_RUN_STEP = """#include "model.c"
int run_step(size_t place, const uintptr_t *slots) {
    static const model_context one_thread;
    return (void)one_thread, rl_run(rl_steps + place, slots, RL_THREADS(&one_thread));
}
"""

# From every buffer, and how far each is to lie past a multiple of 8 bytes, to a status and every buffer.
Program = Callable[[list[bytes], list[int]], tuple[int, list[np.ndarray]]]


@dataclass(frozen=True)
class Case:
    """`function` returns one tensor. Whatever it closes over is a weight."""

    description: str
    function: Callable[..., torch.Tensor]
    inputs: Sequence[torch.Tensor]


def _through_pipes(command: list[str | Path], before: list[bytes], slacks: list[int]) -> tuple[int, list[np.ndarray]]:
    sizes = np.array([len(before), *map(len, before)], np.int64)
    request = b"".join([sizes.tobytes(), np.array(slacks, np.int64).tobytes(), *before])
    done = subprocess.run(command, input=request, capture_output=True, timeout=120)
    assert done.returncode == 0, f"signal {done.returncode}: {done.stderr.decode()}"
    status, *pieces = np.split(np.frombuffer(done.stdout, np.uint8), np.cumsum([1, *sizes[1:-1]]))
    return int(status[0]), pieces


def _between_guards(
    machine, steps: dict[int, list[int]], before: list[bytes], slacks: list[int]
) -> tuple[int, list[np.ndarray]]:
    """Where no page can be forbidden, NaNs lie around each buffer. Reading one shows, and none may change.

    A microcontroller cannot hold all buffers, so it gets one step's at a time. `steps` has their numbers, by place.
    """
    buffers = [np.frombuffer(bytearray(each), np.uint8) for each in before]
    slots = np.zeros(2 + len(buffers), machine.word)
    rooms = [len(each) + -len(each) % 8 + _GUARD_BYTES for each in buffers]
    table = machine.reserve(slots.nbytes)
    arena = machine.reserve(_GUARD_BYTES + max(sum(rooms[each] for each in used) for used in steps.values()))
    for place, used in steps.items():
        *starts, end = np.cumsum([_GUARD_BYTES, *(rooms[each] for each in used)])
        starts = [start + slacks[each] for each, start in zip(used, starts, strict=True)]
        memory = np.full(end, _UNWRITTEN[0], np.uint8)
        held = [memory[start : start + len(buffers[each])] for each, start in zip(used, starts, strict=True)]
        for each, start, view in zip(used, starts, held, strict=True):
            view[:], slots[2 + each] = buffers[each], arena + start
        machine.write(arena, memory), machine.write(table, slots)
        if status := machine.call("run_step", place, table):
            return status, buffers
        machine.read(arena, memory)
        for each, view in zip(used, held, strict=True):
            buffers[each][:], view[:] = view, _UNWRITTEN[0]
        assert (memory == _UNWRITTEN[0]).all(), "a guard was written"
    return 0, buffers


def machine_of(target: str):
    if target in TARGETS:
        return TARGETS[target].machine
    architecture = INSTRUCTION_SETS[target].architecture or platform.machine()
    return next(each.machine for each in TARGETS.values() if each.architecture == architecture).with_variants([target])


class Suite:
    def __init__(self, cases: Sequence[Case], machine=None) -> None:
        def model(inputs):
            return [case.function(*own) for case, own in zip(cases, inputs, strict=True)]

        self.cases = cases
        program = rushlight.trace(model, ([list(case.inputs) for case in cases],))
        self.take_plan(Compilation({"forward": run_passes(program, OPTIMIZE)}, machine or machine_of("portable")))

    def take_plan(self, unit: Compilation) -> None:
        self.plan = lower(unit).plans["forward"]
        callers = [view.buffer for view in (*self.plan.inputs, *self.plan.outputs)]
        self.buffers = list(dict.fromkeys([*callers, *(each for step in self.plan.steps for each in step.buffers())]))

    def emit(self, target: str, folder: Path) -> Path:
        """Writes model.c, in which each buffer has a slot of its own, as an input does."""
        self._emit(self.plan.steps, machine_of(target), folder)
        return folder / "model.c"

    def _emit(self, body, machine, folder: Path) -> list[int]:
        """Returns the place of each step in the table."""
        apart = Plan(body, [View.dense(buffer, (buffer.count,)) for buffer in self.buffers], [])
        emitted = emit_library([(Interface("model", [], [], []), apart)], machine, folder)
        return [step["place"] for step in emitted.steps["forward"]]

    def sanitized(self, target: str, folder: Path) -> Program:
        """Runs the model under AddressSanitizer and UBSan."""
        self.emit(target, folder)
        subprocess.run([require("clang"), *_SANITIZE, "-I.", _DRIVER, "-o", "driver"], cwd=folder, check=True)
        return partial(_through_pipes, [folder / "driver"])

    def as_shipped(self, target: str, folder: Path) -> Program:
        """The same with the compiler and flags of a real build. A forbidden page follows each buffer."""
        if target in TARGETS:
            return self._emulated(TARGETS[target], folder)
        if target == "relaxed":
            return self._emulated(TARGETS["wasm32"].at_variant(INSTRUCTION_SETS[target]), folder)
        isa = INSTRUCTION_SETS[target]
        emulator = [require(f"qemu-{isa.architecture}")] if target in EMULATED_TARGETS else []
        self.emit(target, folder)
        shutil.copy(_DRIVER, folder)
        compile_object(folder, _DRIVER.name, "driver.o", Target(machine_of(target)))
        subprocess.run([sys.executable, "-m", "ziglang", "ld.lld", "driver.o", "-o", "driver"], cwd=folder, check=True)
        return partial(_through_pipes, [*emulator, folder / "driver"])

    def _emulated(self, target: Target, folder: Path) -> Program:
        if obstacle := obstacle_to_running(target):
            pytest.skip(obstacle)
        # Any statement between two steps ends a run of the table.
        places = self._emit(
            [each for step in self.plan.steps for each in (step, Require(1, step.span))], target.machine, folder
        )
        (folder / "steps.c").write_text(_RUN_STEP)
        compile_library(folder, "steps", target, ["run_step"])
        numbers = {buffer: number for number, buffer in enumerate(self.buffers)}
        used = [sorted({numbers[each] for each in step.buffers()}) for step in self.plan.steps]
        machine = start_guest(folder, "steps", {"run_step": 2}, target)
        return partial(_between_guards, machine, dict(zip(places, used, strict=True)))

    def run(self, program: Program, inputs: Sequence[torch.Tensor]) -> tuple[int, list[np.ndarray]]:
        """The status and the outputs."""
        given = {view.buffer: each.numpy().tobytes() for view, each in zip(self.plan.inputs, inputs, strict=True)}
        given |= {buffer: buffer.data.tobytes() for buffer in self.buffers if buffer.data is not None}
        before = [given.get(buffer, _UNWRITTEN * buffer.count * buffer.dtype.itemsize) for buffer in self.buffers]
        # Any operand could be a weight. Half an element of slack hides no access beyond a buffer.
        slacks = [WEIGHTS_ALIGNMENT * (buffer in given and buffer.dtype.itemsize == 8) for buffer in self.buffers]
        status, pieces = program(before, slacks)
        after = dict(zip(self.buffers, pieces, strict=True))
        assert all(after[buffer].tobytes() == data for buffer, data in given.items()), "an input or weight changed"
        outputs = self.plan.outputs
        return status, [after[y.buffer].view(str(y.dtype).split(".")[1]).reshape(y.shape) for y in outputs]

    def wrong_cases(self, program: Program) -> list[str]:
        status, outputs = self.run(program, [x for case in self.cases for x in case.inputs])
        assert status == 0
        errors = [accuracy.error(y, case.function(*case.inputs)) for case, y in zip(self.cases, outputs, strict=True)]
        return [
            f"{case.description} on {[tuple(x.shape) for x in case.inputs]}: error {error:.2g}"
            for case, error in zip(self.cases, errors, strict=True)
            if error > accuracy.LIMIT
        ]
