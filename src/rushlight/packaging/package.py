"""Built folders to one package."""

import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from rushlight.errors import Error, Note
from rushlight.loader.folder import reading
from rushlight.packaging.aar.writer import write_aar
from rushlight.packaging.builds import Build, Contents, check_builds
from rushlight.packaging.npm import write_npm
from rushlight.packaging.swift import write_swift
from rushlight.packaging.wheel import write_wheel

# Each writes one file or folder into an empty folder, and returns it.
WRITERS: dict[str, Callable[[Contents, Path], Path]] = {
    "wheel": write_wheel,
    "npm": write_npm,
    "aar": write_aar,
    "swift": write_swift,
}
_MARK = ".rushlight-package"  # in a package that is a folder, which a later one may then replace


def package(folders: Sequence[Path], kind: str, out: Path, version: str, identifier: str | None) -> Path:
    """The package appears whole or not at all."""
    if kind not in WRITERS:
        raise Error(f"there is no kind of package {kind!r}: choose from {', '.join(WRITERS)}")
    if not re.fullmatch(r"(0|[1-9][0-9]{0,8})(\.(0|[1-9][0-9]{0,8})){2}", version):
        raise Error(f"a package's version is three numbers, as in 1.0.0, and not {version!r}")
    if out.exists() and not out.is_dir():
        raise Error(f"{out} is a file, and the output must be a folder")
    with ExitStack() as cleanup:
        with ExitStack() as unchanged:
            distinct = {folder.resolve(): folder for folder in folders}.values()
            builds = [Build(folder, unchanged.enter_context(reading(folder))) for folder in distinct]
            check_builds(builds)
            _note_narrow_builds(builds)
            out.mkdir(parents=True, exist_ok=True)
            stage = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix=".rushlight-", dir=out)))
            written = WRITERS[kind](Contents(builds, version, identifier), stage)
        return _replace(out / written.name, written)


def _note_narrow_builds(builds: Sequence[Build]) -> None:
    """The default target suits the machine that built it, and a package is for others."""
    for build in builds:
        if (plainest := build.target.machine.variants[0]).features and not build.target.label:
            message = (
                f"{build.folder} runs only on processors with {plainest.name}. For all of them, build with the "
                "--target of its system, which `rushlight targets` lists"
            )
            warnings.warn(Note(message), stacklevel=1)


def _replace(old: Path, new: Path) -> Path:
    if new.is_dir():
        (new / _MARK).touch()
        if (old / _MARK).exists():
            shutil.rmtree(old)
    if old.is_dir() or (new.is_dir() and old.exists()):
        raise Error(f"{old} is in the way, and rushlight did not write it: choose another folder, or move it away")
    return new.replace(old)
