"""The range of a size, found by trying every value of its dimensions. SymPy can prove little about remainders."""

from functools import lru_cache, reduce
from math import prod
from typing import Any

import numpy as np
import sympy
from torch.utils._sympy.functions import FloorDiv, Max, Min, Mod, PythonMod

_MOST_POINTS = 1 << 20
_FUNCTIONS: dict[type, Any] = {sympy.Add: np.add, sympy.Mul: np.multiply, sympy.Pow: np.power}
_FUNCTIONS |= {FloorDiv: np.floor_divide, Mod: np.mod, PythonMod: np.mod, Max: np.maximum, Min: np.minimum}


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
    try:
        with np.errstate(all="raise"):
            values = _values(size, dict(zip(varying, grids, strict=True)))
        return range(int(values.min()), int(values.max()) + 1)
    except (KeyError, ValueError, ArithmeticError):
        return None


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
