"""The instructions that an Arm library executes under QEMU: in total, and step by step."""

import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

from rushlight.errors import CannotRunError
from rushlight.loader.emulated import EmulatedContext, EmulatedPackedContext
from rushlight.loader.folder import file_in, require_file
from rushlight.loader.guests import Qemu
from rushlight.loader.library import Library
from rushlight.loader.manifest import Manifest
from rushlight.loader.model import Entry
from rushlight.report.profile import copy_source, made_up_inputs
from rushlight.toolchain.compiler import compile_instrument, compile_object
from rushlight.toolchain.emulators import Emulator, emulator_for, obstacle_to_running
from rushlight.toolchain.targets import Target, described_target, find_target

_MARK_TABLE = "rl_mark_table"


def count_call(folder: Path, manifest: Manifest, name: str | None = None, model: Path | None = None) -> int:
    """Of the library as it ships, on made-up inputs."""
    archive = file_in(folder, f"lib{manifest['name']}.a")
    require_file(archive)
    with _counted(folder, manifest, archive, name, model) as (entry, guest):
        (_, before), (_, after) = _marks_of_call(entry, guest)
    return after - before


def count_steps(folder: Path, manifest: Manifest, name: str | None = None) -> list[tuple[Mapping[str, object], int]]:
    """The shipped library has no marks between its steps, so its source is compiled again with them."""
    with tempfile.TemporaryDirectory(prefix="rushlight-") as temporary:
        scratch = copy_source(folder, manifest, Path(temporary), "marks.c")
        compile_object(scratch, "marks.c", "marks.o", described_target(manifest["target"]))
        with _counted(folder, manifest, scratch / "marks.o", name, None, [_MARK_TABLE]) as (entry, guest):
            guest.call(_MARK_TABLE, 0)
            table, _ = _marks(guest)[-2]
            counts = Counter[int]()
            for (address, before), (_, after) in pairwise(_marks_of_call(entry, guest)):
                counts[address - table] += after - before
    return [(step, counts[step["place"]]) for step in entry.description["steps"]]


def _marks(guest: Qemu) -> list[tuple[int, int]]:
    return [
        (int(address), int(count)) for address, count in re.findall(r"^mark (\d+) (\d+)$", guest.log(), re.MULTILINE)
    ]


def _marks_of_call(entry: Entry, guest: Qemu) -> list[tuple[int, int]]:
    earlier = len(_marks(guest))
    entry.run(made_up_inputs(entry.description))
    return _marks(guest)[earlier:]


@contextmanager
def _counted(
    folder: Path, manifest: Manifest, code: Path, name: str | None, model: Path | None, more: Sequence[str] = ()
) -> Iterator[tuple[Entry, Qemu]]:
    """An entry in an emulator that counts. `more` names further functions of one argument."""
    target = described_target(manifest["target"])
    with tempfile.TemporaryDirectory(prefix="rushlight-") as scratch:
        emulator = _with_counter(target, Path(scratch))

        def start(functions: Mapping[str, int]) -> Qemu:
            return Qemu(code, {**functions, **dict.fromkeys(more, 1)}, target, emulator)

        context = (
            EmulatedPackedContext(folder, manifest, model, target, start)
            if model
            else EmulatedContext(folder, manifest, target, start)
        )
        assert isinstance(context.guest, Qemu)
        yield Library(folder, manifest, context=context).entry(name), context.guest


def _with_counter(target: Target, folder: Path) -> Emulator:
    emulator = emulator_for(target)
    if not emulator or not emulator.is_installed():
        raise CannotRunError(obstacle_to_running(target) or f"counting needs qemu-{target.machine.family}")
    version = subprocess.run([emulator.name, "--version"], capture_output=True, text=True, check=True).stdout
    major = int(re.findall(r"version (\d+)", version)[0])
    source = files(__package__).joinpath("counter.c").read_text(encoding="utf-8")
    (folder / "counter.c").write_text(f"#define PLUGIN_VERSION {1 if major < 9 else 2}\n{source}", encoding="utf-8")
    plugin = str(compile_instrument(folder, "counter", find_target("portable"))).replace(",", ",,")
    return replace(emulator, arguments=("-plugin", f"file={plugin}", *emulator.arguments))
