"""The C API, through ctypes."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from rushlight import host
from rushlight.errors import Error
from rushlight.loader.api import describe_status
from rushlight.loader.in_process import InProcess, check_processor
from rushlight.loader.manifest import Manifest
from rushlight.loader.memory import pointer, with_size
from rushlight.loader.tasks.calls import Calls, NativeCalls

_MOST_ARGUMENTS, _IN_REGISTERS = 1024, 8  # of a call through ctypes, and of those at most


class _Pair(ctypes.Structure):
    _fields_ = (("first", ctypes.c_size_t), ("second", ctypes.c_size_t))


def _in_pairs(words: list[Any]) -> list[object]:
    """Past the registers, a struct of two words lies on the stack as two arguments do. Windows passes its address."""
    if host.SYSTEM == "windows":
        raise Error(f"on Windows, Python can pass {_MOST_ARGUMENTS:,} arguments, and this entry takes {len(words):,}")
    rest = [word.value for word in words[_IN_REGISTERS:]]
    return [*words[:_IN_REGISTERS], *map(_Pair, rest[::2], [*rest[1::2], 0])]


def check_init(status: int, folder: Path, manifest: Manifest) -> None:
    check_processor(status, folder, manifest)
    if status:
        raise Error(f"{folder} mixes the files of several builds ({describe_status(status)}): build it again")


class Context(InProcess):
    """One initialized NAME_context."""

    def _initialize(self) -> None:
        self.description = manifest = self._files.manifest
        folder, init = self._files.path.parent, self._function("init")
        self._entries = {entry: self._function(entry) for entry in manifest["entries"]}
        self._thread_bytes = manifest.get("thread_bytes", 0)
        self._has_state = manifest.get("state_bytes") != 0 or "task" in manifest
        self._reserve(manifest["memory_bytes"], folder)
        check_init(init(self._context, *with_size(self._weights), *with_size(self._memory)), folder, manifest)

    def call(self, entry: str, sizes: list[int], arrays: list[NDArray[Any]]) -> int:
        """Takes the dynamic sizes, then the inputs, outputs and places for reported sizes. Returns the status."""
        words: list[object] = [self._context, *map(ctypes.c_size_t, sizes)] if sizes else [self._context]
        for array in arrays:
            words.append(pointer(array))
        if len(words) > _MOST_ARGUMENTS:
            words = _in_pairs(words)
        with self._turn:
            if self._lacks_threads:
                self._start_threads()
            status: int = self._entries[entry](*words)
        return status

    @contextmanager
    def task_calls(self) -> Iterator[Calls]:
        def call(function: str, *words: int) -> int:
            status: int = self._function(function)(self._context, *map(ctypes.c_size_t, words))
            return status

        with self._turn:
            if self._lacks_threads:
                self._start_threads()
            yield NativeCalls(call)

    def reset(self) -> None:
        with self._turn:
            if status := self._function("reset")(self._context):
                raise Error(describe_status(status))

    def seed(self, seed: int) -> None:
        with self._turn:
            if status := self._function("seed")(self._context, ctypes.c_int64(seed)):
                raise Error(describe_status(status))
