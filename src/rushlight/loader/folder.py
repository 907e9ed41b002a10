"""Reads a built folder.

While a build replaces files, the old ones wait in PREVIOUS. If it dies then, readers take the old files from there.
Readers take no lock, so they need no right to write, and neither they nor their forked children can hold up a build.
They check afterwards that no file was replaced meanwhile.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from rushlight.errors import Error, first_line
from rushlight.loader.manifest import MISREADINGS, Manifest, check_interface, parse_manifest

MANIFEST = "manifest.json"
PREVIOUS = ".rushlight-previous"
_ADVICE = "give the folder that `rushlight build -o` wrote"

T = TypeVar("T")


class RebuiltError(Error):
    pass


def file_in(folder: Path, name: str) -> Path:
    previous = folder / PREVIOUS / name
    return previous if previous.exists() else folder / name


def require_file(path: Path) -> None:
    if not path.is_file():
        raise Error(f"{path} is missing: build the model again")


def read_manifest(folder: Path) -> Manifest:
    path = file_in(folder, MANIFEST)
    if not path.is_file():
        raise Error(f"{folder} has no {MANIFEST}: {_ADVICE}")
    return parse_manifest(path)


def _generation(folder: Path) -> list[object]:
    """It changes whenever a build moves a file: first in PREVIOUS, and at last in the manifest.

    A build may go on while this looks, so the manifest is looked at both first and last. One that is on the move can be
    missed each time, and then the folder's own times tell two builds apart.
    """
    first, moved = _identity(folder / MANIFEST), list[str]()
    with suppress(OSError):
        moved = sorted(os.listdir(folder / PREVIOUS))  # noqa: PTH208
    manifests = [first, _identity(folder / PREVIOUS / MANIFEST), _identity(folder / MANIFEST)]
    return [moved, *manifests, any(manifests) or _identity(folder)]


def _identity(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except OSError as error:
        raise Error(f"cannot read {error.filename or folder}: {error.strerror}") from error
    except MISREADINGS as error:
        raise Error(f"{folder / MANIFEST} seems damaged ({first_line(error)}): build the model again") from error


@contextmanager
def reading(folder: Path) -> Iterator[Manifest]:
    """Gives the folder's manifest. What was read under it counts only if this ends with no RebuiltError."""
    before = _generation(folder)
    rebuilt = f"{folder} was built again while it was being read: try once more"
    try:
        with _explaining(folder):
            if not folder.is_dir():
                raise Error(f"{folder} is not a folder: {_ADVICE}")
            check_interface(manifest := read_manifest(folder), folder / MANIFEST)
            yield manifest
    except Error:
        if _generation(folder) == before:
            raise
        raise RebuiltError(rebuilt) from None
    if _generation(folder) != before:
        raise RebuiltError(rebuilt)


def read_one_build(folder: Path, read: Callable[[Manifest], T]) -> T:
    """Calls `read` until no build gets in its way."""
    while True:
        with suppress(RebuiltError), reading(folder) as manifest:
            return read(manifest)
