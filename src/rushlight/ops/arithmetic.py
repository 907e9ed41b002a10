"""Arithmetic, comparisons and logic, with Python's rules for division."""

import math
import operator
from functools import partial
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.types import TensorType
from rushlight.ops.elements import Element
from rushlight.ops.registry import expands, pointwise
from rushlight.plan.scalars import Number, Scalar, apply, scalar, where

aten = torch.ops.aten


def _scaled(x: Scalar, alpha: Number) -> Scalar:
    return x if alpha == 1 else x * alpha


def _truncated_remainder(a: Scalar, b: Scalar) -> Scalar:
    return apply("fmod" if a.dtype.is_floating_point else "remainder", a, b)


def _crosses_zero(remainder: Scalar, divisor: Scalar) -> Scalar:
    return remainder.differs(0) & (remainder < 0).differs(divisor < 0)


def _remainder(a: Scalar, b: Scalar) -> Scalar:
    rest = _truncated_remainder(a, b)
    return where(_crosses_zero(rest, b), rest + b, rest)


def _divide(a: Scalar, b: Scalar, rounding_mode: str | None = None) -> Scalar:
    if rounding_mode is None:
        return a / b
    if rounding_mode == "trunc":
        return apply("trunc", a / b) if a.dtype.is_floating_point else apply("quotient", a, b)
    rest = _truncated_remainder(a, b)
    borrow = _crosses_zero(rest, b).to(a.dtype)
    if not a.dtype.is_floating_point:
        return apply("quotient", a, b) - borrow
    # floor(a / b) would be one too many where the quotient rounds up to a whole number.
    return where(b.equals(0), a / b, apply("round", (a - rest) / b - borrow))


def _power(x: Scalar, exponent: Any) -> Scalar:
    if exponent in (0.5, -0.5):
        return apply("sqrt", x) if exponent > 0 else 1 / apply("sqrt", x)
    is_small = isinstance(exponent, int | float) and exponent in range(-2, 5)
    if not is_small:
        return _any_power(x, scalar(exponent, x.dtype if x.dtype.is_floating_point else torch.int64))
    return 1 / _multiplied(x, int(-exponent)) if exponent < 0 else _multiplied(x, int(exponent))


def _any_power(x: Scalar, exponent: Scalar) -> Scalar:
    return apply("pow" if x.dtype.is_floating_point else "integer_power", x.to(exponent.dtype), exponent)


def _multiplied(x: Scalar, times: int) -> Scalar:
    if times < 2:
        return x if times else scalar(1, x.dtype)
    half = _multiplied(x, times // 2)
    return half * half * x if times % 2 else half * half


def _least_common_multiple(a: Scalar, b: Scalar) -> Scalar:
    divisor = apply("gcd", a, b)
    return _absolute(apply("quotient", a, where(divisor.equals(0), 1, divisor)) * b)


def clamp(x: Scalar, min: "Number | None" = None, max: "Number | None" = None) -> Scalar:
    """The bound goes first, where a constant spares the test for NaN."""
    x = x if min is None else apply("maximum", min, x)
    return x if max is None else apply("minimum", max, x)


def _absolute(x: Scalar) -> Scalar:
    return apply("abs", x) if x.dtype.is_floating_point else where(x <= 0, 0 - x, x)


def _rounded(how: str, x: Scalar) -> Scalar:
    return apply(how, x) if x.dtype.is_floating_point else x


def _rounded_to(x: Scalar, decimals: int) -> Scalar:
    unit = 10.0 ** abs(decimals)
    return apply("round", x / unit) * unit if decimals < 0 else apply("round", x * unit) / unit


def _ignoring_nan(extreme: str, a: Scalar, b: Scalar) -> Scalar:
    return where(a.differs(a), b, where(b.differs(b), a, apply(extreme, a, b)))


def _logical(combine: Any, element: Element, *operands: Scalar) -> Scalar:
    result: Scalar = combine(*(each.to(torch.bool) for each in operands))
    return result


def _masked_fill(element: Element, x: Scalar, mask: Scalar, value: Number) -> Scalar:
    return where(mask, scalar(value, element.dtype), x)


pointwise("add.Tensor add.Scalar", lambda a, b, alpha: a + _scaled(b, alpha))
pointwise("sub.Tensor sub.Scalar", lambda a, b, alpha: a - _scaled(b, alpha))
pointwise("rsub.Tensor rsub.Scalar", lambda a, b, alpha: b - _scaled(a, alpha))
pointwise("mul.Tensor mul.Scalar", operator.mul)
pointwise("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode", _divide)
pointwise("floor_divide floor_divide.Scalar", partial(_divide, rounding_mode="floor"))
pointwise("remainder.Tensor remainder.Scalar", _remainder)
pointwise("remainder.Scalar_Tensor", lambda divisor, self: _remainder(scalar(self, divisor.dtype), divisor))
pointwise("fmod.Tensor fmod.Scalar", _truncated_remainder)
pointwise("pow.Tensor_Scalar", _power)
pointwise("pow.Tensor_Tensor", _any_power)
pointwise("pow.Scalar", lambda exponent, self: _any_power(scalar(self, exponent.dtype), exponent))
pointwise("gcd", partial(apply, "gcd"))
pointwise("lcm", _least_common_multiple)
pointwise("neg", operator.neg)
pointwise("abs", _absolute)
pointwise("reciprocal", lambda x: 1 / x)
pointwise("sign sgn", lambda x: x if x.dtype == torch.bool else (x > 0).to(x.dtype) - (x < 0).to(x.dtype))
pointwise("angle", lambda x: where(x < 0, math.pi, where(x.differs(x), x, 0)))
pointwise("copysign.Tensor copysign.Scalar", partial(apply, "copysign"))
pointwise("minimum", partial(apply, "minimum"))
pointwise("maximum", partial(apply, "maximum"))
pointwise("fmin", partial(_ignoring_nan, "minimum"))
pointwise("fmax", partial(_ignoring_nan, "maximum"))
pointwise("clamp clamp.Tensor", clamp)
for _how in ("floor", "ceil", "trunc", "round"):
    pointwise(_how, partial(_rounded, _how))
pointwise("round.decimals", _rounded_to)

pointwise("eq.Tensor eq.Scalar", Scalar.equals, "promoted")
pointwise("ne.Tensor ne.Scalar", Scalar.differs, "promoted")
for _name in ("lt", "le", "gt", "ge"):
    pointwise(f"{_name}.Tensor {_name}.Scalar", getattr(operator, _name), "promoted")
pointwise("isnan", lambda x: x.differs(x), "promoted")
pointwise("isinf", lambda x: _absolute(x).equals(math.inf) if x.dtype.is_floating_point else x.differs(x), "promoted")

for _name, _combine in (("and", operator.and_), ("or", operator.or_), ("xor", operator.xor)):
    pointwise(f"bitwise_{_name}.Tensor bitwise_{_name}.Scalar __{_name}__.Tensor __{_name}__.Scalar", _combine)
    pointwise(f"logical_{_name}", partial(_logical, _combine), "raw")
pointwise("bitwise_not", lambda x: x ^ -1)
pointwise("logical_not", lambda x: x.equals(0), "promoted")
pointwise("where.self", lambda out, test, yes, no: where(test, scalar(yes, out.dtype), scalar(no, out.dtype)), "raw")
pointwise("masked_fill.Scalar masked_fill.Tensor", _masked_fill, "raw")
pointwise("_to_copy", lambda x, **placement: x)


@expands("add.Tensor sub.Tensor")
def _zero_term(builder: Builder, out: TensorType, x: Operand, term: Operand, alpha: Any) -> Operand:
    """Only for integers: -0.0 + 0 is 0.0."""
    return x if term == 0 and isinstance(x, Value) and x.type == out and not out.dtype.is_floating_point else None


@expands("mul.Tensor div.Tensor")
def _unit_factor(builder: Builder, out: TensorType, x: Operand, factor: Operand) -> Operand:
    return x if factor == 1 and isinstance(x, Value) and x.type == out else None


@expands("hardtanh")
def _hardtanh(builder: Builder, out: TensorType, x: Value, min_val: Any, max_val: Any) -> Operand:
    bounds = (each if each is None or out.dtype.is_floating_point else int(each) for each in (min_val, max_val))
    return builder.call(aten.clamp.default, x, *bounds)


expands("relu")(partial(_hardtanh, min_val=0, max_val=None))
expands("relu6")(partial(_hardtanh, min_val=0, max_val=6))
