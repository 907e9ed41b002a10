"""The expression that a loop nest computes for one element."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy
import torch

from rushlight.errors import UnsupportedError
from rushlight.ir.sizes import Shape, Size
from rushlight.plan.views import Buffer, View

Number: TypeAlias = "Scalar | bool | int | float"

# Functions of kernels/math, on vectors of float32 and on single doubles.
MATH = frozenset(
    {"exp", "expm1", "log", "log1p", "pow", "sqrt", "sigmoid", "erf", "erfc", "gelu"}
    | {"sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"}
    | {"floor", "ceil", "trunc", "round", "fmod", "copysign"}
)
# These exist for doubles alone, and float32 goes through them.
SPECIAL = frozenset(
    {"hypot", "logaddexp", "erfcx", "erfinv", "ndtri", "log_ndtr", "lgamma", "digamma", "zeta", "igamma", "igammac"}
    | {"i0e", "i1e", "k0e", "k1e", "bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1", "airy_ai"}
    | {"chebyshev", "hermite_h", "hermite_he", "laguerre", "legendre"}
)
COMPARISONS = frozenset({"eq", "ne", "lt", "le"})


@dataclass(frozen=True)
class Access:
    """offset + strides[0] * i0 + strides[1] * i1 + ..., over the nest's loop counters."""

    offset: Size
    strides: Shape


@dataclass(frozen=True, eq=False)
class Scalar:
    """`op` is literal, position, load, put, checked, encode, cast, where, `reduce_` and a name, or arithmetic.

    Python's operators build further expressions. A plain number takes the dtype of the Scalar beside it.
    """

    op: str
    dtype: torch.dtype
    operands: tuple[Scalar, ...] = ()
    value: Any = None
    access: Access | None = None
    buffer: Buffer | None = None

    def to(self, dtype: torch.dtype) -> Scalar:
        return self if dtype == self.dtype else Scalar("cast", dtype, (self,))

    def equals(self, other: Number) -> Scalar:
        return self.differs(other) ^ True if self.dtype == torch.bool else apply("eq", self, other)

    def differs(self, other: Number) -> Scalar:
        return apply("xor" if self.dtype == torch.bool else "ne", self, other)

    def __lt__(self, other: Number) -> Scalar:
        return apply("lt", self, other)

    def __le__(self, other: Number) -> Scalar:
        return apply("le", self, other)

    def __gt__(self, other: Number) -> Scalar:
        return apply("lt", other, self)

    def __ge__(self, other: Number) -> Scalar:
        return apply("le", other, self)

    def __add__(self, other: Number) -> Scalar:
        return apply("or" if self.dtype == torch.bool else "add", self, other)

    def __sub__(self, other: Number) -> Scalar:
        return apply("sub", self, other)

    def __rsub__(self, other: Number) -> Scalar:
        return apply("sub", other, self)

    def __mul__(self, other: Number) -> Scalar:
        return apply("and" if self.dtype == torch.bool else "mul", self, other)

    def __truediv__(self, other: Number) -> Scalar:
        return apply("div", self, other)

    def __rtruediv__(self, other: Number) -> Scalar:
        return apply("div", other, self)

    def __neg__(self) -> Scalar:
        return apply("neg", self)

    def __and__(self, other: Number) -> Scalar:
        return apply("and", self, other)

    def __or__(self, other: Number) -> Scalar:
        return apply("or", self, other)

    def __xor__(self, other: Number) -> Scalar:
        return apply("xor", self, other)

    def __bool__(self) -> bool:
        raise TypeError("a Scalar has no value at build time: use where()")


def scalar(number: Number | Size, dtype: torch.dtype) -> Scalar:
    """A number, a dynamic size or another Scalar, converted as PyTorch converts it."""
    if isinstance(number, Scalar):
        return number.to(dtype)
    if isinstance(number, sympy.Basic):
        return _from_sizes(number).to(dtype)
    widest = torch.float64 if isinstance(number, float) else torch.uint64 if number >= 2**63 else torch.int64
    return Scalar("literal", dtype, value=torch.tensor(number, dtype=widest).to(dtype).item())


def _from_sizes(number: sympy.Basic) -> Scalar:
    """A number that the model's Python computes from dynamic sizes. Fractions are doubles, as they are there."""
    if number.is_integer:
        return position(number)
    if number.is_Number:
        return scalar(float(number), torch.float64)
    if type(number).__name__ not in _FRACTIONAL:
        raise UnsupportedError(f"{number} cannot be computed from the dynamic sizes")
    return _FRACTIONAL[type(number).__name__](*(scalar(each, torch.float64) for each in number.args))


# By class name, since SymPy and PyTorch each have their own of several.
_FRACTIONAL: dict[str, Callable[..., Scalar]] = {
    "ToFloat": lambda x: x,
    "Add": lambda first, *rest: sum(rest, first),
    "Mul": lambda first, *rest: math.prod(rest, start=first),
    "IntTrueDiv": operator.truediv,
    "FloatTrueDiv": operator.truediv,
    "FloatPow": lambda base, exponent: apply("pow", base.to(torch.float32), exponent),
    "OpaqueUnaryFn_sqrt": lambda x: apply("sqrt", x.to(torch.float32)),
}


def position(offset: Size, strides: Shape = ()) -> Scalar:
    """An integer that follows the loop counters. With no strides it is a size, passed to the kernel as data."""
    return Scalar("position", torch.int64, access=Access(offset, strides))


def load(view: View, displacement: Scalar | None = None) -> Scalar:
    """The view's element, or the one `displacement` further on. The view has the shape of the nest."""
    operands = () if displacement is None else (displacement,)
    return Scalar("load", view.dtype, operands, access=Access(view.offset, view.strides), buffer=view.buffer)


def put(value: Scalar, displacement: Scalar) -> Scalar:
    """As a nest's result, it stores the value that much further on. Elements are stored one after another."""
    return Scalar("put", value.dtype, (value, displacement))


def checked(index: Scalar, size: Size) -> Scalar:
    """The index itself. The kernel stops with a status unless it is in [0, size)."""
    return Scalar("checked", torch.int64, (index.to(torch.int64), position(size)))


def encoded(steps: Scalar, zero: int) -> Scalar:
    """The quantized value so many steps from the zero point. The kernel stops with a status at a NaN."""
    return Scalar("encode", torch.uint8, (scalar(zero, torch.int32), steps))


def apply(op: str, *operands: Number) -> Scalar:
    dtype = next(each.dtype for each in operands if isinstance(each, Scalar))
    if op in MATH | SPECIAL and not dtype.is_floating_point:
        raise UnsupportedError(f"{op} is not computed in {dtype}")
    if op in SPECIAL:
        return Scalar(op, torch.float64, tuple(scalar(each, dtype).to(torch.float64) for each in operands)).to(dtype)
    return Scalar(op, torch.bool if op in COMPARISONS else dtype, tuple(scalar(each, dtype) for each in operands))


def reinterpreted(x: Scalar, dtype: torch.dtype) -> Scalar:
    """The same bits, as another dtype of the same size."""
    return x if dtype == x.dtype else Scalar("reinterpret", dtype, (x,))


def where(condition: Scalar, yes: Number, no: Number) -> Scalar:
    dtype = next(each.dtype for each in (yes, no) if isinstance(each, Scalar))
    return Scalar("where", dtype, (condition.to(torch.bool), scalar(yes, dtype), scalar(no, dtype)))


def reduce(kind: str, value: Scalar) -> Scalar:
    """sum, prod, max, min, logsumexp (of doubles), argmax or argmin over the nest's reduced axes."""
    return Scalar(f"reduce_{kind}", torch.int64 if kind.startswith("arg") else value.dtype, (value,))


def in_order(result: Scalar) -> list[Scalar]:
    """Each part of an expression once, operands first."""
    parts: dict[Scalar, None] = {}

    def visit(part: Scalar) -> None:
        if part not in parts:
            for operand in part.operands:
                visit(operand)
            parts[part] = None

    visit(result)
    return list(parts)
