"""The range of a size, found by trying every value of its dimensions. SymPy can prove little about remainders."""

from functools import lru_cache, reduce
from math import prod
from typing import Any

import numpy as np
import sympy

from rushlight import torch_api
from rushlight.torch_api import CleanDiv, FloorDiv, Max, Min, Mod, PythonMod

_MOST_POINTS = 1 << 20
_FUNCTIONS: dict[type, Any] = {sympy.Add: np.add, sympy.Mul: np.multiply, sympy.Pow: np.power}
_FUNCTIONS |= {FloorDiv: np.floor_divide, CleanDiv: np.floor_divide, Mod: np.mod, PythonMod: np.mod}
_FUNCTIONS |= {Max: np.maximum, Min: np.minimum, sympy.And: np.logical_and, sympy.Or: np.logical_or}
_FUNCTIONS |= {sympy.Eq: np.equal, sympy.Ne: np.not_equal, sympy.Lt: np.less, sympy.Le: np.less_equal}
_FUNCTIONS |= {sympy.Gt: np.greater, sympy.Ge: np.greater_equal}


def has_remainder(size: sympy.Expr) -> bool:
    """It may be spelled as `n - n // 8 * 8`."""
    return bool(size.has(Mod, PythonMod) or (size.has(FloorDiv) and max(map(size.count, size.free_symbols)) > 1))


@lru_cache(maxsize=4096)
def exact_range(size: sympy.Expr) -> range | None:
    """None if its values are too many, or not all defined."""
    varying = list(size.free_symbols)
    if not varying or any(getattr(each, "high", None) is None for each in varying):
        return None
    if prod(each.high + 1 - each.low for each in varying) > _MOST_POINTS:
        return None
    grids = np.ix_(*(np.arange(each.low, each.high + 1) for each in varying))
    values = values_at(size, dict(zip(varying, grids, strict=True)))
    return None if values is None else range(int(values.min()), int(values.max()) + 1)


def values_at(size: sympy.Basic, points: dict[sympy.Symbol, Any]) -> Any:
    """Of a size or a condition, at arrays of values for its dimensions. None if it is not made of integers."""
    try:
        with np.errstate(all="raise"):
            return _values(size, points)
    except (KeyError, ValueError, ArithmeticError):
        return None


def in_integers(size: sympy.Expr) -> sympy.Expr:
    """Spells `math.ceil(n / 2)` and its relatives without floats."""

    def rounded(part: sympy.Expr) -> sympy.Expr:
        count, divisor = part.args[0].args
        if isinstance(part, torch_api.CeilToInt):
            return FloorDiv(count + divisor - 1, divisor) if divisor.is_positive else part
        is_floor = isinstance(part, torch_api.FloorToInt) or (count.is_nonnegative and divisor.is_positive)
        return FloorDiv(count, divisor) if is_floor else part

    def is_rounded_quotient(part: sympy.Basic) -> bool:
        is_rounded = isinstance(part, torch_api.CeilToInt | torch_api.FloorToInt | torch_api.TruncToInt)
        return is_rounded and isinstance(part.args[0], torch_api.IntTrueDiv)

    return size.replace(is_rounded_quotient, rounded)


def with_constant_quotients(size: sympy.Expr) -> sympy.Expr:
    """Once a length is padded to chunks of 8 and reshaped with -1, export spells the 8 as `padded // (padded // 8)`."""

    def settled(quotient: sympy.Expr) -> sympy.Expr:
        values = has_remainder(quotient) and exact_range(quotient)
        return sympy.Integer(values[0]) if values and len(values) == 1 else quotient

    return size.replace(lambda part: isinstance(part, FloorDiv), settled)


def _values(size: sympy.Expr, grids: dict[sympy.Symbol, Any]) -> Any:
    if size.is_Atom:
        return int(size) if size.is_Integer else grids[size]
    return reduce(_FUNCTIONS[type(size)], (_values(each, grids) for each in size.args))
