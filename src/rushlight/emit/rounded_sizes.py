"""Sizes that a model computes in floats and rounds, such as int(n * 1.5), in whole-number arithmetic."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy

from rushlight.ir.sizes import Dimension, Size, dimensions_in, quotient

_MOST_POINTS = 10_000_000
_LARGEST_DENOMINATOR = 1_000_000
_DIVISIONS = ("IntTrueDiv", "FloatTrueDiv")
ROUNDINGS = {"TruncToInt": np.trunc, "FloorToInt": np.floor, "CeilToInt": np.ceil}
_IN_NUMPY: dict[str, Callable[..., Any]] = {"Add": np.add, "Mul": np.multiply, "Min": np.minimum, "Max": np.maximum}
_IN_NUMPY |= {"FloorDiv": np.floor_divide, "CleanDiv": np.floor_divide, "Mod": np.mod, "PythonMod": np.mod}
_IN_NUMPY |= dict.fromkeys(_DIVISIONS, np.divide) | {"Pow": np.power}


@cache
def in_whole_numbers(rounded: sympy.Expr) -> Size | None:
    """A division of integers, if that is found to give what floats give at every size in range."""
    numerator, denominator = sympy.fraction(sympy.together(_as_fraction(rounded.args[0])))
    sign = -1 if type(rounded).__name__ == "CeilToInt" else 1
    exact = sign * quotient(sign * numerator, denominator)

    ranges = {each: range(each.low, each.high + 1) for each in dimensions_in(rounded) if each.high is not None}
    if ranges.keys() != rounded.free_symbols or math.prod(r.stop - r.start for r in ranges.values()) > _MOST_POINTS:
        return None
    points = dict(zip(ranges, np.meshgrid(*ranges.values(), sparse=True), strict=True))
    try:
        return exact if np.all(_evaluate(sympy.S(exact), points) == _evaluate(rounded, points)) else None
    except KeyError:  # It has a function such as a square root.
        return None


def _as_fraction(number: sympy.Expr) -> sympy.Expr:
    name = type(number).__name__
    if number.is_Float:
        return sympy.Rational(Fraction(float(number)).limit_denominator(_LARGEST_DENOMINATOR))
    if name == "ToFloat":
        return number.args[0]
    if name in _DIVISIONS:
        return _as_fraction(number.args[0]) / _as_fraction(number.args[1])
    return number.func(*map(_as_fraction, number.args)) if name in ("Add", "Mul") else number


def _evaluate(number: sympy.Expr, points: Mapping[Dimension, Any]) -> Any:
    if number.is_Atom:
        return points[number] * 1.0 if number.is_Symbol else float(number)
    name, operands = type(number).__name__, [_evaluate(each, points) for each in number.args]
    if name in ROUNDINGS:
        return ROUNDINGS[name](*operands)
    return operands[0] if name == "ToFloat" else reduce(_IN_NUMPY[name], operands)
