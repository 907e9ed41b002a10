"""`rushlight bench`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rushlight.cli.console import out
from rushlight.cli.run import EntryName, ModelFile
from rushlight.cli.signals import interruptibly
from rushlight.errors import Error
from rushlight.loader.contexts import check_model_given, is_emulated
from rushlight.loader.folder import reading
from rushlight.loader.library import Library
from rushlight.loader.manifest import Manifest
from rushlight.report.counts import count_call, count_steps
from rushlight.report.hot_spots import by_module, by_operator, counts_by_module
from rushlight.report.peak import Peak
from rushlight.report.profile import latency, made_up_inputs, step_times
from rushlight.report.units import format_seconds
from rushlight.toolchain.emulators import emulator_for, runner_of
from rushlight.toolchain.targets import described_target

_SECONDS = 1.0
_SLOWEST = 15


def bench(
    folder: Annotated[Path, Argument(help="A folder that build or runtime wrote.")],
    threads: Annotated[int, Option(help="How many threads a call may use.")] = 1,
    name: EntryName = None,
    model: ModelFile = None,
    lists_all: Annotated[bool, Option("--all", help="List every module, not only the slowest.")] = False,
) -> None:
    """Measure a library's latency, in total, by module and by operator, or a model file's in total.

    For an Arm library that needs an emulator, count its instructions.
    """
    with reading(folder) as manifest:
        if is_emulated(target := described_target(manifest["target"])):
            return _count(folder, manifest, name, model, threads, None if lists_all else _SLOWEST)
        entry = Library(folder, manifest, model=model, threads=threads).entry(name)
        inputs = made_up_inputs(entry.description)
        if model is None:
            steps = interruptibly(step_times, folder, manifest, entry.name, inputs, _SECONDS, threads)
            peak = Peak(target)
            out.print(by_module(steps, peak, threads, None if lists_all else _SLOWEST), "", soft_wrap=False)
            out.print(by_operator(steps, peak, threads), "", soft_wrap=False)
            cached, far = (peak.bandwidth(size) / 1e9 for size in (1 << 17, 1 << 27))
            out.print(f"Peak of a core: {peak.flops / 1e9:.0f} GFLOP/s, {cached:.0f} GB/s in cache, {far:.0f} beyond")
    total = interruptibly(latency, entry, inputs, _SECONDS)
    on = "one thread" if threads == 1 else f"{threads} threads"
    out.print(f"Latency: {format_seconds(total)} in total (median, {on}, called from Python)")
    return None


def _count(
    folder: Path, manifest: Manifest, name: str | None, model: Path | None, threads: int, most: int | None
) -> None:
    target = described_target(manifest["target"])
    if not (target.machine.is_arm and emulator_for(target)):
        raise Error(f"{folder} is for {target.name}, and an emulator's times mean nothing: measure on the device")
    if threads != 1:
        raise Error("an emulator counts the instructions of one thread: leave out --threads")
    check_model_given(folder, manifest, model)
    total = count_call(folder, manifest, name, model)
    if model is None:
        out.print(counts_by_module(count_steps(folder, manifest, name), most), "", soft_wrap=False)
    variant = f", with {target.machine.isa.name}" * (len(target.machine.variants) > 1)
    out.print(f"Instructions: {total:,} in total (one call{variant}, {runner_of(target)})")
    out.print(
        "These are counts, not time: an instruction may take several cycles, or share one. Time it on the device."
    )
