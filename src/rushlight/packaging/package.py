"""Built folders to one package."""

import json
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from rushlight.driver.publish import writing_to
from rushlight.errors import Error, Note
from rushlight.loader.folder import reading
from rushlight.packaging.aar import write_aar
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
_LIST = ".rushlight-package"  # in a package that is a folder: the files that a later one may replace


def package(folders: Sequence[Path], kind: str, out: Path, version: str, identifier: str | None) -> Path:
    """An earlier package stays until the new one is complete."""
    if kind not in WRITERS:
        raise Error(f"there is no kind of package {kind!r}: choose from {', '.join(WRITERS)}")
    if not re.fullmatch(r"(0|[1-9][0-9]{0,8})(\.(0|[1-9][0-9]{0,8})){2}", version):
        raise Error(f"a package's version is three numbers, as in 1.0.0, and not {version!r}")
    if identifier is not None and kind not in ("aar", "npm"):
        warnings.warn(Note("--id is ignored, as only aar and npm packages have one"), stacklevel=1)
    if out.exists() and not out.is_dir():
        raise Error(f"{out} is a file, and the output must be a folder")
    with ExitStack() as cleanup:
        with ExitStack() as unchanged:
            distinct = {folder.resolve(): folder for folder in folders}.values()
            builds = [Build(folder, unchanged.enter_context(reading(folder))) for folder in distinct]
            check_builds(builds)
            _note_narrow_builds(builds)
            with writing_to(out):
                out.mkdir(parents=True, exist_ok=True)
                stage = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix=".rushlight-", dir=out)))
                written = WRITERS[kind](Contents(builds, version, identifier), stage)
        with writing_to(out):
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
        files = sorted(each.relative_to(new).as_posix() for each in new.rglob("*") if each.is_file())
        (new / _LIST).write_text(json.dumps(files, indent=1), encoding="utf-8")
        if old.is_dir():
            return _update(old, new, files)
    if old.is_dir() or (new.is_dir() and old.exists()):
        raise _in_the_way(old)
    return new.replace(old)


def _update(old: Path, new: Path, files: Sequence[str]) -> Path:
    """The folder may be the user's repository, so only the files of the last package are replaced or removed."""
    listed = json.loads((old / _LIST).read_bytes()) if (old / _LIST).exists() else []
    earlier = {each for each in old.rglob("*") if each.relative_to(old).as_posix() in listed}
    for file in files:
        if (old / file).exists() and old / file not in earlier:
            raise _in_the_way(old / file)
    for file in (_LIST, *files):
        (old / file).parent.mkdir(parents=True, exist_ok=True)
        (new / file).replace(old / file)
    for stale in earlier - {old / file for file in files}:
        stale.unlink()
        with suppress(OSError):
            os.removedirs(stale.parent)
    return old


def _in_the_way(path: Path) -> Error:
    return Error(f"{path} is in the way, and rushlight did not write it: choose another folder, or move it away")
