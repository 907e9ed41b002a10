"""The C API, through ctypes."""

import _ctypes
import ctypes
import mmap
import os
import platform
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rushlight.errors import Error
from rushlight.loader.folder import Manifest, file_in
from rushlight.weights_file import check_weights

_CONTEXT_BYTES = 256
_BAD_CPU = 4
_STATUSES = {
    2: "the weights are not this library's",
    3: "the manifest is not this library's",
    5: "a dynamic size is outside its range",
    6: "an index is out of range: check the values of the integer inputs",
    7: "an integer was divided by zero",
}


def open_library(path: Path) -> ctypes.CDLL:
    """Opens a copy, since dlopen would hand back the library that had this path before a rebuild."""
    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder:
        try:
            return ctypes.CDLL(os.fspath(shutil.copy(path, folder)))
        except OSError as error:
            raise Error(f"cannot load {path}: {error}") from error


class Context:
    """One initialized NAME_context, with the library, weights and memory that it points to."""

    def __init__(self, folder: Path, manifest: Manifest, library: Path | None = None) -> None:
        name, target = manifest["name"], manifest["target"]
        if target["architecture"] != platform.machine():
            raise Error(f"{folder} was built for {target['architecture']}, and this machine is {platform.machine()}")
        weights_path, library = file_in(folder, f"{name}.weights"), library or file_in(folder, f"lib{name}.so")
        for path in (weights_path, library):
            if not path.is_file():
                raise Error(f"{path} is missing: build the model again")
        check_weights(weights_path, bytes.fromhex(manifest["fingerprint"]))
        with weights_path.open("rb") as file:
            self._weights = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        self._memory = np.empty(manifest["memory_bytes"], np.uint8)
        self._context = ctypes.create_string_buffer(_CONTEXT_BYTES)

        self.library = open_library(library)
        weakref.finalize(self, _ctypes.dlclose, self.library._handle).atexit = False
        (entry,) = manifest["entries"].values()
        init, self._forward, self._reset = (self.library[f"{name}_{each}"] for each in ("init", "forward", "reset"))
        init.argtypes = [ctypes.c_void_p] * 5
        words = len(entry["dimensions"]) + len(entry["inputs"]) + len(entry["outputs"])
        self._forward.argtypes = [ctypes.c_void_p] * (1 + words)

        weights, memory = self._weights, self._memory
        status = init(self._context, weights.ctypes.data, weights.size, memory.ctypes.data, memory.size)
        if status == _BAD_CPU:
            raise Error(f"{folder} was built for {target['isa']}, which this processor lacks: build it again here")
        _check(status)

    def forward(self, words: Sequence[int]) -> None:
        """`words` holds the dynamic sizes, then the addresses of the inputs and outputs."""
        _check(self._forward(self._context, *words))

    def reset(self) -> None:
        _check(self._reset(self._context))


def _check(status: int) -> None:
    if status:
        raise Error(_STATUSES.get(status, f"the library returned status {status}"))
