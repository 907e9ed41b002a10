"""CRC-32, as zlib and zip have it, which notices a file that was damaged after it was written."""

import zlib
from pathlib import Path

_BLOCK_BYTES = 1 << 18


def file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum
