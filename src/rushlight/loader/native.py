"""The C API, through ctypes."""

import _ctypes
import ctypes
import math
import mmap
import struct
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight import c_source
from rushlight.errors import Error
from rushlight.loader.folder import Manifest, file_in, require_file
from rushlight.loader.tasks.calls import Calls, NativeCalls
from rushlight.loader.threads import Pool
from rushlight.weights_file import check_weights

# A library's statuses have the numbers that a shared runtime's do.
API = {name.removeprefix("rushlight_"): each for name, each in c_source.constants("runtime/c/rushlight.h").items()}
BAD_CPU, BAD_INDEX, BAD_KERNEL = API["BAD_CPU"], API["BAD_INDEX"], API["BAD_KERNEL"]
STATUSES = {
    API["BAD_MODEL"]: "the weights are not this library's, or the model file is damaged",
    API["BAD_MEMORY"]: "the manifest is not this library's",
    API["BAD_SIZE"]: "a dynamic size is outside its range",
    BAD_INDEX: "an index is out of range",
    API["BAD_DIVISOR"]: "an integer was divided by zero",
    API["BAD_CALL"]: "a bound C function reported a failure",
    API["BAD_VALUE"]: (
        "the data fails one of the model's checks, gives a size outside its range, or has a NaN where int8 is needed"
    ),
}
CONTEXT_BYTES = 256  # more than any context takes
_ELF_SECTION_TABLE = struct.Struct("<40xQ10xHH")  # its offset, the size of an entry, and their number
_OBJECT_HEADER_BYTES = object.__basicsize__
_MOST_ARGUMENTS, _IN_REGISTERS = 1024, 8  # of a call through ctypes, and of those at most
_WORTH_ALIGNING = 64 * 1024  # bytes. It takes a microsecond.
_pointer_at = ctypes.c_void_p.from_address


def describe_status(status: int) -> str:
    return STATUSES.get(status, f"the library returned status {status}")


def pointer(array: NDArray[Any]) -> ctypes.c_void_p:
    """Reads what NumPy's PyArray_DATA does, the array's first field. `array.ctypes` is slower than a small model."""
    return _pointer_at(id(array) + _OBJECT_HEADER_BYTES)


def allocator(shape: Sequence[int], dtype: np.dtype[Any]) -> Callable[[], NDArray[Any]]:
    """A large array starts at a cache line, since a vector that is stored across two takes twice as long."""
    size = math.prod(shape) * dtype.itemsize

    def aligned() -> NDArray[Any]:
        room = np.empty(size + c_source.ALIGNMENT, np.uint8)
        return np.ndarray(shape, dtype, room, -(pointer(room).value or 0) % c_source.ALIGNMENT)

    return aligned if size >= _WORTH_ALIGNING else partial(np.empty, shape, dtype)


class _Pair(ctypes.Structure):
    _fields_ = (("first", ctypes.c_size_t), ("second", ctypes.c_size_t))


def _in_pairs(words: list[Any]) -> list[object]:
    """Past the registers, a struct of two words lies on the stack as two arguments do, on x86-64 and AArch64."""
    rest = [word.value for word in words[_IN_REGISTERS:]]
    return [*words[:_IN_REGISTERS], *map(_Pair, rest[::2], [*rest[1::2], 0])]


def _with_size(array: NDArray[Any] | None) -> tuple[ctypes.c_void_p | None, ctypes.c_size_t]:
    return (None, ctypes.c_size_t(0)) if array is None else (pointer(array), ctypes.c_size_t(array.nbytes))


def _is_whole(elf: bytes) -> bool:
    """The section table comes last in the file."""
    if len(elf) < _ELF_SECTION_TABLE.size:
        return False
    offset, entry_bytes, entries = _ELF_SECTION_TABLE.unpack_from(elf)
    return bool(offset + entry_bytes * entries <= len(elf))


def unsuited_processor(folder: Path, manifest: Manifest) -> Error:
    return Error(f"{folder} was built for {manifest['target']['isa']}, which this processor lacks: build it again here")


def check_init(status: int, folder: Path, manifest: Manifest) -> None:
    if status == BAD_CPU:
        raise unsuited_processor(folder, manifest)
    if status:
        raise Error(f"{folder} mixes the files of several builds ({describe_status(status)}): build it again")


def mapped(path: Path) -> NDArray[np.uint8]:
    with path.open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def mapped_weights(folder: Path, manifest: Manifest) -> NDArray[np.uint8] | None:
    """None if they are inside the library."""
    if manifest.get("embeds_weights"):
        return None
    path = file_in(folder, f"{manifest['name']}.weights")
    require_file(path)
    check_weights(path, bytes.fromhex(manifest["fingerprint"]))
    return mapped(path)


def _open_library(path: Path) -> ctypes.CDLL:
    """Opens a copy, since dlopen would hand back the library that had this path before a rebuild."""
    require_file(path)
    code = path.read_bytes()
    if not _is_whole(code):  # dlopen would crash.
        raise Error(f"{path} is cut short or is not a library: build the model again")
    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder:
        copy = Path(folder, path.name)
        copy.write_bytes(code)
        try:
            return ctypes.CDLL(str(copy))
        except OSError as error:
            raise Error(f"cannot load {path}: {error}") from error


class InProcess:
    """A library that is loaded in this process for as long as this object lives, and a context of it.

    Calls from several threads take turns, since they share the context's memory.
    """

    _thread_bytes: int  # of memory for each further thread

    def __init__(self, path: Path, name: str) -> None:
        self.library, self._name = _open_library(path), name
        weakref.finalize(self, _ctypes.dlclose, self.library._handle).atexit = False
        self._context, self._turn = ctypes.create_string_buffer(CONTEXT_BYTES), threading.Lock()

    def use_variant(self, variant: int) -> None:
        ctypes.c_size_t.from_buffer(self._context).value = variant

    def use_threads(self, threads: int) -> None:
        self._pool = Pool(self.library, self._name, self._context, threads, self._thread_bytes)


class Context(InProcess):
    """One initialized NAME_context, with the library, weights and memory that it points to."""

    def __init__(self, folder: Path, manifest: Manifest, library: Path | None = None) -> None:
        name, self.description = manifest["name"], manifest
        library = library or file_in(folder, f"lib{name}.so")
        super().__init__(library, name)
        self._weights = mapped_weights(folder, manifest)
        self._memory = np.empty(manifest["memory_bytes"], np.uint8)
        self._thread_bytes = manifest.get("thread_bytes", 0)

        try:
            init, self._reset = self.library[f"{name}_init"], self.library[f"{name}_reset"]
            self._entries = {entry: self.library[f"{name}_{entry}"] for entry in manifest["entries"]}
        except AttributeError as error:
            raise Error(f"{library} is not the library of {name!r}: build the model again") from error

        check_init(init(self._context, *_with_size(self._weights), *_with_size(self._memory)), folder, manifest)

    def call(self, entry: str, sizes: list[int], arrays: list[NDArray[Any]]) -> int:
        """Takes the dynamic sizes, then the inputs, outputs and places for reported sizes. Returns the status."""
        words: list[object] = [self._context, *map(ctypes.c_size_t, sizes)] if sizes else [self._context]
        for array in arrays:
            words.append(pointer(array))
        if len(words) > _MOST_ARGUMENTS:
            words = _in_pairs(words)
        with self._turn:
            status: int = self._entries[entry](*words)
        return status

    @contextmanager
    def task_calls(self) -> Iterator[Calls]:
        def call(function: str, *words: int) -> int:
            status: int = getattr(self.library, f"{self._name}_{function}")(self._context, *map(ctypes.c_size_t, words))
            return status

        with self._turn:
            yield NativeCalls(call)

    def reset(self) -> None:
        with self._turn:
            if status := self._reset(self._context):
                raise Error(describe_status(status))

    def seed(self, seed: int) -> None:
        with self._turn:
            if status := self.library[f"{self._name}_seed"](self._context, ctypes.c_int64(seed)):
                raise Error(describe_status(status))
