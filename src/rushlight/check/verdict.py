"""Checks a staged library or model file at each of its instruction sets that this machine can run or emulate."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import filterfalse
from pathlib import Path

import psutil

from rushlight import progress
from rushlight.capture.eager import EagerModel
from rushlight.capture.shims.quantized_operators import has_packed_weights
from rushlight.check.divergence import explain_divergence
from rushlight.check.quantized import Interpreted, check_quantized
from rushlight.check.self_check import self_check
from rushlight.check.ties import SATURATION
from rushlight.check.trials import Entries, MismatchError, Rebuild, Runner, TaskCheck, Trial
from rushlight.emit.interface import Interface
from rushlight.errors import CannotRunError, Error
from rushlight.ir.program import Programs
from rushlight.loader.library import Library
from rushlight.toolchain.emulators import obstacle_to_running, runner_of
from rushlight.toolchain.targets import Target


@dataclass
class Verdict:
    """What cannot run has no library and no error, for the reason in `obstacle`."""

    library: Library | None = None
    error: float | None = None
    obstacle: str | None = None
    ran: dict[str, str] = field(default_factory=dict)  # from each variant to what ran it
    stand_in_error: float | None = None  # of the same model, built for this machine
    task: str | None = None  # how the whole task agrees with transformers


@dataclass(frozen=True)
class Model:
    """Each entry as it was traced, as it was optimized in float, and as it is compiled."""

    traced: Programs
    optimized: Programs
    interfaces: Mapping[str, Interface]
    final: Programs
    is_quantized: bool
    task: TaskCheck | None = None

    @property
    def trials(self) -> Sequence[Trial]:
        return self.task.trials if self.task else ()

    @property
    def entries(self) -> Entries:
        return [(self.interfaces[entry], program) for entry, program in self.final.items()]


def check_variants(
    model: Model,
    target: Target,
    memory_bytes: int,
    opened: Callable[[Target], Library],
    again: Callable[[Target, Entries, Path], Runner],
) -> Verdict:
    """`opened` gives the library at one variant, and `again` makes another like it in an empty folder."""
    if obstacle := obstacle_to_running(target):
        return Verdict(obstacle=obstacle)
    _check_memory_here(memory_bytes, model.interfaces.values())
    verdict = Verdict()
    try:
        if model.is_quantized:  # It is held to its own graph, and the float graph that this came from to PyTorch.
            _explained_error(Interpreted(model.traced, model.optimized), model, partial(again, target))
        for variant in filterfalse(obstacle_to_running, map(target.at_variant, target.machine.variants)):
            # Each library has a copy of the weights, so one is opened only when it is needed and the last has gone.
            verdict.library, library, rebuild = None, cache(partial(opened, variant)), partial(again, variant)
            if model.is_quantized:
                error = check_quantized(model.traced, library, model.entries, rebuild, model.trials)
            else:
                error = _explained_error(library(), model, rebuild)
            verdict.library = library()
            verdict.error, verdict.ran[variant.machine.isa.name] = max(error, verdict.error or 0), runner_of(variant)
        if model.task and verdict.library:
            progress.begin("Checking the task against transformers")
            verdict.task = model.task.whole(verdict.library, model.is_quantized)
            verdict.library.reset()
    except CannotRunError as refusal:
        return Verdict(obstacle=refusal.reason)
    return verdict


def _explained_error(library: Runner, model: Model, again: Rebuild) -> float:
    try:
        error = self_check(model.traced, library, model.optimized if model.is_quantized else None, model.trials)
    except MismatchError as mismatch:
        trial, entry = mismatch.trial, mismatch.trial.entry
        where = explain_divergence(model.traced, model.optimized[entry], model.interfaces[entry], again, trial)
        eager = model.traced[entry].eager
        advice = SATURATION if isinstance(eager, EagerModel) and has_packed_weights(eager.model) else trial.advice
        raise Error(f"{mismatch}\n{where.removesuffix('.')}. {advice}".strip()) from None
    library.reset()
    return error


def _check_memory_here(memory_bytes: int, interfaces: Iterable[Interface]) -> None:
    """The check runs at the bounds, and PyTorch needs as much memory again."""
    needed = memory_bytes + max(each.most_bytes() for each in interfaces)
    if needed > psutil.virtual_memory().total // 3:
        raise Error(
            f"the inputs, outputs and workspace take up to {needed / 1e9:,.1f} GB, and more than a third of this "
            "machine's memory cannot be checked: lower the bounds of the dynamic sizes"
        )
