"""Arrays as C sees them."""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.loader.api import ALIGNMENT

_OBJECT_HEADER_BYTES = object.__basicsize__
_WORTH_ALIGNING = 64 * 1024  # bytes. It takes a microsecond.
_pointer_at = ctypes.c_void_p.from_address


def pointer(array: NDArray[Any]) -> ctypes.c_void_p:
    """Reads what NumPy's PyArray_DATA does, the array's first field. `array.ctypes` is slower than a small model."""
    return _pointer_at(id(array) + _OBJECT_HEADER_BYTES)


def with_size(array: NDArray[Any] | None) -> tuple[ctypes.c_void_p | None, ctypes.c_size_t]:
    return (None, ctypes.c_size_t(0)) if array is None else (pointer(array), ctypes.c_size_t(array.nbytes))


def _gap_to_cache_line(array: NDArray[Any]) -> int:
    return -(pointer(array).value or 0) % ALIGNMENT


def aligned_zeros(count: int) -> NDArray[np.uint8]:
    room = np.zeros(count + ALIGNMENT, np.uint8)
    return room[_gap_to_cache_line(room) :][:count]


def aligned_empty(shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    room = np.empty(math.prod(shape) * dtype.itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, room, _gap_to_cache_line(room))


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself if it starts at a cache line, and else a copy that does."""
    if not _gap_to_cache_line(array):
        return array
    (copy := aligned_empty(array.shape, array.dtype))[...] = array
    return copy


def allocator(shape: Sequence[int], dtype: np.dtype[Any]) -> Callable[[], NDArray[Any]]:
    """A large array starts at a cache line, since a vector that is stored across two takes twice as long."""
    is_large = math.prod(shape) * dtype.itemsize >= _WORTH_ALIGNING
    return partial(aligned_empty, shape, dtype) if is_large else partial(np.empty, shape, dtype)
