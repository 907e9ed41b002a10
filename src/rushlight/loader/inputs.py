"""Turns what the caller passed into the arrays that C reads, or says what is wrong with it."""

import sys
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error
from rushlight.size_formulas import evaluate, names_in

Port = dict[str, Any]
_KINDS = {"f": "floating-point", "i": "integer", "u": "integer", "b": "bool"}


def is_tensor(value: object) -> bool:
    """Whoever has a tensor has imported torch already."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_array(value: Any, port: Port) -> NDArray[Any]:
    """Dense, aligned and of the port's dtype. Width is converted; floats, integers and bools are not mixed up."""
    name, wanted = port["name"], np.dtype(port["dtype"])
    try:
        if is_tensor(value):
            value = (value.float() if value.is_floating_point() and value.itemsize < 4 else value).numpy(force=True)
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise Error(f"input {name!r} is not a dense array: {error}") from error
    if array.dtype != wanted:
        if _KINDS.get(array.dtype.kind) != _KINDS[wanted.kind]:
            found = type(value).__name__ if array.dtype.kind in "OUS" else array.dtype
            raise Error(f"input {name!r} must be a {_KINDS[wanted.kind]} array ({wanted}), not {found}")
        converted = array.astype(wanted, order="C")
        if wanted.kind != "f" and not np.array_equal(converted, array):
            raise Error(f"input {name!r} holds values that do not fit in {wanted}")
        return converted
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def find_sizes(arrays: Sequence[NDArray[Any]], ports: Sequence[Port], dimensions: Sequence[Port]) -> dict[str, int]:
    """Checks each array's shape, and reads the dynamic sizes off them."""
    ranges = {each["name"]: range(each["min"], each["max"] + 1) for each in dimensions}
    sizes: dict[str, int] = {}
    for array, port in zip(arrays, ports, strict=True):
        if list(array.shape) == port["shape"]:
            continue
        for formula, actual in zip(port["shape"], array.shape, strict=False):
            for name in names_in(formula) - sizes.keys():
                sizes[name] = _solve(formula, name, ranges[name], actual)
        if array.ndim != len(port["shape"]) or array.shape != tuple(evaluate(each, sizes) for each in port["shape"]):
            expected = ", ".join(_describe(formula, ranges) for formula in port["shape"])
            agreed = " (dynamic sizes must agree between inputs)" * (bool(ranges) and len(ports) > 1)
            raise Error(f"input {port['name']!r} must have shape ({expected}), not {array.shape}{agreed}")
    return sizes


def _solve(formula: Any, name: str, candidates: range, actual: int) -> int:
    """The nearest value in range. An input's size grows with its one dimension."""
    place = bisect_left(candidates, actual, key=lambda size: evaluate(formula, {name: size}))
    return candidates[min(place, len(candidates) - 1)]


def _describe(formula: Any, ranges: dict[str, range]) -> str:
    if not (names := names_in(formula)):
        return str(formula)
    low, high = (evaluate(formula, {name: ranges[name][end] for name in names}) for end in (0, -1))
    return f"{low} to {high}"
