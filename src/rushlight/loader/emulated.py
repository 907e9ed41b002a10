"""The C API of a library, and of a shared runtime, inside an emulator."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error
from rushlight.loader import packed
from rushlight.loader.api import BAD_KERNEL, CONTEXT_BYTES, describe_status
from rushlight.loader.files import read_weights
from rushlight.loader.guests import Guest, start_guest
from rushlight.loader.inputs import Port
from rushlight.loader.manifest import RUNTIME, Manifest
from rushlight.loader.native import check_init
from rushlight.loader.tasks.calls import Calls
from rushlight.loader.tasks.guest_calls import GuestCalls
from rushlight.model_file import read_description, read_header
from rushlight.toolchain.targets import Target

Arrays = Sequence[NDArray[Any]]
Start = Callable[[Mapping[str, int]], Guest]  # in the place of start_guest, from its `functions`

_RUNTIME_FUNCTIONS = {"memory_bytes": 3, "init": 5, "run": 6, "reset": 1, "missing": 3}
_LONGEST_NAME = 200


def _starts(sizes: Sequence[int]) -> list[int]:
    """Of blocks that follow each other, and then the end of the last."""
    return [0, *accumulate(size + -size % 16 for size in sizes)]


def _most_bytes(entry: Mapping[str, Any]) -> int:
    ports = list(map(Port.from_manifest, (*entry["inputs"], *entry["outputs"])))
    return _starts([port.bytes_at_bounds(entry["dimensions"]) for port in ports])[-1]


class _Emulated:
    entries: Mapping[str, Any]  # as the manifest or the model file describes them

    def __init__(self, guest: Guest, name: str) -> None:
        self.guest, self._name, self._lock, self._process = guest, name, threading.Lock(), os.getpid()
        self.context = guest.reserve(CONTEXT_BYTES)
        self._tensors, self._room = 0, -1

    @property
    def _turn(self) -> "threading.Lock":
        if os.getpid() != self._process:  # Parent and child would read each other's answers.
            raise Error("a library that runs under an emulator stays with the process that loaded it: load it again")
        return self._lock

    def __getstate__(self) -> NoReturn:
        raise Error("a library that runs under an emulator cannot be pickled or copied: load it again")

    def _call(self, function: str, *arguments: int) -> int:
        return self.guest.call(f"{self._name}_{function}", self.context, *arguments)

    def _send(self, inputs: Arrays, outputs: Arrays) -> list[int]:
        """The address of each. Memory there is never freed, so the first call takes enough for the largest."""
        *starts, needed = _starts([each.nbytes for each in (*inputs, *outputs)])
        if needed > self._room:
            self._room = max(needed, *map(_most_bytes, self.entries.values()))
            self._tensors = self.guest.reserve(self._room)
        for start, array in zip(starts, inputs, strict=False):
            self.guest.write(self._tensors + start, array)
        return [self._tensors + start for start in starts]

    def _receive(self, addresses: Sequence[int], outputs: Arrays) -> None:
        for address, array in zip(addresses, outputs, strict=True):
            self.guest.read(address, array)

    def _split(self, entry: str, arrays: Arrays) -> tuple[Arrays, Arrays, Arrays]:
        inputs, outputs = (len(self.entries[entry][each]) for each in ("inputs", "outputs"))
        return arrays[:inputs], arrays[inputs : inputs + outputs], arrays[inputs + outputs :]

    def use_variant(self, variant: int) -> None:
        self.guest.write(self.context, np.array([variant], self.guest.word))

    def reset(self) -> None:
        with self._turn:
            if status := self._call("reset"):
                raise Error(describe_status(status))


def _reported_axes(entry: Mapping[str, Any]) -> int:
    return sum(len(port.get("reported", ())) for port in entry["outputs"])


def _argument_count(entry: Mapping[str, Any]) -> int:
    return 1 + sum(len(entry[each]) for each in ("dimensions", "inputs", "outputs")) + _reported_axes(entry)


def _seed_words(seed: int, target: Target) -> list[int]:
    """32-bit Arm passes 64 bits in an even and an odd register, and so skips the one after the context."""
    if target.machine.architecture == "wasm32":
        return [seed]
    return [seed % 2**64] if target.machine.word_bytes == 8 else [0, seed % 2**32, (seed >> 32) % 2**32]


class EmulatedContext(_Emulated):
    """As native.Context."""

    def __init__(self, folder: Path, manifest: Manifest, target: Target, start: Start | None = None) -> None:
        name, self.description, self.entries = manifest["name"], manifest, manifest["entries"]
        functions = {"init": 5, "reset": 1} | {entry: _argument_count(each) for entry, each in self.entries.items()}
        functions |= manifest.get("task", {}).get("functions", {})
        functions |= {"seed": 1 + len(_seed_words(0, target))} if manifest.get("has_noise") else {}
        functions = {f"{name}_{each}": count for each, count in functions.items()}
        guest = start(functions) if start else start_guest(folder, name, functions, target)
        super().__init__(guest, name)
        weights, memory_bytes = read_weights(folder, manifest), manifest["memory_bytes"]
        placed = (0, 0) if weights is None else (guest.place(weights, is_constant=True), weights.size)
        check_init(self._call("init", *placed, guest.reserve(memory_bytes), memory_bytes), folder, manifest)
        self._reported = guest.reserve(max(map(_reported_axes, self.entries.values())) * guest.word.itemsize)
        self._task_calls, self._target = GuestCalls(self._call, guest), target

    def seed(self, seed: int) -> None:
        with self._turn:
            if status := self._call("seed", *_seed_words(seed, self._target)):
                raise Error(describe_status(status))

    @contextmanager
    def task_calls(self) -> Iterator[Calls]:
        with self._turn:
            yield self._task_calls

    def call(self, entry: str, sizes: list[int], arrays: Arrays) -> int:
        inputs, outputs, reported = self._split(entry, arrays)
        places = [self._reported + number * self.guest.word.itemsize for number in range(len(reported))]
        with self._turn:
            addresses = self._send(inputs, outputs)
            status = self._call(entry, *sizes, *addresses, *places)
            self._receive(addresses[len(inputs) :], outputs)
            for size, found in zip(reported, self.guest.words_at(self._reported, len(reported)), strict=True):
                size[0] = found
        return status


class EmulatedPackedContext(_Emulated):
    """As packed.PackedContext."""

    def __init__(
        self, folder: Path, manifest: Manifest, model: Path, target: Target, start: Start | None = None
    ) -> None:
        functions = {f"{RUNTIME}_{each}": count for each, count in _RUNTIME_FUNCTIONS.items()}
        header, guest = (
            read_header(model),
            start(functions) if start else start_guest(folder, RUNTIME, functions, target),
        )
        super().__init__(guest, RUNTIME)
        contents, self._answers = packed.read_model(model), guest.place(np.zeros(2, guest.word))
        whole = guest.place(contents, is_constant=True), contents.size
        guest.call(f"{RUNTIME}_memory_bytes", *whole, self._answers)
        needed = guest.words_at(self._answers, 1)[0]
        status = self._call("init", *whole, guest.reserve(needed), needed)
        packed.check_model_init(status, folder, manifest, model, self._missing)
        with packed.reading_description(model):
            self.description = read_description(contents, header)
            self.entries = packed.entries_in(self.description)
            self._calls = {name: self._prepare(name, each) for name, each in self.entries.items()}

    def _prepare(self, name: str, entry: dict[str, Any]) -> tuple[packed.Tensors, int, int]:
        """Its tensors, their place in the guest, and that of its name."""
        tensors = packed.Tensors(entry)
        text = np.frombuffer(name.encode() + b"\0", np.uint8)
        return tensors, self.guest.reserve(len(tensors.words) * self.guest.word.itemsize), self.guest.place(text)

    def seed(self, seed: int) -> None:
        if status := self.call("seed", [], [np.array(seed, np.int64)]):
            raise Error(describe_status(status))

    def _missing(self) -> list[bytes]:
        self._call("missing", self._answers, self._answers + self.guest.word.itemsize)
        return list(map(self._text_at, self.guest.words_at(self._answers, 2)))

    def _text_at(self, address: int) -> bytes:
        text, byte = b"", np.empty(1, np.uint8)
        while len(text) < _LONGEST_NAME and not text.endswith(b"\0"):
            self.guest.read(address + len(text), byte)
            text += byte.tobytes()
        return text.rstrip(b"\0")

    def call(self, entry: str, sizes: list[int], arrays: Arrays) -> int:
        (inputs, outputs, reported), (tensors, place, name) = self._split(entry, arrays), self._calls[entry]
        first_output = place + len(inputs) * packed.TENSOR_WORDS * self.guest.word.itemsize
        with self._turn:
            addresses = self._send(inputs, outputs)
            tensors.set_shapes(arrays)
            tensors.words[:: packed.TENSOR_WORDS] = [*addresses]
            self.guest.write(place, np.array(tensors.words, self.guest.word))
            status = self._call("run", name, place, len(inputs), first_output, len(outputs))
            if status == BAD_KERNEL:
                raise packed.cannot_go_on(self._missing())
            self._receive(addresses[len(inputs) :], outputs)
            words = self.guest.words_at(place, len(tensors.words))
            for at, size in zip(tensors.reported, reported, strict=True):
                size[0] = words[at]
        return status
