"""All that is particular to the system that Python runs on: Linux, macOS or Windows. It needs no other package."""

import _ctypes
import ctypes
import io
import mmap
import os
import platform
import shutil
import signal
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

_ARCHITECTURES = {"arm64": "aarch64", "amd64": "x86_64", "armv7l": "armv7"}

SYSTEM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
ARCHITECTURE = _ARCHITECTURES.get(platform.machine().lower(), platform.machine())
STOP_SIGNALS = [signal.Signals[each] for each in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, each)]

# For each feature of AArch64: Apple's name for it, and its word and bit in Linux's auxiliary vector.
_ARM_FEATURES = {"dotprod": (b"hw.optional.arm.FEAT_DotProd", 16, 20), "i8mm": (b"hw.optional.arm.FEAT_I8MM", 26, 13)}
_SEEKING = threading.Lock()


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


def print_utf8() -> None:
    """To a pipe or a file, Windows would write in a code page that lacks most characters."""
    for stream in (sys.stdout, sys.stderr):
        if SYSTEM == "windows" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def read_at(file: BinaryIO, room: memoryview, offset: int) -> int:
    """Fills the room, unless the file ends first. Several threads may read one file."""
    if sys.platform == "win32":
        with _SEEKING:
            file.seek(offset)
            return int(file.readinto(room))
    filled = 0
    while filled < len(room) and (count := os.preadv(file.fileno(), [room[filled:]], offset + filled)):
        filled += count
    return filled


def forget_pages(mapping: mmap.mmap) -> None:
    if sys.platform != "win32":
        mapping.madvise(mmap.MADV_DONTNEED)


def around_forks(before: Callable[[], None], in_parent: Callable[[], None], in_child: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)


def open_library(code: bytes, name: str, owner: object = None) -> ctypes.CDLL:
    """Loads a private copy of a shared library, so no later change to a file can reach it.

    It stays loaded for as long as `owner` lives, or else for ever. Raises OSError.
    """
    library, folder = _open_from_memory(code, name), None
    if library is None:
        folder = Path(tempfile.mkdtemp(prefix="rushlight-"))
        try:
            (copy := folder / f"{name}.copy").write_bytes(code)  # Windows adds .dll to a name with no suffix.
            library = ctypes.CDLL(str(copy))
        finally:
            shutil.rmtree(folder, ignore_errors=True)  # Windows keeps the file until it is unloaded.
    if owner is not None:
        weakref.finalize(owner, _close, library._handle, folder).atexit = False
    return library


def _open_from_memory(code: bytes, name: str) -> ctypes.CDLL | None:
    """It needs no folder that can be written or run from. Only Linux can, and a sandbox may forbid it.

    dlopen answers a path that it knows with the library that had it, and descriptors are reused. So each copy
    spells its path differently, at random, since each wheel in a process has a copy of this module too.
    """
    if sys.platform != "linux":
        return None
    try:
        with os.fdopen(os.memfd_create(name), "wb") as file:
            file.write(code)
            file.flush()
            spelling = f"{int.from_bytes(os.urandom(8)):b}".replace("0", "//").replace("1", "./")
            return ctypes.CDLL(f"/proc/self/fd/{spelling}{file.fileno()}")
    except (OSError, AttributeError):
        return None


def _close(handle: int, folder: Path | None) -> None:
    if sys.platform == "win32":
        _ctypes.FreeLibrary(handle)
        shutil.rmtree(folder, ignore_errors=True)
    else:
        _ctypes.dlclose(handle)
