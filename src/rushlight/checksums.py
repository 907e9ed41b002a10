"""CRC-32, as zlib and zip have it, which notices a file that was damaged after it was written."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import OutOfMemoryError

_ALIGNMENT = 64
_BLOCK_BYTES = 1 << 18  # It is still in the cache when it is summed.


def file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum


def aligned_bytes(count: int) -> NDArray[np.uint8]:
    """Starting at a cache line, where kernels read fastest."""
    room = np.empty(count + _ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % _ALIGNMENT :][:count]


def read_with_checksum(path: Path) -> tuple[NDArray[np.uint8], int]:
    """A copy of the file that is aligned for the kernels, and the checksum of that very copy."""
    with path.open("rb") as file:
        try:
            contents, checksum, filled = aligned_bytes(size := path.stat().st_size), 0, 0
        except MemoryError:
            raise OutOfMemoryError(f"there is no memory for a copy of {path}: load it with mapped=True") from None
        view: Any = contents.data
        while filled < size and (count := file.readinto(view[filled : filled + _BLOCK_BYTES])):
            checksum, filled = zlib.crc32(view[filled : filled + count], checksum), filled + count
    return contents[:filled], checksum
