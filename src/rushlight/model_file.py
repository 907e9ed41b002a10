"""A model file's header. runtime/c/format.h has the rest of the layout, and the runtime checks all of it."""

import json
import struct
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from rushlight import c_source
from rushlight.errors import Error

_FORMAT = c_source.constants("runtime/c/format.h")
MAGIC, VERSION = _FORMAT["RL_MAGIC"].to_bytes(8, "little"), _FORMAT["RL_VERSION"]
WORDS = [each.name for each in c_source.fields("runtime/c/format.h", "rl_header")]
_HEADER = struct.Struct(f"<8s{len(WORDS) - 1}q")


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


def read_description(contents: NDArray[Any], header: Header) -> Any:
    start = 8 * (header.description + 1)
    length = int.from_bytes(contents[start - 8 : start].tobytes(), "little")
    return json.loads(contents[start : start + length - 1].tobytes())
