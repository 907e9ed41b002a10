"""Gives a context the pool that ships beside every library."""

import ctypes
import os
import weakref
from functools import cache, partial
from typing import Any

import numpy as np

from rushlight import c_source, host
from rushlight.errors import Error
from rushlight.toolchain.pool import compiled_pool
from rushlight.toolchain.targets import find_target

_MOST_THREADS = c_source.constants("kernels/threads.h")["RL_MOST_THREADS"]


def check_threads(threads: object) -> None:
    if not isinstance(threads, int | np.integer) or isinstance(threads, bool) or not 1 <= threads <= _MOST_THREADS:
        raise Error(f"threads must be a whole number from 1 to {_MOST_THREADS}, not {threads!r}")


@cache
def _pool_library() -> ctypes.CDLL:
    library = host.open_library(compiled_pool(find_target("portable")), "pool")
    library.rushlight_pool_create.restype = ctypes.c_void_p
    return library


def _destroy(pool: ctypes.c_void_p, process: int) -> None:
    if os.getpid() == process:
        _pool_library().rushlight_pool_destroy(pool)


class Pool:
    """Threads, and their memory, for as long as this object lives."""

    def __init__(self, library: ctypes.CDLL, name: str, context: Any, threads: int, bytes_each: int) -> None:
        if not hasattr(library, f"{name}_use_threads"):
            raise Error("this library was built before there were threads: build it again, or pass threads=1")
        count, own = ctypes.c_size_t(int(threads)), _pool_library()
        pool = ctypes.c_void_p(own.rushlight_pool_create(count))
        if not pool:
            raise Error(f"the system cannot start {threads} threads")
        weakref.finalize(self, _destroy, pool, os.getpid()).atexit = False
        self._memory = np.empty((threads - 1) * bytes_each, np.uint8)
        memory = ctypes.c_void_p(self._memory.ctypes.data), ctypes.c_size_t(self._memory.size)
        self._use = partial(library[f"{name}_use_threads"], context)
        if self._use(count, own.rushlight_pool_for, pool, *memory):
            raise Error("the manifest is not this library's: build it again")
        _POOLS.add(self)

    def leave(self) -> None:
        self._use(ctypes.c_size_t(1), None, None, None, ctypes.c_size_t(0))


def _after_fork() -> None:
    """A child has none of the threads."""
    for pool in _POOLS:
        pool.leave()


_POOLS = weakref.WeakSet[Pool]()
os.register_at_fork(after_in_child=_after_fork)
