"""Replaces the files of a built folder all or not at all, and touches no others."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from rushlight.errors import Error
from rushlight.loader.files import POOL_FILE
from rushlight.loader.folder import MANIFEST, PREVIOUS, read_manifest
from rushlight.loader.manifest import RUNTIME, Manifest, manifest_text
from rushlight.toolchain.systems import LINUX, SYSTEMS, System

_STAGING = ".rushlight-staging-"
_LOCK = ".rushlight-lock"
_ABSENT = ".absent"  # In PREVIOUS, stands for a file that did not exist before.
_CMAKE_LISTS = "CMakeLists.txt"  # Someone else's is left alone, since find_package does without it.


@contextmanager
def _locked(folder: Path, timeout: float = -1) -> Iterator[None]:
    """Against other builds. The system releases it however the build ends."""
    with FileLock(folder / _LOCK, timeout):
        try:
            yield
        finally:
            with suppress(OSError):  # On Windows it goes when it is released.
                (folder / _LOCK).unlink()


def _usual_files(name: str, system: System) -> list[str]:
    weights = [f"{name}.weights"] * (name != RUNTIME)
    return [MANIFEST, f"{name}.h", f"{name}.c", *weights, f"lib{name}.a", system.library.format(name), "example.c"]


def check_folder(folder: Path, name: str, system: System = LINUX) -> None:
    """Refuses a folder in which a library of this name would overwrite someone else's file."""
    if folder.is_dir():
        with _locked(folder):
            _roll_back(folder)
            _refuse_to_overwrite(folder, dict.fromkeys(_usual_files(name, system)), _own_files(folder))
    elif folder.exists():
        raise Error(f"{folder} is a file, and the output must be a folder")


def _own_files(folder: Path) -> list[str]:
    """Those that earlier builds left here, under any name."""
    try:
        return [file for file in read_manifest(folder)["files"] if (folder / file).is_file()]
    except Error:
        return []


def _refuse_to_overwrite(folder: Path, files: Iterable[str], own: Collection[str]) -> None:
    if foreign := [file for file in files if file not in own and os.path.lexists(folder / file)]:
        raise Error(
            f"{folder} holds {', '.join(foreign)}, which no readable rushlight manifest lists, and a build will not "
            "overwrite: choose another folder, or move the files away"
        )


def _outdated_by(name: str) -> set[str]:
    """What a build of this name may have written for another target, or with other options."""
    others = {POOL_FILE, f"{name}.lib", f"{name}-relaxed.wasm", f"{name}.mjs", f"{name}.d.mts", f"{name}-bound.h"}
    examples = {"example.html", "example.ld", "example-jni.c", "Example.java"}
    return others.union(examples, *(_usual_files(name, system) for system in SYSTEMS.values()))


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty folder on the same file system. A folder that was made for a failed build is removed again."""
    with ExitStack() as cleanup:
        for each in reversed((folder, *folder.parents)):
            if not each.exists():
                cleanup.callback(_remove_if_empty, each)
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            _remove_abandoned_stages(folder)
            stage = Path(tempfile.mkdtemp(prefix=_STAGING, dir=folder))
            cleanup.callback(shutil.rmtree, stage, ignore_errors=True)
            cleanup.enter_context(_locked(stage))
        yield stage


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _remove_abandoned_stages(folder: Path) -> None:
    """A build holds the lock on its stage."""
    for stage in folder.glob(f"{_STAGING}*"):
        with suppress(OSError):
            with _locked(stage, timeout=0):
                pass
            shutil.rmtree(stage)


def publish(stage: Path, folder: Path, manifest: Manifest) -> None:
    previous = folder / PREVIOUS
    with _locked(folder):
        _roll_back(folder)
        own, staged = _own_files(folder), sorted({MANIFEST, *(file.name for file in stage.iterdir())} - {_LOCK})
        if _CMAKE_LISTS not in own and os.path.lexists(folder / _CMAKE_LISTS):
            staged.remove(_CMAKE_LISTS)
        _refuse_to_overwrite(folder, staged, own)
        outdated = sorted(_outdated_by(manifest["name"]).intersection(own).difference(staged))
        files = [file for file in dict.fromkeys([*staged, *own]) if file not in outdated]
        (stage / MANIFEST).write_bytes(manifest_text(manifest | {"files": files}).encode())
        try:
            previous.mkdir()
            for name in (*staged, *outdated):
                if (folder / name).exists():
                    (folder / name).rename(previous / name)
                else:
                    (previous / f"{name}{_ABSENT}").touch()
                if name in staged:
                    (stage / name).rename(folder / name)
            previous.rename(stage / PREVIOUS)  # The one step that makes the new files count.
        finally:
            _roll_back(folder)


def _roll_back(folder: Path) -> None:
    """Undoes a `publish` that did not finish."""
    previous = folder / PREVIOUS
    if not previous.exists():
        return
    for file in list(previous.iterdir()):
        if file.suffix == _ABSENT:
            (folder / file.stem).unlink(missing_ok=True)
            file.unlink()
        else:
            file.replace(folder / file.name)
    previous.rmdir()


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write to {folder}: {error.strerror or error}") from error
