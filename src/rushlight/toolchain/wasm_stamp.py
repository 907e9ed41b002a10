"""A .wasm file ends with its own CRC-32, by which JavaScript tells it from another build's.

The stamp is a custom section with no name. Nothing else of a file's bytes can be read from a WebAssembly.Module.
"""

import re
import zlib
from collections.abc import Iterator

_STAMP_HEAD = bytes([0, 5, 0])  # a custom section, its size, and the length of its name
STAMP_BYTES = len(_STAMP_HEAD) + 4
_PREAMBLE_BYTES = 8
_EMPTY_TABLE = bytes([4, 5, 1, 0x70, 1, 1, 1])  # a section with one table, whose one slot is the null pointer
_CALL_INDIRECT = re.compile(rb"\x11[\x80-\xff]{2}\x80\x80\x00")  # In an object, its operand is padded to five bytes.


def checksum(wasm: bytes) -> int:
    """Of a file that is stamped."""
    return zlib.crc32(memoryview(wasm)[:-STAMP_BYTES])


def stamped(wasm: bytes) -> bytes:
    return wasm + _STAMP_HEAD + zlib.crc32(wasm).to_bytes(4, "little")


def without_unused_table(wasm: bytes, compiled: bytes) -> bytes:
    """The linker keeps a table of functions even if the object calls nothing through it. It is as large as a stamp."""
    if _CALL_INDIRECT.search(compiled):
        return wasm
    sections = (wasm[start:end] for start, end in _sections(wasm))
    return b"".join([wasm[:_PREAMBLE_BYTES], *(each for each in sections if each != _EMPTY_TABLE)])


def is_whole(wasm: bytes) -> bool:
    """Whether it ends where a section does."""
    return any(end == len(wasm) for _, end in _sections(wasm))


def _sections(wasm: bytes) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. It has a byte for its kind, its size in LEB128, and its contents."""
    start = _PREAMBLE_BYTES
    while start < len(wasm):
        last = next((at for at in range(start + 1, len(wasm)) if wasm[at] < 0x80), len(wasm))
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(wasm[start + 1 : last + 1]))
        yield start, last + 1 + size
        start = last + 1 + size
