"""Runs many small cases as one model, with every buffer of its Plan in an allocation of exactly its own size."""

import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from checks import require

import rushlight
from rushlight import accuracy
from rushlight.emit.interface import Interface
from rushlight.emit.library import emit_library
from rushlight.ops.lower import lower
from rushlight.passes.order import OPTIMIZE, run_passes
from rushlight.plan.steps import Plan
from rushlight.plan.views import View
from rushlight.toolchain.compiler import compile_object
from rushlight.toolchain.targets import INSTRUCTION_SETS, Target

EMULATED_TARGETS = ["neon"] if platform.machine() == "x86_64" else []

_DRIVER = Path(__file__).with_name("sanitized_driver.c")
_SANITIZE = ["-O0", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
_UNWRITTEN = b"\xff"  # A float made of these is NaN, which spreads to whatever reads it.


@dataclass(frozen=True)
class Case:
    """`function` returns one tensor. Whatever it closes over is a weight."""

    description: str
    function: Callable[..., torch.Tensor]
    inputs: Sequence[torch.Tensor]


class Suite:
    def __init__(self, cases: Sequence[Case]) -> None:
        def model(inputs):
            return [case.function(*own) for case, own in zip(cases, inputs, strict=True)]

        self.cases = cases
        program = rushlight.trace(model, ([list(case.inputs) for case in cases],))
        self.plan = lower(run_passes(program, OPTIMIZE).entry)
        callers = [view.buffer for view in (*self.plan.inputs, *self.plan.outputs)]
        self.buffers = list(dict.fromkeys([*callers, *(each for step in self.plan.steps for each in step.buffers())]))

    def emit(self, target: str, folder: Path) -> Path:
        """Writes model.c, in which each buffer has a slot of its own, as an input does."""
        apart = Plan(self.plan.steps, [View.dense(buffer, (buffer.count,)) for buffer in self.buffers], [])
        emit_library([(Interface("model", [], [], []), apart)], INSTRUCTION_SETS[target], folder)
        return folder / "model.c"

    def sanitized(self, target: str, folder: Path) -> list[str]:
        """Returns the command that runs the model under AddressSanitizer and UBSan."""
        self.emit(target, folder)
        subprocess.run([require("clang"), *_SANITIZE, "-I.", _DRIVER, "-o", "driver"], cwd=folder, check=True)
        return [str(folder / "driver")]

    def as_shipped(self, target: str, folder: Path) -> list[str]:
        """The same with the compiler and flags of a real build. A forbidden page follows each buffer."""
        isa = INSTRUCTION_SETS[target]
        emulator = [require(f"qemu-{isa.architecture}")] if target in EMULATED_TARGETS else []
        self.emit(target, folder)
        shutil.copy(_DRIVER, folder)
        compile_object(folder, _DRIVER.name, "driver.o", Target(isa.architecture or platform.machine(), isa))
        subprocess.run([sys.executable, "-m", "ziglang", "ld.lld", "driver.o", "-o", "driver"], cwd=folder, check=True)
        return [*emulator, str(folder / "driver")]

    def run(self, command: list[str], inputs: Sequence[torch.Tensor]) -> tuple[int, list[np.ndarray]]:
        """The status and the outputs."""
        given = {view.buffer: each.numpy().tobytes() for view, each in zip(self.plan.inputs, inputs, strict=True)}
        given |= {buffer: buffer.data.tobytes() for buffer in self.buffers if buffer.data is not None}
        before = [given.get(buffer, _UNWRITTEN * buffer.count * buffer.dtype.itemsize) for buffer in self.buffers]
        sizes = np.array([len(before), *map(len, before)], np.int64)
        done = subprocess.run(command, input=b"".join([sizes.tobytes(), *before]), capture_output=True, timeout=120)
        assert done.returncode == 0, done.stderr.decode()

        status, *pieces = np.split(np.frombuffer(done.stdout, np.uint8), np.cumsum([1, *sizes[1:-1]]))
        after = dict(zip(self.buffers, pieces, strict=True))
        assert all(after[buffer].tobytes() == data for buffer, data in given.items()), "an input or weight changed"
        outputs = self.plan.outputs
        return int(status[0]), [after[y.buffer].view(str(y.dtype).split(".")[1]).reshape(y.shape) for y in outputs]

    def wrong_cases(self, command: list[str]) -> list[str]:
        status, outputs = self.run(command, [x for case in self.cases for x in case.inputs])
        assert status == 0
        errors = [accuracy.error(y, case.function(*case.inputs)) for case, y in zip(self.cases, outputs, strict=True)]
        return [
            f"{case.description} on {[tuple(x.shape) for x in case.inputs]}: error {error:.2g}"
            for case, error in zip(self.cases, errors, strict=True)
            if error > accuracy.LIMIT
        ]
