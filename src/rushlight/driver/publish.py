"""Replaces the files of a built folder all or not at all, and touches no others."""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rushlight.errors import Error
from rushlight.loader.folder import FORMAT, MANIFEST, PREVIOUS, RUNTIME, VERSION, Manifest, locked, read_manifest

_STAGING = ".rushlight-staging-"
_ABSENT = ".absent"  # In PREVIOUS, stands for a file that did not exist before.


def _file_names(name: str) -> list[str]:
    weights = [f"{name}.weights"] * (name != RUNTIME)
    return [MANIFEST, f"{name}.h", f"{name}.c", *weights, f"lib{name}.a", f"lib{name}.so", "example.c"]


def check_folder(folder: Path, name: str) -> None:
    """Refuses a folder in which a library of this name would overwrite someone else's file."""
    if folder.is_dir():
        with locked(folder, fcntl.LOCK_EX):
            _roll_back(folder)
            _own_files(folder, name)
    elif folder.exists():
        raise Error(f"{folder} is a file, and the output must be a folder")


def _own_files(folder: Path, name: str) -> list[str]:
    """The files that this build will write, and those that builds under other names left here."""
    try:
        written = [file for file in read_manifest(folder)["files"] if (folder / file).is_file()]
    except Error:
        written = []
    foreign = [file for file in _file_names(name) if file not in written and os.path.lexists(folder / file)]
    if foreign:
        raise Error(
            f"{folder} holds {', '.join(foreign)}, which no readable rushlight manifest lists, and a build will not "
            "overwrite: choose another folder, or move the files away"
        )
    return list(dict.fromkeys([*_file_names(name), *written]))


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty folder on the same file system. A folder that was made for a failed build is removed again."""
    with ExitStack() as cleanup:
        for each in reversed((folder, *folder.parents)):
            if not each.exists():
                cleanup.callback(_remove_if_empty, each)
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder, fcntl.LOCK_EX):
            _remove_abandoned_stages(folder)
            stage = Path(tempfile.mkdtemp(prefix=_STAGING, dir=folder))
            cleanup.callback(shutil.rmtree, stage, ignore_errors=True)
            cleanup.enter_context(locked(stage, fcntl.LOCK_EX))
        yield stage


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _remove_abandoned_stages(folder: Path) -> None:
    """A build holds the lock on its stage, and the system releases that however the build ends."""
    for stage in folder.glob(f"{_STAGING}*"):
        with suppress(OSError), locked(stage, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(stage)


def publish(stage: Path, folder: Path, manifest: Manifest) -> None:
    previous = folder / PREVIOUS
    with locked(folder, fcntl.LOCK_EX):
        _roll_back(folder)
        whole = {"format": FORMAT, "version": VERSION, **manifest, "files": _own_files(folder, manifest["name"])}
        (stage / MANIFEST).write_text(json.dumps(whole, indent=1) + "\n", encoding="utf-8")
        try:
            previous.mkdir()
            for name in _file_names(manifest["name"]):
                if (folder / name).exists():
                    (folder / name).rename(previous / name)
                else:
                    (previous / f"{name}{_ABSENT}").touch()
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
