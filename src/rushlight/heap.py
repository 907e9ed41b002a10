"""Keeps a build's memory close to what it really holds."""

import ctypes
import gc
from collections.abc import Callable
from functools import cache

_WORTH_COLLECTING = 1 << 24


@cache
def _trim() -> Callable[[int], int] | None:
    return getattr(ctypes.CDLL(None), "malloc_trim", None)  # Only glibc has it, and only glibc needs it.


def release_freed_memory() -> None:
    """glibc keeps freed tensors of up to 32 MB, and seldom finds one that the next fits into."""
    if trim := _trim():
        trim(0)


def collect_garbage(weights_bytes: int) -> None:
    """After a stage whose graphs are cycles. That takes a fraction of a second, which a small model need not spend."""
    if weights_bytes > _WORTH_COLLECTING:
        gc.collect()
        release_freed_memory()
