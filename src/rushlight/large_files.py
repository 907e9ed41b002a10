"""Copies and verifies a large file on a few threads, since on one that takes several times as long as a call."""

import os
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import BinaryIO

from rushlight import host

PIECE_BYTES = 4 << 20  # about 3 ms of work, where starting a thread takes 0.1
_MOST_THREADS = 4  # Memory's bandwidth feeds no more.
_POLYNOMIAL, _ONE = 0xEDB88320, 1 << 31  # CRC-32 keeps the lowest power in the highest bit.


def _over_pieces(view: memoryview, work: Callable[[memoryview, int], int]) -> list[int]:
    """Calls `work` with each piece and its offset. What a thread fails at, or is not started for, the caller does."""
    starts = range(0, len(view), PIECE_BYTES)
    waiting, results = iter(starts), dict[int, int]()

    def one(start: int) -> int:
        return work(view[start : start + PIECE_BYTES], start)

    def take_turns() -> None:
        with suppress(OSError):
            results.update((start, one(start)) for start in waiting)

    helpers = []
    with suppress(RuntimeError):
        for _ in range(min(len(starts), os.cpu_count() or 1, _MOST_THREADS) - 1):
            (helper := threading.Thread(target=take_turns)).start()
            helpers.append(helper)
    take_turns()
    for helper in helpers:
        helper.join()
    return [results[start] if start in results else one(start) for start in starts]


def read_into(view: memoryview, file: BinaryIO) -> int:
    """Gives how many bytes the file had for it."""
    return sum(_over_pieces(view, lambda piece, start: host.read_at(file, piece, start)))


def crc32(view: memoryview, earlier: int = 0) -> int:
    """As zlib.crc32. A checksum is carried past later bytes by multiplying it with a power of x."""
    if len(view) <= PIECE_BYTES:
        return zlib.crc32(view, earlier)
    for number, checksum in enumerate(_over_pieces(view, lambda piece, _: zlib.crc32(piece))):
        earlier = _product(earlier, _power_of_x(8 * min(PIECE_BYTES, len(view) - number * PIECE_BYTES))) ^ checksum
    return earlier


def _product(a: int, b: int) -> int:
    """Of two polynomials, modulo CRC-32's own."""
    total = 0
    for bit in reversed(range(32)):
        total ^= b * (a >> bit & 1)
        b = b >> 1 ^ _POLYNOMIAL * (b & 1)
    return total


@cache
def _power_of_x(exponent: int) -> int:
    if exponent < 32:
        return _ONE >> exponent
    root = _power_of_x(exponent // 2)
    return _product(_product(root, root), _ONE >> exponent % 2)
