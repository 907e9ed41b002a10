"""Turns what the caller passed into the arrays that C reads, or says what is wrong with it."""

import math
import sys
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error
from rushlight.size_formulas import Formula, evaluate, names_in

_KINDS = {"f": "floating-point", "i": "integer", "u": "integer", "b": "bool", "c": "complex"}

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Port:
    """An input or output tensor. Along the `reported` axes, `shape` is only the most that the data can give."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[Formula, ...]
    reported: tuple[int, ...]

    @classmethod
    def from_manifest(cls, port: dict[str, Any]) -> Self:
        return cls(port["name"], np.dtype(port["dtype"]), tuple(port["shape"]), tuple(port.get("reported", ())))

    def shape_at(self, sizes: dict[str, int]) -> Shape:
        return tuple(evaluate(size, sizes) for size in self.shape) if sizes else self.shape

    def bytes_at_bounds(self, dimensions: Sequence[dict[str, Any]]) -> int:
        return math.prod(self.shape_at({each["name"]: each["max"] for each in dimensions})) * self.dtype.itemsize


def is_tensor(value: object) -> bool:
    """Whoever has a tensor has imported torch already."""
    return type(value) is not np.ndarray and isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def as_array(value: Any, port: Port) -> NDArray[Any]:
    """Dense, aligned and of the port's dtype. Width is converted; floats, integers and bools are not mixed up."""
    array = value if type(value) is np.ndarray else _to_numpy(value, port)
    if array.dtype == port.dtype:
        flags = array.flags
        return array if flags.c_contiguous and flags.aligned else array.copy()
    kind = _KINDS[port.dtype.kind]
    if _KINDS.get(array.dtype.kind) != kind:
        found = array.dtype if hasattr(value, "dtype") else type(value).__name__
        raise Error(f"input {port.name!r} must hold {kind} values ({port.dtype}), not {found}")
    converted = array.astype(port.dtype, order="C")
    if kind == "integer" and not np.array_equal(converted, array):
        raise Error(f"input {port.name!r} holds values that do not fit in {port.dtype}")
    return converted


def _to_numpy(value: Any, port: Port) -> NDArray[Any]:
    try:
        if is_tensor(value):  # NumPy lacks PyTorch's narrow floats.
            value = (value.float() if value.itemsize < 4 and value.is_floating_point() else value).numpy(force=True)
        return np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise Error(f"input {port.name!r} is not a dense array: {error}") from error


def find_sizes(shapes: Sequence[Shape], ports: Sequence[Port], ranges: dict[str, range]) -> dict[str, int]:
    """Checks the inputs' shapes, and reads the dynamic sizes off them."""
    sizes: dict[str, int] = {}
    unsettled = [(port, shape) for port, shape in zip(ports, shapes, strict=True) if shape != port.shape]
    if not unsettled:
        return sizes
    axes = [(names_in(f), f, actual) for port, shape in unsettled for f, actual in zip(port.shape, shape, strict=False)]
    for names, formula, actual in sorted(axes, key=lambda axis: len(axis[0])):  # A sum of sizes comes after its parts.
        for name in names - sizes.keys():
            sizes[name] = _solve(formula, name, ranges, sizes, actual)
    sizes = {name: sizes.get(name, candidates[0]) for name, candidates in ranges.items()}
    for port, shape in unsettled:
        if len(shape) != len(port.shape) or shape != port.shape_at(sizes):
            expected = ", ".join(_describe(formula, ranges) for formula in port.shape) + "," * (len(port.shape) == 1)
            agreed = " (dynamic sizes must agree between inputs)" * (bool(ranges) and len(ports) > 1)
            raise Error(f"input {port.name!r} must have shape ({expected}), not {shape}{agreed}")
    return sizes


def _solve(formula: Formula, name: str, ranges: dict[str, range], known: dict[str, int], actual: int) -> int:
    """The nearest value in range. An input's size grows with its dimensions."""
    candidates, others = ranges[name], {each: ranges[each][0] for each in ranges} | known
    if formula == name:
        return min(max(actual, candidates[0]), candidates[-1])
    place = bisect_left(candidates, actual, key=lambda size: evaluate(formula, others | {name: size}))
    return candidates[min(place, len(candidates) - 1)]


def _describe(formula: Formula, ranges: dict[str, range]) -> str:
    if not (names := names_in(formula)):
        return str(formula)
    low, high = (evaluate(formula, {name: ranges[name][end] for name in names}) for end in (0, -1))
    return f"{low} to {high}"
