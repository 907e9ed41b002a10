"""A built model, callable from Python."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error
from rushlight.loader.folder import Manifest, locked, read_manifest
from rushlight.loader.inputs import as_array, find_sizes, is_tensor
from rushlight.loader.native import Context
from rushlight.size_formulas import evaluate
from rushlight.structure import bind_inputs, nest_outputs


class Entry:
    """One function of a library. Calls from several threads take turns, since they share a workspace."""

    def __init__(self, context: Context, description: dict[str, Any]) -> None:
        self.context, self.description = context, description
        self._turn = threading.Lock()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = bind_inputs(self.description["input_structure"], args, kwargs)
        outputs = self.run(given)
        convert = sys.modules["torch"].from_numpy if any(map(is_tensor, given)) else np.asarray
        return nest_outputs(self.description["output_structure"], map(convert, outputs))

    def run(self, given: Sequence[object]) -> list[NDArray[Any]]:
        """Runs on the input arrays, in order and without their nesting."""
        ports = self.description["inputs"]
        if len(given) != len(ports):
            names = ", ".join(port["name"] for port in ports)
            raise Error(f"the model takes {len(ports)} input{'s' * (len(ports) != 1)} ({names}), not {len(given)}")
        inputs = list(map(as_array, given, ports))
        dimensions = self.description["dimensions"]
        sizes = find_sizes(inputs, ports, dimensions)
        outputs = [
            np.empty([evaluate(size, sizes) for size in port["shape"]], port["dtype"])
            for port in self.description["outputs"]
        ]
        words = [sizes[each["name"]] for each in dimensions] + [array.ctypes.data for array in inputs + outputs]
        with self._turn:
            self.context.forward(words)
        return outputs


class Library:
    """Call it as the model is called. Arrays in give arrays out, and tensors give tensors."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._context = Context(folder, manifest)
        self.entries: dict[str, Callable[..., Any]] = {
            name: Entry(self._context, description) for name, description in manifest["entries"].items()
        }

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.entries["forward"](*args, **kwargs)

    def reset(self) -> None:
        """Puts the model's state, if it has any, back to its initial values."""
        self._context.reset()


def forward_entry(folder: Path, manifest: Manifest, library: Path | None = None) -> Entry:
    return Entry(Context(folder, manifest, library), manifest["entries"]["forward"])


def check_threads(threads: int) -> None:
    if threads != 1:
        raise Error(f"a library runs on one thread, so threads must be 1, not {threads!r}")


def load(folder: str | os.PathLike[str], threads: int = 1) -> Library:
    """Opens a folder that `build` wrote."""
    check_threads(threads)
    path = Path(folder)
    read_manifest(path)  # Says what is wrong if there is no folder to lock.
    with locked(path):
        return Library(path, read_manifest(path))
