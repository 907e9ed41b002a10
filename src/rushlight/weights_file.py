"""The weights file: a header, then arrays at offsets that the library knows. docs/formats.md has the layout."""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from rushlight.errors import Error

MAGIC = b"RUSHLWTS"
VERSION = 1
HEADER_BYTES = 64
EMBEDDED = "rl_weights"  # the array that holds the file, in a library that embeds it
_HEADER = struct.Struct("<8sI4xQ16s")


def header(size: int, fingerprint: bytes) -> bytes:
    return _HEADER.pack(MAGIC, VERSION, size, fingerprint)


def write_weights(path: Path, arrays: Mapping[int, NDArray[Any]], size: int, fingerprint: bytes) -> None:
    with path.open("wb") as file:
        file.write(header(size, fingerprint))
        for offset, array in arrays.items():
            file.seek(offset)
            file.write(array.data)
        file.truncate(size)


def check_weights(path: Path, fingerprint: bytes) -> int:
    """Returns their size. The library checks the header too, but cannot say what is wrong with it."""
    with path.open("rb") as file:
        start = file.read(_HEADER.size)
    if len(start) < _HEADER.size and start[: len(MAGIC)] == MAGIC[: len(start)]:
        raise Error(f"{path} is cut short: it ends inside its header")
    if not start.startswith(MAGIC):
        raise Error(f"{path} is not a rushlight weights file")
    _, version, size, found = _HEADER.unpack(start)
    if version != VERSION:
        raise Error(f"{path} has weights format version {version}, and this library reads version {VERSION}")
    if found != fingerprint:
        raise Error(f"{path} holds the weights of another model or build: its fingerprint is not this library's")
    if (actual := path.stat().st_size) < size:
        raise Error(f"{path} is cut short: it has {actual:,} of its {size:,} bytes")
    return int(size)
