"""Opens a built folder in whichever way this machine can."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, Protocol

from numpy.typing import NDArray

from rushlight.errors import CannotRunError, Error
from rushlight.loader.emulated import EmulatedContext, EmulatedPackedContext
from rushlight.loader.folder import Manifest
from rushlight.loader.native import Context
from rushlight.loader.packed import PackedContext
from rushlight.machine.instruction_sets import INSTRUCTION_SETS
from rushlight.toolchain.emulators import obstacle_to_running
from rushlight.toolchain.targets import Target, described_target


class AnyContext(Protocol):
    description: dict[str, Any]  # the manifest, or its like in a model file

    def call(self, entry: str, sizes: list[int], arrays: list[NDArray[Any]]) -> int: ...

    def reset(self) -> None: ...

    def seed(self, seed: int) -> None:
        """Takes a signed number of 64 bits. The model must have noise."""


@dataclass
class UnrunnableContext:
    """Stands for a library that was built, and that nothing here can run."""

    description: dict[str, Any]
    obstacle: str

    def call(self, *arguments: object, **named: object) -> NoReturn:
        raise CannotRunError(self.obstacle)

    reset = seed = task_calls = call


def is_emulated(target: Target) -> bool:
    """If no emulator can help either, a library for this machine is left to say what the processor lacks."""
    return not (target.runs_here() or (target.is_this_machines() and obstacle_to_running(target)))


def check_model_given(folder: Path, manifest: Manifest, model: Path | None) -> None:
    if "runtime" in manifest and model is None:
        raise Error(f"{folder} is a shared runtime, which runs the files that `rushlight pack` makes: give a model")
    if "runtime" not in manifest and model is not None:
        raise Error(f"{folder} is one model's own library, and runs no model file: give a shared runtime")


def open_context(
    folder: Path, manifest: Manifest, code: Path | None, model: Path | None, variant: str | None
) -> AnyContext:
    check_model_given(folder, manifest, model)
    built_for = described_target(manifest["target"])
    target = built_for.at_variant(INSTRUCTION_SETS[variant]) if variant else built_for
    context: Context | PackedContext | EmulatedContext | EmulatedPackedContext
    try:
        if not is_emulated(target):
            context = PackedContext(folder, manifest, model) if model else Context(folder, manifest, code)
        elif model:
            context = EmulatedPackedContext(folder, manifest, model, target)
        else:
            context = EmulatedContext(folder, manifest, target)
    except CannotRunError as error:
        where = target.label or target.architecture
        raise CannotRunError(error.reason, f"{folder} was built for {where}, and") from error
    if variant and len(variants := built_for.machine.linked_variants) > 1:
        context.use_variant(variants.index(target.machine.isa))
    return context
