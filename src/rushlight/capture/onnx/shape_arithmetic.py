"""ONNX computes shapes in tensors. Here those nodes run at build time, on sizes that may be dynamic."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np
import sympy
import torch
from numpy.typing import NDArray

from rushlight.capture.onnx.extents import at_most, blocks, equal, extent, least, most, quotient, settled
from rushlight.capture.onnx.node import RULES, Node, dtype_of
from rushlight.capture.onnx.tensors import Tensor
from rushlight.ir.sizes import Size, dimensions_in, simplified

MOST_SIZES = 64  # in a tensor that may be a shape, or a list of paddings
_EXACT = 1 << 24  # float32 holds every integer up to here
_MOST_DIVISOR = 1024


class _NotSizesError(Exception):
    """The node must run on the data."""


def elements(tensor: Any) -> NDArray[Any] | None:
    """As integers, fractions and dynamic sizes, if they are few and known."""
    if not isinstance(tensor, Tensor) or tensor.data is None:
        return getattr(tensor, "sizes", None)
    if tensor.count > MOST_SIZES or not all(map(math.isfinite, numbers := tensor.data.flatten().tolist())):
        return None
    return np.array([simplified(sympy.Rational(each)) for each in numbers], object).reshape(tensor.shape)


def evaluated(node: Node) -> list[Tensor] | None:
    """The outputs of a node that reads dynamic sizes and constants alone."""
    if not any(getattr(each, "sizes", None) is not None for each in node.inputs):
        return None
    if any(each is not None and elements(each) is None for each in node.inputs):
        return None
    try:
        if node.operator in MOVES:
            return _moved(node)
        return [_computed(node)] if node.operator in ARITHMETIC else None
    except _NotSizesError:
        return None


def _moved(node: Node) -> list[Tensor]:
    """The node's own rule moves each size's number."""
    table: list[Size] = []
    inputs = list(node.inputs)
    for place in MOVES[node.operator] or range(len(inputs)):
        sizes: Any = elements(inputs[place])
        inputs[place] = node.graph.constant(torch.arange(len(table), len(table) + sizes.size).reshape(sizes.shape))
        table += sizes.flat
    if node.attrs.get("reduction", "none") != "none":
        raise _NotSizesError
    results = RULES[node.operator](replace(node, inputs=inputs), *inputs, **node.attrs)
    numbers = [each.data for each in (results if isinstance(results, list) else [results])]
    if any(each is None for each in numbers):
        raise _NotSizesError
    return [node.graph.of_sizes(np.array(table, object)[each.numpy()], node.inputs[0].dtype) for each in numbers]


def _computed(node: Node) -> Tensor:
    function: Callable[..., Size]
    arrays: list[Any] = [*map(elements, node.inputs)]
    name, dtype = node.operator, node.inputs[node.operator == "Where"].dtype
    if name in ("Cast", "CastLike"):
        dtype = dtype_of(node.attrs["to"]) if name == "Cast" else node.inputs[1].dtype
        function, arrays = partial(_cast, dtype), arrays[:1]
    elif name in _REDUCTIONS:
        if node.inputs[0].rank != 1 or node.attrs.get("noop_with_empty_axes"):
            raise _NotSizesError
        total = reduce(_REDUCTIONS[name], map(_whole, arrays[0]))
        function, arrays = simplified, [np.array([total] if node.attrs.get("keepdims", 1) else total, object)]
    elif dtype.is_floating_point and name in ("Mul", *_ON_FLOATS):
        function = partial(_float_product, dtype) if name == "Mul" else _ON_FLOATS[name]
    else:
        function = partial(_on_whole_numbers, partial(_ON_INTEGERS[name], **node.attrs))
    sizes = np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)
    if any(dtype == torch.float32 and _is_whole(each) and max(map(abs, extent(each))) > _EXACT for each in sizes.flat):
        raise _NotSizesError
    return node.graph.of_sizes(sizes, torch.bool if name in _TESTS else dtype)


def _is_whole(size: Size) -> bool:
    return isinstance(size, int) or sympy.fraction(sympy.together(size))[1] == 1


def _whole(size: Size) -> Size:
    if not _is_whole(size):
        raise _NotSizesError
    return size


def _on_whole_numbers(function: Callable[..., Size], *sizes: Size) -> Size:
    return settled(function(*(each if each is None else _whole(each) for each in sizes)))


def _not_negative(size: Size, least: int = 0) -> Size:
    if extent(size)[0] < least:
        raise _NotSizesError
    return size


def _rounded(divide: Callable[[Size, Size], Size], size: Size) -> Size:
    count, divisor = map(simplified, sympy.fraction(sympy.together(size)))
    return divide(count, _not_negative(divisor, 1))


floored, ceiled = partial(_rounded, quotient), partial(_rounded, blocks)


def _truncated(count: Size, divisor: Size) -> Size:
    if isinstance(count, int) and isinstance(divisor, int):
        return int(Fraction(count, divisor))
    return quotient(most(count, 0), _not_negative(divisor, 1)) - quotient(most(-count, 0), divisor)


def _cast(dtype: torch.dtype, size: Size) -> Size:
    if dtype.is_floating_point:
        return size
    if dtype == torch.bool:
        return 1 - equal(_whole(size), 0)
    low, high = extent(size := _rounded(_truncated, size))
    if low < torch.iinfo(dtype).min or high > torch.iinfo(dtype).max:
        raise _NotSizesError
    return size


def scaled(size: Size, factor: float, dtype: torch.dtype = torch.float32) -> Size | None:
    """As a fraction that rounds up and down as the product in floats does, at every size. None if there is none."""
    narrow: Any = np.float32 if dtype == torch.float32 else np.float64
    low, high = extent(size)
    if isinstance(size, int):
        return simplified(sympy.Rational(float(narrow(size) * narrow(factor))))
    if max(-low, high) > _EXACT:
        return None
    ratio, values = Fraction(factor).limit_denominator(_MOST_DIVISOR), np.arange(low, high + 1)
    found, exact = values.astype(narrow) * narrow(factor), values * ratio.numerator / ratio.denominator
    is_same = all((each(found) == each(exact)).all() for each in (np.floor, np.ceil)) and np.allclose(
        found, exact, 1e-6
    )
    return simplified(size * sympy.Rational(ratio)) if is_same else None


def _float_product(dtype: torch.dtype, a: Size, b: Size) -> Size:
    size, factor = (a, b) if _is_whole(a) else (b, a)
    if _is_whole(factor):
        return simplified(a * b)
    if dimensions_in(factor) or (result := scaled(_whole(size), float(factor), dtype)) is None:
        raise _NotSizesError
    return result


def _float_quotient(count: Size, divisor: Size) -> Size:
    """Rounding to float32 never takes a quotient of exact integers across an integer."""
    return simplified(sympy.cancel(sympy.S(_whole(count)) / _not_negative(_whole(divisor), 1)))


def _power(base: Size, exponent: Size) -> Size:
    if not isinstance(exponent, int) or not 0 <= exponent <= 4:
        raise _NotSizesError
    return base**exponent


def _remainder(count: Size, divisor: Size, fmod: int = 0) -> Size:
    return count - divisor * (_truncated if fmod else quotient)(count, _not_negative(divisor, 1))


def _clipped(size: Size, low: Size | None = None, high: Size | None = None) -> Size:
    size = size if low is None else most(size, low)
    return size if high is None else least(size, high)


# With the inputs that hold the elements. None stands for all.
MOVES: dict[str, Sequence[int] | None] = {"Concat": None, "ScatterND": (0, 2), "ScatterElements": (0, 2)}
MOVES |= dict.fromkeys(["Gather", "GatherND", "GatherElements", "Slice", "Split", "Expand", "Tile"], (0,))
MOVES |= dict.fromkeys(["Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"], (0,))
_TESTS: dict[str, Callable[..., Size]] = {
    "Equal": equal,
    "LessOrEqual": at_most,
    "GreaterOrEqual": lambda a, b: at_most(b, a),
    "Less": lambda a, b: at_most(a + 1, b),
    "Greater": lambda a, b: at_most(b + 1, a),
}
_ON_INTEGERS: dict[str, Callable[..., Size]] = {
    **_TESTS,
    **{name: getattr(operator, name.lower()) for name in ("Add", "Sub", "Mul", "Neg")},
    "Div": _truncated,
    "Mod": _remainder,
    "Pow": _power,
    "Clip": _clipped,
    "Floor": floored,
    "Ceil": ceiled,
    "And": least,
    "Or": most,
    "Not": lambda a: 1 - a,
    "Abs": lambda a: most(a, -a),
    "Min": lambda *sizes: reduce(least, sizes),
    "Max": lambda *sizes: reduce(most, sizes),
    "Where": lambda test, yes, no: test * yes + (1 - test) * no,
}
_ON_FLOATS: dict[str, Callable[..., Size]] = {"Div": _float_quotient, "Floor": floored, "Ceil": ceiled}
_REDUCTIONS = {"ReduceProd": operator.mul, "ReduceSum": operator.add, "ReduceMin": least, "ReduceMax": most}
ARITHMETIC = {*_ON_INTEGERS, *_REDUCTIONS, "Cast", "CastLike"}
