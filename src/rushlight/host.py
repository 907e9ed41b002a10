"""All that is particular to the system that Python runs on: Linux, macOS or Windows. It needs no other package."""

import _ctypes
import ctypes
import itertools
import os
import platform
import shutil
import signal
import sys
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

SYSTEM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
ARCHITECTURE = {"arm64": "aarch64", "amd64": "x86_64"}.get(platform.machine().lower(), platform.machine())
STOP_SIGNALS = [signal.Signals[each] for each in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, each)]

# For each feature of AArch64: Apple's name for it, and its word and bit in Linux's auxiliary vector.
_ARM_FEATURES = {"dotprod": (b"hw.optional.arm.FEAT_DotProd", 16, 20), "i8mm": (b"hw.optional.arm.FEAT_I8MM", 26, 13)}
_copies = itertools.count()


@cache
def _process() -> ctypes.CDLL | None:
    return None if SYSTEM == "windows" else ctypes.CDLL(None)


def c_function(name: str) -> Any:
    """One that a library could import from this process, or None. A DLL can import nothing in that way."""
    return getattr(_process(), name, None)


@cache
def arm_features() -> frozenset[str]:
    """Those beyond NEON that this processor has."""

    def has(name: bytes, word: int, bit: int) -> bool:
        if SYSTEM == "linux":
            return bool(c_function("getauxval")(ctypes.c_ulong(word)) >> bit & 1)
        value, size = ctypes.c_int(), ctypes.c_size_t(ctypes.sizeof(ctypes.c_int))
        c_function("sysctlbyname")(name, ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t(0))
        return bool(value.value)

    return frozenset(each for each, places in _ARM_FEATURES.items() if ARCHITECTURE == "aarch64" and has(*places))


def around_forks(before: Callable[[], None], in_parent: Callable[[], None], in_child: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)


def open_library(code: bytes, name: str) -> ctypes.CDLL:
    """Loads a private copy of a shared library, so no later change to a file can reach it.

    It stays loaded for as long as the object lives. Raises OSError.
    """
    if hasattr(os, "memfd_create"):
        with suppress(OSError):  # A sandbox may forbid it, and a fault in the library shows again below.
            return _open_from_memory(code, name)
    copy = Path(tempfile.mkdtemp(prefix="rushlight-"), name)
    try:
        copy.write_bytes(code)
        return _open(str(copy), copy.parent)
    finally:
        shutil.rmtree(copy.parent, ignore_errors=True)  # Windows keeps the file until it is unloaded.


def _open_from_memory(code: bytes, name: str) -> ctypes.CDLL:
    """It needs no folder that can be written or run from.

    dlopen answers a path that it knows with the library that had it, and descriptors are reused. So each copy
    spells its path differently.
    """
    with open(os.memfd_create(name), "wb") as file:
        file.write(code)
        file.flush()
        spelling = f"{next(_copies):b}".replace("0", "//").replace("1", "./")
        return _open(f"/proc/self/fd/{spelling}{file.fileno()}")


def _open(path: str, folder: Path | None = None) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    weakref.finalize(library, _close, library._handle, folder).atexit = False
    return library


def _close(handle: int, folder: Path | None) -> None:
    if sys.platform != "win32":
        _ctypes.dlclose(handle)
    else:
        _ctypes.FreeLibrary(handle)
        shutil.rmtree(folder, ignore_errors=True)
