"""A library that is loaded in this process, and how it fares under threads, forks and copies."""

import ctypes
import threading
import weakref
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight import host
from rushlight.errors import Error, OutOfMemoryError, UnsuitedProcessorError
from rushlight.loader.api import BAD_CPU, CONTEXT_BYTES, INSTRUCTIONS
from rushlight.loader.files import Files
from rushlight.loader.manifest import Manifest
from rushlight.loader.memory import aligned, aligned_zeros
from rushlight.loader.threads import Pool


def check_processor(status: int, subject: object, manifest: Manifest) -> None:
    if status == BAD_CPU:
        needed = (manifest["target"].get("levels") or [manifest["target"]["isa"]])[0]
        raise UnsuitedProcessorError(
            f"{subject} was built for {needed}, which this processor lacks: build it again here"
        )


_OPENED = weakref.WeakKeyDictionary[Files, ctypes.CDLL]()


def _opened(files: Files) -> ctypes.CDLL:
    """Copies of a library share its code, which may hold the weights."""
    if files not in _OPENED:
        try:
            _OPENED[files] = host.open_library(files.code, files.path.name, owner=files)
        except OSError as error:
            raise Error(f"cannot load {files.path}: {error}") from error
    return _OPENED[files]


class InProcess(ABC):
    """A context, with the code, weights and memory that it points to. Calls from several threads take turns."""

    _memory: NDArray[np.uint8]
    _thread_bytes: int  # of memory for each further thread
    _has_state = True  # whether one call leaves anything for the next

    def __init__(self, files: Files, threads: int = 1) -> None:
        self._files, self._name, self._threads = files, files.manifest["name"], threads
        self.library = _opened(files)
        self._weights = None if files.weights is None else aligned(files.weights)
        self._context, self._turn = ctypes.create_string_buffer(CONTEXT_BYTES), threading.RLock()
        self._pool: Pool | None = None
        self._lacks_threads = threads > 1
        self._initialize()
        if hasattr(self.library, f"{self._name}_use_instructions"):
            self._function("use_instructions")(self._context, sum(INSTRUCTIONS[each] for each in host.arm_features()))
        if self._lacks_threads:
            self._start_threads()
        with _FORKING:
            _LIVE.add(self)

    @abstractmethod
    def _initialize(self) -> None:
        """Gives the context its memory, and calls init."""

    def _function(self, name: str) -> Any:
        try:
            return getattr(self.library, f"{self._name}_{name}")
        except AttributeError as error:
            raise Error(f"{self._files.path} is not the library of {self._name!r}: build the model again") from error

    def _reserve(self, count: int, subject: object) -> None:
        try:
            self._memory = aligned_zeros(count)
        except MemoryError:
            raise OutOfMemoryError(
                f"{subject} asks for {count:,} bytes of memory, which this machine cannot give"
            ) from None

    def _start_threads(self) -> None:
        if not hasattr(self.library, f"{self._name}_use_threads"):
            raise Error("this library was built before there were threads: build it again, or pass threads=1")
        assert self._files.pool
        use_threads = self._function("use_threads")
        self._pool = Pool(self._files.pool, use_threads, self._context, self._threads, self._thread_bytes)
        self._lacks_threads = False

    def use_variant(self, variant: int) -> None:
        ctypes.c_size_t.from_buffer(self._context).value = variant

    def __getstate__(self) -> tuple[Files, int, bytes | None]:
        """A task's memory holds addresses, and only what it can work out again."""
        with self._turn:
            is_kept = self._has_state and "task" not in self._files.manifest
            return self._files, self._threads, self._memory.tobytes() if is_kept else None

    def __setstate__(self, state: tuple[Files, int, bytes | None]) -> None:
        files, threads, memory = state
        InProcess.__init__(self, files, threads)
        if memory is not None:
            self._memory[:] = np.frombuffer(memory, np.uint8)

    def _go_on_in_child(self) -> None:
        """Other threads are gone, with any turn that they held. A child that makes no call needs no pool."""
        self._turn = threading.RLock()
        if self._pool:
            self._pool.leave()
            self._pool, self._lacks_threads = None, True


_LIVE = weakref.WeakSet[InProcess]()
_FORKING = threading.RLock()
_held: list[Any] = []


def _before_fork() -> None:
    """Waits for each call that is changing a state, since the child would get half of the change."""
    _FORKING.acquire()
    for context in [*_LIVE]:
        if context._has_state:
            context._turn.acquire()
            _held.append(context._turn)


def _in_parent() -> None:
    while _held:
        _held.pop().release()
    _FORKING.release()


def _in_child() -> None:
    for context in [*_LIVE]:
        context._go_on_in_child()
    _in_parent()


host.around_forks(_before_fork, _in_parent, _in_child)
