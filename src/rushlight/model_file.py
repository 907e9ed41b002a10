"""A model file's header. runtime/c/format.h has the rest of the layout, and the runtime checks all of it."""

import json
import struct
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rushlight import c_source, large_files
from rushlight.errors import Error

_FORMAT = c_source.constants("runtime/c/format.h")
MAGIC, VERSION = _FORMAT["RL_MAGIC"].to_bytes(8, "little"), _FORMAT["RL_VERSION"]
WORDS = [each.name for each in c_source.fields("runtime/c/format.h", "rl_header")]
_HEADER = struct.Struct(f"<8s{len(WORDS) - 1}q")
# After the header: a tag, and the CRC-32 of all but these two. The earliest files have weights here.
SEAL_TAG, _SEAL = b"RUSHLCRC", struct.Struct("<8sI")
SEAL_AT, SEAL_END, WEIGHTS_AT = _HEADER.size, _HEADER.size + _SEAL.size, _HEADER.size + c_source.ALIGNMENT


class Header(NamedTuple):
    size: int
    workspace_bytes: int
    variables: int
    most_arguments: int
    entries: int
    description: int

    def to_bytes(self) -> bytes:
        return _HEADER.pack(MAGIC, VERSION, *self)


def read_header(path: Path) -> Header:
    """The runtime checks the header too, but cannot say what is wrong with it."""
    with path.open("rb") as file:
        start = file.read(_HEADER.size)
    if not MAGIC.startswith(start[: len(MAGIC)]):
        raise Error(f"{path} is not a model file: make one with `rushlight pack`")
    if len(start) < _HEADER.size:
        raise Error(f"{path} is cut short: it ends inside its header")
    _, version, *fields = _HEADER.unpack(start)
    if version != VERSION:
        raise Error(f"{path} has model format version {version}: upgrade rushlight, which reads version {VERSION}")
    header = Header(*fields)
    if (actual := path.stat().st_size) < header.size:
        raise Error(f"{path} is cut short: it has {actual:,} of its {header.size:,} bytes")
    return header


def header_of(contents: NDArray[Any]) -> Header:
    """Of a file that the runtime has accepted."""
    return Header(*_HEADER.unpack_from(contents.data)[2:])


def _checksum(contents: NDArray[Any]) -> int:
    return large_files.crc32(contents[SEAL_END:].data, zlib.crc32(contents[:SEAL_AT].data))


def seal(path: Path) -> None:
    checksum = _checksum(np.memmap(path, np.uint8, "r"))
    with path.open("r+b") as file:
        file.seek(SEAL_AT)
        file.write(_SEAL.pack(SEAL_TAG, checksum))


def is_intact(contents: NDArray[Any], header: Header) -> bool:
    """Half of the tag tells that a file is sealed, so damage to the tag itself does not pass for an early file."""
    found = contents[SEAL_AT:SEAL_END].tobytes()
    is_sealed = found[:4] == SEAL_TAG[:4] or found[4:8] == SEAL_TAG[4:]
    return not is_sealed or found == _SEAL.pack(SEAL_TAG, _checksum(contents[: header.size]))


def read_description(contents: NDArray[Any], header: Header) -> Any:
    start = 8 * (header.description + 1)
    length = int.from_bytes(contents[start - 8 : start].tobytes(), "little")
    return json.loads(contents[start : start + length - 1].tobytes())
