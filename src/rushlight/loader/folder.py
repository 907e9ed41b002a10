"""Reads a built folder.

While a build replaces files, the old ones wait in PREVIOUS. If it dies then, readers take the old files from there.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rushlight.errors import Error

MANIFEST = "manifest.json"
FORMAT, VERSION = "rushlight library", 1
PREVIOUS = ".rushlight-previous"
RUNTIME = "rushlight"  # the name of every shared runtime
_FIELDS = ("name", "target", "entries", "files")
_ADVICE = "give the folder that `rushlight build -o` wrote"

Manifest = dict[str, Any]


def file_in(folder: Path, name: str) -> Path:
    previous = folder / PREVIOUS / name
    return previous if previous.exists() else folder / name


def require_file(path: Path) -> None:
    if not path.is_file():
        raise Error(f"{path} is missing: build the model again")


@contextmanager
def locked(folder: Path, mode: int) -> Iterator[None]:
    """Locks the folder itself, so that a reader needs no right to write and no lock file is left behind."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def reading(folder: Path) -> Iterator[Manifest]:
    """Gives the folder's manifest, and keeps builds from replacing its files meanwhile."""
    try:
        if not folder.is_dir():
            raise Error(f"{folder} is not a folder: {_ADVICE}")
        with locked(folder, fcntl.LOCK_SH):
            yield read_manifest(folder)
    except OSError as error:
        raise Error(f"cannot read {error.filename or folder}: {error.strerror}") from error


def read_manifest(folder: Path) -> Manifest:
    path = file_in(folder, MANIFEST)
    if not path.is_file():
        raise Error(f"{folder} has no {MANIFEST}: {_ADVICE}")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise Error(f"{path} is damaged: {error}") from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise Error(f"{path} was not written by rushlight")
    if manifest.get("version") != VERSION:
        raise Error(f"{path} has format version {manifest.get('version')}: upgrade rushlight, which reads {VERSION}")
    own = ("runtime",) if manifest.get("name") == RUNTIME else ("fingerprint", "memory_bytes")
    if missing := [field for field in (*_FIELDS, *own) if field not in manifest]:
        raise Error(f"{path} is damaged: it lacks {', '.join(missing)}")
    return manifest
