"""A built folder on disk: reading one, and replacing its files all or not at all.

While files are replaced, the old ones wait in a folder beside them. If the process dies then, readers take the old
files from there, and the next build puts them back first.
"""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rushlight.errors import Error

MANIFEST = "manifest.json"
FORMAT, VERSION = "rushlight library", 1
_PREVIOUS = ".rushlight-previous"
_STAGING = ".rushlight-staging-"

Manifest = dict[str, Any]


def file_in(folder: Path, name: str) -> Path:
    previous = folder / _PREVIOUS / name
    return previous if previous.exists() else folder / name


def read_manifest(folder: Path) -> Manifest:
    path = file_in(folder, MANIFEST)
    if not path.is_file():
        problem = f"has no {MANIFEST}" if folder.is_dir() else "is not a folder"
        raise Error(f"{folder} {problem}: give the folder that `rushlight build -o` wrote")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise Error(f"{path} is damaged: {error}") from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise Error(f"{path} was not written by rushlight")
    if manifest.get("version") != VERSION:
        raise Error(f"{path} has format version {manifest.get('version')}: upgrade rushlight, which reads {VERSION}")
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **manifest}, indent=1)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def file_names(name: str) -> list[str]:
    """The manifest comes first, so that no file of ours is ever there without it."""
    return [MANIFEST, f"{name}.h", f"{name}.c", f"{name}.weights", f"lib{name}.a", f"lib{name}.so", "example.c"]


def own_files(folder: Path, name: str) -> list[str]:
    """The files that builds have written here or that this one will. Refuses to overwrite any other."""
    try:
        own = read_manifest(folder)["files"]
    except Error:
        own = []
    foreign = [file for file in file_names(name) if file not in own and os.path.lexists(folder / file)]
    if foreign:
        raise Error(
            f"{folder} holds {', '.join(foreign)}, which rushlight did not write or cannot read, and will not "
            "overwrite: choose another folder, or move the files away"
        )
    return list(dict.fromkeys([*file_names(name), *own]))


@contextmanager
def locked(folder: Path, mode: int = fcntl.LOCK_SH) -> Iterator[None]:
    """Locks the folder itself, so that a reader needs no right to write and no lock file is left behind."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty folder on the same file system. A folder that was made for a failed build is removed again."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as stage:
            yield Path(stage)
    finally:
        for each in missing:
            with suppress(OSError):
                each.rmdir()


def publish(stage: Path, folder: Path, manifest: Manifest) -> None:
    names, previous = file_names(manifest["name"]), folder / _PREVIOUS
    with locked(folder, fcntl.LOCK_EX):
        _restore(folder)
        write_manifest(stage, {**manifest, "files": own_files(folder, manifest["name"])})
        try:
            previous.mkdir()
            for name in names:
                if (folder / name).exists():
                    (folder / name).rename(previous / name)
                (stage / name).rename(folder / name)
            previous.rename(stage / _PREVIOUS)  # The one step that makes the new files count.
        finally:
            _restore(folder)


def _restore(folder: Path) -> None:
    previous = folder / _PREVIOUS
    if previous.exists():
        for file in previous.iterdir():
            file.replace(folder / file.name)
        previous.rmdir()
