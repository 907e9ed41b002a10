"""A size is an integer, or a bounded expression over the dimensions that vary between calls."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import prod
from typing import Any, Self, TypeAlias

import sympy

from rushlight.errors import UnsupportedError
from rushlight.ir.exact_ranges import exact_range, has_remainder
from rushlight.torch_api import FloorDiv, Max, Min, ValueRanges, bound_sympy, int_oo

Size: TypeAlias = int | sympy.Expr
Shape: TypeAlias = tuple[Size, ...]

# SymPy is slow, and a deep model asks the same few questions for each layer.
_remembered = lru_cache(4096, typed=True)

LOWEST = -(2**62)  # of an integer that is read from a tensor


class Dimension(sympy.Symbol):  # type: ignore[misc]
    """A size that varies, with its range. `high` is None when nothing bounds it.

    One that the shapes of the inputs set is at least 1. One that may be less is counted or read from a tensor.
    """

    __slots__ = ("example", "high", "low")
    low: int
    high: int | None
    example: int

    def __new__(cls, name: str, low: int, high: int | None, example: int) -> Self:
        signs = {"positive": low > 0 or None, "nonnegative": low >= 0 or None}
        dimension: Self = sympy.Symbol.__xnew__(cls, name, integer=True, **signs)
        dimension.low, dimension.high, dimension.example = low, high, example
        return dimension

    @property
    def depends_on_data(self) -> bool:
        return self.low < 1

    def _hashable_content(self) -> tuple[object, ...]:
        return (self.name, self.low, -1 if self.high is None else self.high, self.example)

    def _sympystr(self, printer: object) -> str:
        """SymPy goes by the class's name, and would take this for a physical dimension."""
        return str(self.name)

    def __getnewargs_ex__(self) -> tuple[tuple[object, ...], dict[str, object]]:
        return (self.name, self.low, self.high, self.example), {}


def format_size(size: Size) -> str:
    """PyTorch's functions print in ways that do not parse back, so each is shown as a plain call."""
    if isinstance(size, int):
        return str(size)
    return str(size.replace(_is_pytorchs, lambda part: sympy.Function(type(part).__name__)(*part.args)))


def _is_pytorchs(part: sympy.Basic) -> bool:
    return str(type(part).__module__).startswith("torch.")


@_remembered
def simplified(size: Size) -> Size:
    """One spelling for equal sizes, and a plain int wherever it is one."""
    if isinstance(size, int):
        return size
    return int(size) if size.is_Integer else sympy.expand(size)


def same(a: Size, b: Size) -> bool:
    """Whether two sizes are certain to be equal."""
    return bool(simplified(a - b) == 0)


def product(sizes: Iterable[Size]) -> Size:
    return simplified(prod(sizes))


@_remembered
def quotient(count: Size, divisor: Size) -> Size:
    return count // divisor if isinstance(count + divisor, int) else simplified(FloorDiv(count, divisor))


def blocks(count: Size, block: Size) -> Size:
    """How many blocks cover `count` items."""
    return quotient(count + block - 1, block)


def largest(*sizes: Size) -> Size:
    return max(sizes) if isinstance(sum(sizes), int) else simplified(Max(*sizes))


def smallest(*sizes: Size) -> Size:
    return min(sizes) if isinstance(sum(sizes), int) else simplified(Min(*sizes))


def static(size: Size, what: str) -> int:
    size = simplified(size)
    if not isinstance(size, int):
        raise UnsupportedError(f"{what} must not be dynamic")
    return size


def dimensions_in(size: Size) -> list[Dimension]:
    return [] if isinstance(size, int) else [*_sorted_dimensions(size)]


@_remembered
def _sorted_dimensions(size: sympy.Expr) -> tuple[Dimension, ...]:
    return tuple(sorted(size.free_symbols, key=str))


def is_from_data(*sizes: object) -> bool:
    return any(each.depends_on_data for size in sizes if isinstance(size, sympy.Expr) for each in dimensions_in(size))


def substitute(size: Size, sizes: Mapping[Dimension, Size]) -> Size:
    return size if isinstance(size, int) else simplified(size.subs(sizes, simultaneous=True))


def evaluate(size: Size, sizes: Mapping[Dimension, Any]) -> int:
    return size if isinstance(size, int) else int(value_at(size, sizes))


def value_at(formula: sympy.Basic, sizes: Mapping[Dimension, Any]) -> Any:
    """As `formula.subs(sizes)`, for sizes that are numbers."""
    return _substituted(formula, tuple((each, sizes[each]) for each in _sorted_dimensions(formula) if each in sizes))


@_remembered
def _substituted(formula: sympy.Basic, sizes: tuple[tuple[Dimension, Any], ...]) -> Any:
    return formula.subs(sizes)


def typical(size: Size) -> int:
    """The size on the example inputs. It may guide a choice that affects only speed."""
    return evaluate(size, {dimension: dimension.example for dimension in dimensions_in(size)})


@_remembered
def upper_bound(size: Size) -> int:
    dimensions = dimensions_in(size)
    if not dimensions:
        return int(size)
    if values := has_remainder(size) and exact_range(size):
        return values[-1]
    ranges = {each: ValueRanges(each.low, int_oo if each.high is None else each.high) for each in dimensions}
    bound = bound_sympy(size, ranges).upper
    if not bound.is_Integer:
        raise UnsupportedError("a size depends on the data and has no bound; give one, as in torch._check(n <= 100)")
    return int(bound)


def lower_bound(size: Size) -> int:
    return -upper_bound(-size)


@_remembered
def at_most(a: Size, b: Size) -> Size:
    """1 where a <= b, else 0. A truth is a size too, so that nothing else needs to know of conditions."""
    return int(a <= b) if isinstance(a + b, int) else simplified(Max(0, Min(1, b - a + 1)))


def equal(a: Size, b: Size) -> Size:
    return 1 if same(a, b) else simplified(Min(at_most(a, b), at_most(b, a)))
