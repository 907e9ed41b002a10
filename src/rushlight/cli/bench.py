"""`rushlight bench`."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from rich.table import Column, Table
from typer import Argument, Option

from rushlight.cli.console import out
from rushlight.cli.run import EntryName, ModelFile
from rushlight.errors import Error
from rushlight.loader.contexts import is_emulated
from rushlight.loader.folder import reading
from rushlight.loader.library import Library
from rushlight.report.profile import latency, made_up_inputs, step_times
from rushlight.report.units import format_seconds
from rushlight.toolchain.targets import described_target

_SECONDS = 1.0


def bench(
    folder: Annotated[Path, Argument(help="A folder that build or runtime wrote.")],
    threads: Annotated[int, Option(help="How many threads a call may use.")] = 1,
    name: EntryName = None,
    model: ModelFile = None,
) -> None:
    """Measure a library's latency, in total and by module, or a model file's in total."""
    with reading(folder) as manifest:
        if is_emulated(target := described_target(manifest["target"])):
            raise Error(f"{folder} is for {target.name}, and an emulator's times mean nothing: measure on the device")
        entry = Library(folder, manifest, model=model, threads=threads).entry(name)
        inputs = made_up_inputs(entry.description)
        if model is None:
            by_step = step_times(folder, manifest, entry.name, inputs, _SECONDS, threads)
            out.print(_by_module(entry.description["steps"], by_step), "", soft_wrap=False)
    total = latency(entry, inputs, _SECONDS)
    on = "one thread" if threads == 1 else f"{threads} threads"
    out.print(f"Latency: {format_seconds(total)} in total (median, {on}, called from Python)")


def _by_module(steps: list[dict[str, Any]], seconds: list[float]) -> Table:
    """A fused step is charged to its convolution or linear layer, or else to its last operator."""
    times: dict[str, float] = defaultdict(float)
    operators: dict[str, dict[str, None]] = defaultdict(dict)
    for step, time in zip(steps, seconds, strict=True):
        times[step["module"]] += time
        operators[step["module"]][(step["origin"] or [step["operator"]])[0].removeprefix("aten.").split(".")[0]] = None
    figures = (Column(title, justify="right", no_wrap=True) for title in ("Time", "Share"))
    table = Table(*figures, Column("Module", overflow="fold"), Column("Operators", overflow="fold"), box=None)
    for module, time in times.items():
        share = time / (sum(seconds) or 1)
        table.add_row(format_seconds(time), f"{share:.1%}", module or "(top)", ", ".join(operators[module]))
    return table
