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
from rushlight.loader.api import BAD_KERNEL, describe_status
from rushlight.loader.files import read_bytes
from rushlight.loader.in_process import InProcess, check_processor
from rushlight.loader.manifest import MISREADINGS, Manifest
from rushlight.loader.memory import pointer, with_size
from rushlight.model_file import header_of, is_intact, read_description, read_header

# data, bytes, dtype, rank, and the sizes
TENSOR_WORDS = 4 + c_source.constants("runtime/c/rushlight.h")["rushlight_MOST_AXES"]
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
        first_output = ctypes.byref(self.words, ctypes.sizeof(ctypes.c_size_t) * TENSOR_WORDS * inputs.value)
        self.arguments = context, name.encode(), self.words, inputs, first_output, outputs


def _no_kernel(missing: Sequence[bytes]) -> str:
    operator, backend = (each.decode(errors="replace") for each in missing)
    return f"it has no kernel for {operator} on the backend {backend}"


def cannot_go_on(missing: Sequence[bytes]) -> Error:
    return Error(f"the runtime cannot go on, as {_no_kernel(missing)}")


def check_model_init(
    status: int, folder: Path, manifest: Manifest, model: Path, missing: Callable[[], Sequence[bytes]]
) -> None:
    check_processor(status, folder, manifest)
    if status == BAD_KERNEL:
        raise Error(
            f"{folder} cannot run {model}, as {_no_kernel(missing())}: pack the model for this runtime, "
            "or build a runtime from this model too"
        )
    if status:
        raise Error(f"{model} is damaged: the runtime refuses it")


@contextmanager
def reading_description(model: Path) -> Iterator[None]:
    try:
        yield
    except MISREADINGS as error:
        raise Error(f"{model} is damaged: its description cannot be read") from error


def read_model(path: Path, mapped: bool = False) -> NDArray[np.uint8]:
    header = read_header(path)
    contents = read_bytes(path, max(header.size, 0), mapped)
    if not (mapped or is_intact(contents, header)):
        raise Error(f"{path} is damaged, as its checksum is not the one that was packed: copy or pack it again")
    return contents


class PackedContext(InProcess):
    """One initialized rushlight_context."""

    def _initialize(self) -> None:
        model = self._files.model
        assert model and self._weights is not None
        self._run, whole, needed = self._function("run"), with_size(self._weights), ctypes.c_size_t()
        self._function("memory_bytes")(*whole, ctypes.byref(needed))
        self._reserve(needed.value, model)
        self._thread_bytes = self._memory.size + 1

        status = self._function("init")(self._context, *whole, *with_size(self._memory))
        check_model_init(status, self._files.path.parent, self._files.manifest, model, self._missing)
        with reading_description(model):
            self.description: dict[str, Any] = read_description(self._weights, header_of(self._weights))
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
            if self._lacks_threads:
                self._start_threads()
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
