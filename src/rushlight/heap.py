"""Keeps a build's memory close to what it really holds."""

import gc

from rushlight import host

_WORTH_COLLECTING = 1 << 24


def release_freed_memory() -> None:
    """glibc keeps freed tensors of up to 32 MB, and seldom finds one that the next fits into."""
    if trim := host.c_function("malloc_trim"):  # Only glibc has it, and only glibc needs it.
        trim(0)


def collect_garbage(weights_bytes: int) -> None:
    """After a stage whose graphs are cycles. That takes a fraction of a second, which a small model need not spend."""
    if weights_bytes > _WORTH_COLLECTING:
        gc.collect()
        release_freed_memory()
