"""Calls a task's C functions in an emulator."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rushlight.loader.guests import Guest
from rushlight.loader.tasks.calls import Calls


class GuestCalls(Calls):
    """A guest never frees memory, so one block serves until it is too small."""

    def __init__(self, call: Callable[..., int], guest: Guest) -> None:
        super().__init__(call)
        self.word, self._guest = guest.word, guest
        self._block = self._size = self._used = 0

    def reserve(self, count: int) -> int:
        count += 16 - count % 16
        if self._used + count > self._size:
            size = count + self._size + self._used
            self._block, self._size, self._used = self._guest.reserve(size), size, 0
        self._used += count
        return self._block + self._used - count

    def place(self, array: NDArray[Any]) -> int:
        self._guest.write(address := self.reserve(array.nbytes), np.ascontiguousarray(array))
        return address

    def release(self) -> None:
        self._used = 0

    def read(self, address: int, dtype: DTypeLike, count: int = 1) -> NDArray[Any]:
        self._guest.read(int(address), array := np.empty(count, dtype))
        return array
