"""A size is an integer, or a bounded expression over the dimensions that vary between calls."""

from collections.abc import Iterable, Mapping
from math import prod
from typing import Any, Self, TypeAlias

import sympy
from torch.utils._sympy.functions import FloorDiv
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from rushlight.errors import UnsupportedError

Size: TypeAlias = int | sympy.Expr
Shape: TypeAlias = tuple[Size, ...]


class Dimension(sympy.Symbol):  # type: ignore[misc]
    """A size that varies, with its range. `high` is None when nothing bounds it."""

    __slots__ = ("example", "high", "low")
    low: int
    high: int | None
    example: int

    def __new__(cls, name: str, low: int, high: int | None, example: int) -> Self:
        dimension: Self = sympy.Symbol.__xnew__(cls, name, integer=True, positive=low > 0 or None, nonnegative=True)
        dimension.low, dimension.high, dimension.example = low, high, example
        return dimension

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


def blocks(count: Size, block: int) -> Size:
    """How many blocks cover `count` items."""
    return -(-count // block) if isinstance(count, int) else simplified(FloorDiv(count + block - 1, block))


def static(size: Size, what: str) -> int:
    size = simplified(size)
    if not isinstance(size, int):
        raise UnsupportedError(f"{what} must not be dynamic")
    return size


def dimensions_in(size: Size) -> list[Dimension]:
    return [] if isinstance(size, int) else sorted(size.free_symbols, key=str)


def substitute(size: Size, sizes: Mapping[Dimension, Size]) -> Size:
    return size if isinstance(size, int) else simplified(size.subs(sizes, simultaneous=True))


def evaluate(size: Size, sizes: Mapping[Dimension, Any]) -> int:
    return size if isinstance(size, int) else int(size.subs(sizes))


def typical(size: Size) -> int:
    """The size on the example inputs. It may guide a choice that affects only speed."""
    return evaluate(size, {dimension: dimension.example for dimension in dimensions_in(size)})


def upper_bound(size: Size) -> int:
    dimensions = dimensions_in(size)
    if not dimensions:
        return int(size)
    if any(dimension.high is None for dimension in dimensions):
        raise UnsupportedError("its size depends on the data")
    return int(bound_sympy(size, {each: ValueRanges(each.low, each.high) for each in dimensions}).upper)
