"""A library inside an emulator, with memory of its own."""

import os
import struct
import subprocess
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from rushlight import c_source
from rushlight.c_source import ALIGNMENT
from rushlight.errors import CannotRunError, Error, first_line
from rushlight.loader.folder import file_in, require_file
from rushlight.toolchain.emulators import WASMTIME, Emulator, emulator_for, obstacle_to_running
from rushlight.toolchain.targets import Target

_RESERVE, _WRITE, _READ, _CALL = c_source.enumeration("toolchain/monitor/monitor.c", "request").values()
_REQUEST = struct.Struct("<3Q")
_WASM_PAGE = 65536


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)


class Guest(ABC):
    """Arrays are dense. `word` is the type of an address or a size there."""

    word: np.dtype[Any]

    @abstractmethod
    def reserve(self, count: int, is_constant: bool = False) -> int:
        """The address of so many bytes, which are never freed."""

    @abstractmethod
    def write(self, address: int, array: NDArray[Any]) -> None: ...

    @abstractmethod
    def read(self, address: int, array: NDArray[Any]) -> None: ...

    @abstractmethod
    def call(self, function: str, *arguments: int) -> int: ...

    def place(self, array: NDArray[Any], is_constant: bool = False) -> int:
        address = self.reserve(array.nbytes, is_constant)
        self.write(address, array)
        return address

    def words_at(self, address: int, count: int) -> list[int]:
        self.read(address, words := np.empty(count, self.word))
        return list(map(int, words))


def _no_room(count: int, emulator: Emulator) -> Error:
    return CannotRunError(f"the machine that {emulator.name} emulates has no room for {count:,} more bytes")


class Qemu(Guest):
    """The static library, linked with a monitor that takes requests through pipes."""

    def __init__(self, archive: Path, functions: Mapping[str, int], target: Target, emulator: Emulator) -> None:
        from rushlight.toolchain.monitor import link_monitor

        self.word, self._emulator = np.dtype(f"<u{target.machine.word_bytes}"), emulator
        self._numbers = {name: number for number, name in enumerate(functions)}
        self.stack_used = 0  # by the deepest call so far, in firmware
        with tempfile.TemporaryDirectory(prefix="rushlight-") as scratch:
            program = link_monitor(archive, functions, target, Path(scratch))
            self._log = tempfile.TemporaryFile()  # noqa: SIM115
            self._process = subprocess.Popen(
                [emulator.name, *emulator.arguments, program],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                bufsize=0,
                cwd=scratch,  # where a core dump would go
            )
            weakref.finalize(self, _stop, self._process, self._log, os.getpid())
            self._arguments = self.reserve(max(functions.values()) * self.word.itemsize)

    def reserve(self, count: int, is_constant: bool = False) -> int:
        self._ask(_RESERVE, count, is_constant, answer=(address := np.empty(1, "<u8")))
        if not address[0]:
            raise _no_room(count, self._emulator)
        return int(address[0])

    def write(self, address: int, array: NDArray[Any]) -> None:
        self._ask(_WRITE, address, array.nbytes, sent=array)

    def read(self, address: int, array: NDArray[Any]) -> None:
        self._ask(_READ, address, array.nbytes, answer=array)

    def call(self, function: str, *arguments: int) -> int:
        self.write(self._arguments, np.array(arguments, self.word))
        self._ask(_CALL, self._numbers[function], self._arguments, answer=(answer := np.empty(2, "<i8")))
        self.stack_used = max(self.stack_used, int(answer[1]))
        return int(answer[0])

    def log(self) -> str:
        """All that the emulator has printed."""
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def _ask(self, *request: int, sent: NDArray[Any] | None = None, answer: NDArray[Any] | None = None) -> None:
        assert self._process.stdin and self._process.stdout
        try:
            _move(self._process.stdin.write, np.frombuffer(_REQUEST.pack(*request), np.uint8))
            _move(self._process.stdin.write, sent)
            _move(self._process.stdout.readinto, answer)  # type: ignore[attr-defined]
        except BaseException as error:
            # After half a request, the next would get this one's answer.
            self._process.kill()
            self._process.wait()
            if not isinstance(error, BrokenPipeError):
                raise
            said = self.log().strip().rpartition("\n")[2]
            raise Error(f"the library stopped under {self._emulator.name}, so load it again. {said}".strip()) from None


def _move(pipe_end: Any, array: NDArray[Any] | None) -> None:
    rest = memoryview(b"") if array is None else _bytes_of(array).data
    while rest:
        if not (moved := pipe_end(rest)):
            raise BrokenPipeError
        rest = rest[moved:]


def _stop(process: subprocess.Popen[bytes], log: IO[bytes], parent: int) -> None:
    if os.getpid() == parent:
        with process, log:
            process.kill()


class Wasmtime(Guest):
    def __init__(self, path: Path, functions: Mapping[str, int]) -> None:
        import wasmtime

        self.word, self._store, self._trap = np.dtype("<u4"), wasmtime.Store(), wasmtime.Trap
        try:
            module = wasmtime.Module(self._store.engine, path.read_bytes())
        except wasmtime.WasmtimeError as error:
            raise Error(f"{path} is cut short or is not a library: build the model again") from error
        if imported := [str(each.name) for each in module.imports]:
            raise CannotRunError(f"it imports {', '.join(imported)}, which an emulator lacks")
        exports: dict[str, Any] = dict(wasmtime.Instance(self._store, module, []).exports(self._store))
        if not exports.keys() >= {*functions, "memory", "__heap_base"}:
            raise Error(f"{path} is another build's: build the model again")
        self._exports, self._memory, self._top = exports, exports["memory"], exports["__heap_base"].value(self._store)

    def reserve(self, count: int, is_constant: bool = False) -> int:
        start = self._top + -self._top % ALIGNMENT
        if start + count >= 2**31:
            raise _no_room(count, WASMTIME)
        self._top = start + count
        self._memory.grow(self._store, max(0, self._top // _WASM_PAGE + 1 - self._memory.size(self._store)))
        return int(start)

    def _view(self, address: int, array: NDArray[Any]) -> NDArray[np.uint8]:
        return np.frombuffer(self._memory.get_buffer_ptr(self._store, array.nbytes, address), np.uint8)

    def write(self, address: int, array: NDArray[Any]) -> None:
        self._view(address, array)[:] = _bytes_of(array)

    def read(self, address: int, array: NDArray[Any]) -> None:
        _bytes_of(array)[:] = self._view(address, array)

    def call(self, function: str, *arguments: int) -> int:
        try:
            return int(self._exports[function](self._store, *arguments))
        except self._trap as error:
            raise Error(f"the library stopped under wasmtime: {first_line(error)}") from error


def start_guest(folder: Path, name: str, functions: Mapping[str, int], target: Target) -> Guest:
    """`functions` has the number of arguments of each one that will be called."""
    emulator = emulator_for(target)
    if obstacle := obstacle_to_running(target):
        raise CannotRunError(obstacle)
    assert emulator
    path = file_in(
        folder, target.library_of(name, target.machine.variants[0]) if emulator is WASMTIME else f"lib{name}.a"
    )
    require_file(path)
    return Wasmtime(path, functions) if emulator is WASMTIME else Qemu(path, functions, target, emulator)
