"""A model file on a shared runtime, through ctypes."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight import c_source
from rushlight.errors import Error
from rushlight.loader.folder import RUNTIME, Manifest, file_in
from rushlight.loader.native import (
    API,
    BAD_CPU,
    BAD_KERNEL,
    InProcess,
    describe_status,
    mapped,
    pointer,
    unsuited_processor,
)
from rushlight.model_file import read_description, read_header

TENSOR_WORDS = 4 + API["MOST_AXES"]  # data, bytes, dtype, rank, and the sizes
DTYPES = [*c_source.enumeration("runtime/c/rushlight.h", "rushlight_dtype")]
_COMPLEX = {"complex64": "float32", "complex128": "float64"}
SEEDING = {"dimensions": [], "inputs": [{"name": "seed", "dtype": "int64", "shape": []}], "outputs": []}


def entries_in(description: dict[str, Any]) -> dict[str, Any]:
    """The model's own, and the one that seeds its noise."""
    return {**description["entries"], **({"seed": SEEDING} if description.get("has_noise") else {})}


class Tensors:
    """The rushlight_tensor structs of one entry. They are kept, as most of each stays the same from call to call."""

    def __init__(self, description: dict[str, Any]) -> None:
        ports = [*description["inputs"], *description["outputs"]]
        self.words = (ctypes.c_size_t * (TENSOR_WORDS * len(ports)))()
        self.starts = range(0, len(self.words), TENSOR_WORDS)
        for start, port in zip(self.starts, ports, strict=True):
            self.words[start + 2] = DTYPES.index(_COMPLEX.get(port["dtype"], port["dtype"]))
        self.reported = [
            at + 4 + axis for at, port in zip(self.starts, ports, strict=True) for axis in port.get("reported", ())
        ]
        self.has_shapes = False

    def set_shapes(self, arrays: Sequence[NDArray[Any]]) -> None:
        for start, array in zip(self.starts, arrays, strict=False):
            shape = (array.shape + (2,) * (array.dtype.kind == "c"))[: TENSOR_WORDS - 4]
            self.words[start + 1] = array.nbytes
            self.words[start + 3 : start + 4 + len(shape)] = [len(shape), *shape]
        self.has_shapes = True


class _Call(Tensors):
    def __init__(self, context: Any, name: str, description: dict[str, Any]) -> None:
        super().__init__(description)
        inputs, outputs = (ctypes.c_size_t(len(description[each])) for each in ("inputs", "outputs"))
        first_output = ctypes.byref(self.words, 8 * TENSOR_WORDS * inputs.value)
        self.arguments = context, name.encode(), self.words, inputs, first_output, outputs


def _no_kernel(missing: Sequence[bytes]) -> str:
    operator, backend = (each.decode(errors="replace") for each in missing)
    return f"it has no kernel for {operator} on the backend {backend}"


def cannot_go_on(missing: Sequence[bytes]) -> Error:
    return Error(f"the runtime cannot go on, as {_no_kernel(missing)}")


def check_model_init(
    status: int, folder: Path, manifest: Manifest, model: Path, missing: Callable[[], Sequence[bytes]]
) -> None:
    if status == BAD_CPU:
        raise unsuited_processor(folder, manifest)
    if status == BAD_KERNEL:
        raise Error(f"{folder} cannot run {model}, as {_no_kernel(missing())}: build a runtime from this model too")
    if status:
        raise Error(f"{model} is damaged: the runtime refuses it")


@contextmanager
def reading_description(model: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Error(f"{model} is damaged: its description cannot be read") from error


class PackedContext(InProcess):
    """One initialized rushlight_context, with the runtime, file and memory that it points to."""

    def __init__(self, folder: Path, manifest: Manifest, model: Path) -> None:
        super().__init__(file_in(folder, f"lib{manifest['name']}.so"), RUNTIME)
        header = read_header(model)
        self._file, needed = mapped(model), ctypes.c_size_t()
        self._run, whole = self.library.rushlight_run, (pointer(self._file), ctypes.c_size_t(self._file.size))
        self.library.rushlight_memory_bytes(*whole, ctypes.byref(needed))
        try:
            self._memory = np.empty(needed.value, np.uint8)
        except MemoryError:
            raise Error(f"{model} asks for {needed.value:,} bytes of memory, which this machine cannot give") from None
        self._thread_bytes = self._memory.size + 1

        status = self.library.rushlight_init(self._context, *whole, pointer(self._memory), needed)
        check_model_init(status, folder, manifest, model, self._missing)
        with reading_description(model):
            self.description: dict[str, Any] = read_description(self._file, header)
            self._calls = {
                name: _Call(self._context, name, each) for name, each in entries_in(self.description).items()
            }

    def _missing(self) -> list[bytes]:
        operator, backend = ctypes.c_char_p(), ctypes.c_char_p()
        self.library.rushlight_missing(self._context, ctypes.byref(operator), ctypes.byref(backend))
        return [each.value or b"" for each in (operator, backend)]

    def call(self, entry: str, sizes: list[int], arrays: list[NDArray[Any]]) -> int:
        """As Context.call. The runtime reads the dynamic sizes off the shapes."""
        call = self._calls[entry]
        with self._turn:
            if sizes or not call.has_shapes:
                call.set_shapes(arrays)
            words = call.words
            for place, start in enumerate(call.starts):
                words[start] = pointer(arrays[place]).value or 0
            status: int = self._run(*call.arguments)
            if status == BAD_KERNEL:
                raise cannot_go_on(self._missing())
            for place, size in zip(call.reported, arrays[len(call.starts) :], strict=True) if call.reported else ():
                size[0] = words[place]
        return status

    def reset(self) -> None:
        with self._turn:
            self.library.rushlight_reset(self._context)

    def seed(self, seed: int) -> None:
        if status := self.call("seed", [], [np.array(seed, np.int64)]):
            raise Error(describe_status(status))
