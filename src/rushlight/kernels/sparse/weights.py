"""[columns, depth] weights without their zeros, as sparse.h lays them out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight import c_source
from rushlight.kernels.gemm.blocking import COLUMN_BLOCK

_SLICE = c_source.constants("kernels/sparse/sparse.h")["RL_SLICE"]
DEEPEST = np.iinfo(np.uint16).max + 1


def _slices(weight: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The columns in the order in which they are stored, and where each slice starts."""
    lengths = np.pad(np.count_nonzero(weight, axis=1), (0, -len(weight) % _SLICE))
    order = np.lexsort((lengths, np.arange(len(lengths)) // COLUMN_BLOCK))
    return order, np.append(0, lengths[order].reshape(-1, _SLICE).max(1).cumsum() * _SLICE)


def stored_count(weight: NDArray[Any]) -> int:
    return int(_slices(weight)[1][-1])


def sparse_bytes(weight: NDArray[Any]) -> int:
    return stored_count(weight) * (4 + 2) + 2 * len(weight)


def compressed(weight: NDArray[Any]) -> dict[str, NDArray[Any]]:
    order, starts = _slices(weight)
    columns, depths = weight.nonzero()
    turns, stored = np.arange(len(columns)) - np.searchsorted(columns, columns), order.argsort()[columns]
    at = starts[stored // _SLICE] + turns * _SLICE + stored % _SLICE
    values, places = np.zeros(starts[-1], np.float32), np.zeros(starts[-1], np.uint16)
    values[at], places[at] = weight[columns, depths], depths
    owners = (order % COLUMN_BLOCK).astype(np.uint8)
    return {"values": values, "places": places, "starts": starts.astype(np.int32), "owners": owners}
