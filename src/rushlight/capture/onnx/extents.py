"""Arithmetic on sizes that uses their ranges, so that a clamp which never acts leaves no trace."""

import sympy

from rushlight.ir import sizes
from rushlight.ir.exact_ranges import exact_range
from rushlight.ir.sizes import Size, simplified


def extent(size: Size) -> tuple[int, int]:
    """Its least and its greatest value."""
    if isinstance(size, int):
        return size, size
    values = exact_range(size)
    return (values[0], values[-1]) if values else (sizes.lower_bound(size), sizes.upper_bound(size))


def settled(size: Size) -> Size:
    low, high = extent(size := simplified(size))
    return low if low == high else size


def least(a: Size, b: Size) -> Size:
    low, high = extent(simplified(a - b))
    return simplified(a if high <= 0 else b if low >= 0 else sizes.smallest(a, b))


def most(a: Size, b: Size) -> Size:
    low, high = extent(simplified(a - b))
    return simplified(b if high <= 0 else a if low >= 0 else sizes.largest(a, b))


def at_most(a: Size, b: Size) -> Size:
    low, high = extent(simplified(a - b))
    return 1 if high <= 0 else 0 if low > 0 else sizes.at_most(a, b)


def equal(a: Size, b: Size) -> Size:
    return settled(least(at_most(a, b), at_most(b, a)))


def quotient(count: Size, divisor: Size) -> Size:
    """Rounds down."""
    if isinstance(count, int) and isinstance(divisor, int):
        return count // divisor
    exact, remainder = sympy.fraction(sympy.cancel(sympy.S(count) / divisor))
    is_whole = remainder == 1 and all(each.is_Integer for each in exact.as_coefficients_dict().values())
    return simplified(exact) if is_whole else settled(sizes.quotient(sympy.S(count), divisor))


def blocks(count: Size, block: Size) -> Size:
    return quotient(count + block - 1, block)
