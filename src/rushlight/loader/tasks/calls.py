"""Calls a task's C functions, whose arguments are sizes and addresses."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Calls(ABC):
    """Memory from `reserve` and `place` lasts until `release`."""

    word: np.dtype[Any]

    def __init__(self, call: Callable[..., int]) -> None:
        self.call = call  # takes a function's name, and its arguments after the context

    @abstractmethod
    def reserve(self, count: int) -> int: ...

    @abstractmethod
    def place(self, array: NDArray[Any]) -> int: ...

    @abstractmethod
    def release(self) -> None: ...

    @abstractmethod
    def read(self, address: int, dtype: DTypeLike, count: int = 1) -> NDArray[Any]: ...

    def text_at(self, address: int, count: int) -> str:
        return self.read(address, np.uint8, count).tobytes().decode()

    def record(self, **fields: str | None) -> np.dtype[Any]:
        """A C struct. None is a pointer or a size."""
        return np.dtype([(name, self.word if type is None else type) for name, type in fields.items()], align=True)


class NativeCalls(Calls):
    word = np.dtype(np.uintp)

    def __init__(self, call: Callable[..., int]) -> None:
        super().__init__(call)
        self._held: list[NDArray[Any]] = []

    def reserve(self, count: int) -> int:
        return self.place(np.empty(count, np.uint8))

    def place(self, array: NDArray[Any]) -> int:
        self._held.append(array := np.require(array, requirements=["C", "A"]))
        return int(array.ctypes.data)

    def release(self) -> None:
        self._held.clear()

    def read(self, address: int, dtype: DTypeLike, count: int = 1) -> NDArray[Any]:
        ctypes.memmove((array := np.empty(count, dtype)).ctypes.data, int(address), array.nbytes)
        return array
