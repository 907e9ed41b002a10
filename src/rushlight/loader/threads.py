"""Gives a context the pool of threads that ships beside every library."""

import ctypes
import os
import weakref
from functools import cache, partial
from typing import Any

import numpy as np

from rushlight import host
from rushlight.errors import Error
from rushlight.loader.api import MOST_THREADS
from rushlight.loader.memory import with_size


def check_threads(threads: object) -> None:
    if not isinstance(threads, int | np.integer) or isinstance(threads, bool) or not 1 <= threads <= MOST_THREADS:
        raise Error(f"threads must be a whole number from 1 to {MOST_THREADS}, not {threads!r}")


@cache
def _pool_library(code: bytes) -> ctypes.CDLL:
    """It is never unloaded."""
    try:
        library = host.open_library(code, "rushlight_pool")
        library.rushlight_pool_create.restype = ctypes.c_void_p
    except (OSError, AttributeError) as error:
        raise Error(f"cannot load the pool of threads ({error}): build the model again") from error
    return library


def _destroy(library: ctypes.CDLL, pool: ctypes.c_void_p, process: int) -> None:
    if os.getpid() == process:  # A forked child has none of the threads.
        library.rushlight_pool_destroy(pool)


class Pool:
    """Threads, and their memory, for as long as this object lives. `use_threads` is the library's own function."""

    def __init__(self, code: bytes, use_threads: Any, context: Any, threads: int, bytes_each: int) -> None:
        count, library = ctypes.c_size_t(int(threads)), _pool_library(code)
        pool = ctypes.c_void_p(library.rushlight_pool_create(count))
        if not pool:
            raise Error(f"the system cannot start {threads} threads")
        weakref.finalize(self, _destroy, library, pool, os.getpid()).atexit = False
        self._memory = np.empty((threads - 1) * bytes_each, np.uint8)
        self._use = partial(use_threads, context)
        if self._use(count, library.rushlight_pool_for, pool, *with_size(self._memory)):
            raise Error("the manifest is not this library's: build it again")

    def leave(self) -> None:
        self._use(ctypes.c_size_t(1), None, None, None, ctypes.c_size_t(0))
