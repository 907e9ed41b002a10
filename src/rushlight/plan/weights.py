"""Places the weights that Plans read. Equal ones are stored once."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from rushlight.plan.memory import aligned
from rushlight.plan.steps import Plan
from rushlight.plan.views import Buffer
from rushlight.weights_file import HEADER_BYTES


@dataclass(frozen=True)
class Weights:
    offsets: dict[Buffer, int]
    arrays: dict[int, NDArray[Any]]  # by offset in the file
    size: int
    digest: bytes


def place_weights(plans: Iterable[Plan], last: Iterable[Buffer] = ()) -> Weights:
    """In order of use, so that an inference reads the file from start to end."""
    return place_buffers([*(buffer for plan in plans for buffer in plan.buffers()), *last])


def place_buffers(buffers: Iterable[Buffer], start: int = HEADER_BYTES) -> Weights:
    offsets: dict[Buffer, int] = {}
    arrays: dict[int, NDArray[Any]] = {}
    by_digest: dict[bytes, int] = {}
    size = start
    for buffer in dict.fromkeys(buffers):
        if buffer.data is None:
            continue
        offsets[buffer] = by_digest.setdefault(buffer.digest, size)
        if offsets[buffer] == size:
            arrays[size] = buffer.data
            size += aligned(max(buffer.data.nbytes, 1))
    return Weights(offsets, arrays, size, hashlib.sha256(b"".join(by_digest)).digest())
