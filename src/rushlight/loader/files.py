"""Takes the files that a library needs into memory, and refuses any that is damaged."""

import mmap
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rushlight import large_files
from rushlight.errors import Error, OutOfMemoryError
from rushlight.loader.folder import file_in, require_file
from rushlight.loader.manifest import Manifest
from rushlight.loader.memory import aligned_empty
from rushlight.weights_file import check_weights

POOL_FILE = "rushlight_pool.bin"  # a shared library, under a name that no search for the model's own finds
# By the class of an ELF file. The header gives the section table's offset, the size and number of its entries, and the
# entry for the sections' names. An entry gives its section's offset and size.
_ELF_LAYOUTS = {b"\x7fELF\1": ("<32xI10x3H", "<16x2I"), b"\x7fELF\2": ("<40xQ10x3H", "<24x2Q")}
_SHORTEST_HEADER = 64


@dataclass(frozen=True, eq=False)
class Files:
    """Nothing changes them, so copies of a library share them."""

    manifest: Manifest
    path: Path  # of the code, for messages
    code: bytes
    weights: NDArray[np.uint8] | None  # or the model file. None if they are in the code.
    pool: bytes | None = None
    model: Path | None = None

    def __deepcopy__(self, memo: object) -> Self:
        return self


def read_code(path: Path, manifest: Manifest) -> bytes:
    """A file of another size may be the user's own build of NAME.c, or signed, so it need only be whole."""
    require_file(path)
    code, built = path.read_bytes(), manifest.get("checksums", {}).get(path.name)
    if not _is_whole(code):  # dlopen would crash.
        raise Error(f"{path} is cut short, is damaged or is not a library: build the model again")
    if built and built["bytes"] == len(code) and built["crc32"] != zlib.crc32(code):
        raise Error(
            f"cannot load {path}: it is damaged, or is not the library of {manifest['name']!r}, as when a folder "
            "mixes the files of several builds. Build the model again"
        )
    return code


def _is_whole(code: bytes) -> bool:
    """An ELF file's section table comes last, so any bytes that were lost or added move it.

    The loaders of macOS and Windows check their files themselves.
    """
    if len(code) < _SHORTEST_HEADER:
        return False
    if not (layout := _ELF_LAYOUTS.get(code[:5])):
        return True
    table, entry_bytes, entries, names = struct.unpack_from(layout[0], code)
    if not entries:
        return True
    if names >= entries or entry_bytes < struct.calcsize(layout[1]) or table + entry_bytes * entries > len(code):
        return False
    start, size = struct.unpack_from(layout[1], code, table + entry_bytes * names)
    return b"\0.dynsym\0" in code[start : start + size]


def read_bytes(path: Path, size: int, mapped: bool) -> NDArray[np.uint8]:
    """The start of a file: a copy, or else a view that changes when the file does."""
    with path.open("rb") as file:
        if mapped:
            return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        try:
            copy = aligned_empty([size], np.dtype(np.uint8))
        except MemoryError:
            raise OutOfMemoryError(f"there is no memory for a copy of {path}: load it with mapped=True") from None
        return copy[: large_files.read_into(copy.data, file)]


def read_weights(folder: Path, manifest: Manifest, mapped: bool = False) -> NDArray[np.uint8] | None:
    """None if they are inside the library. The earliest manifests have no checksum."""
    if manifest.get("embeds_weights"):
        return None
    require_file(path := file_in(folder, f"{manifest['name']}.weights"))
    weights = read_bytes(path, check_weights(path, bytes.fromhex(manifest["fingerprint"])), mapped)
    if not mapped and "weights_crc32" in manifest and large_files.crc32(weights.data) != manifest["weights_crc32"]:
        raise Error(f"{path} is damaged, as its checksum is not the one that was built: copy or build it again")
    return weights
