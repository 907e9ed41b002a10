"""Elementary functions and activations."""

import math
from functools import partial
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.types import TupleType
from rushlight.ops.arithmetic import clamp
from rushlight.ops.registry import expands, pointwise
from rushlight.plan.scalars import Scalar, apply, scalar, where

exp, expm1, log, log1p, sigmoid, tanh = (
    partial(apply, name) for name in ("exp", "expm1", "log", "log1p", "sigmoid", "tanh")
)


def _gelu(x: Scalar, approximate: str) -> Scalar:
    if approximate == "none":
        return apply("gelu", x)
    return x * sigmoid(x * (x * x * (0.044715 * math.sqrt(8 / math.pi)) + math.sqrt(8 / math.pi)))


def _elu(x: Scalar, alpha: float, scale: float, input_scale: float) -> Scalar:
    return where(x > 0, x * scale, expm1(x * input_scale) * (alpha * scale))


def _log_of_one_plus(excess: Scalar, x: Scalar) -> Scalar:
    """For asinh and acosh. Where the square in `excess` might overflow, both are log(2x)."""
    is_large = x > 2.0**30
    return log1p(where(is_large, x - 1, excess)) + where(is_large, math.log(2), scalar(0, x.dtype))


def _asinh(x: Scalar) -> Scalar:
    a = apply("abs", x)
    return apply("copysign", _log_of_one_plus(a + a * a / (apply("sqrt", a * a + 1) + 1), a), x)


def _acosh(x: Scalar) -> Scalar:
    return _log_of_one_plus(x - 1 + apply("sqrt", x - 1) * apply("sqrt", x + 1), x)


def _hypot(a: Scalar, b: Scalar) -> Scalar:
    """Scaling by a power of two keeps the squares in range, and rounds nothing."""
    if a.dtype == torch.float64:
        return apply("hypot", a, b)
    a, b = apply("abs", a), apply("abs", b)
    scale = where(a + b > 2.0**50, 2.0**-80, where(a + b < 2.0**-50, 2.0**100, scalar(1, a.dtype)))
    length = apply("sqrt", (a * scale) * (a * scale) + (b * scale) * (b * scale)) / scale
    return where(a.equals(math.inf) | b.equals(math.inf), math.inf, length)


def _mish(x: Scalar) -> Scalar:
    """tanh(log(1 + e)) is n / (n + 2), with n = e (e + 2). From x = 20 on, it rounds to 1."""
    e = exp(apply("minimum", x, 20))
    n = e * (e + 2)
    return x * (n / (n + 2))


def _log_add_exp(a: Scalar, b: Scalar, log_of_base: float = 1) -> Scalar:
    """Equal infinities have no difference."""
    gap = where(a.equals(b), 0, apply("abs", a - b))
    return apply("maximum", a, b) + log1p(exp(gap * -log_of_base)) / log_of_base


for _name in ("exp", "expm1", "log", "log1p", "sqrt", "sigmoid", "erf", "erfc"):
    pointwise(_name, partial(apply, _name))
for _name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"):
    pointwise(_name, partial(apply, _name))
pointwise("exp2", lambda x: apply("pow", 2, x))
pointwise("log2", lambda x: log(x) / math.log(2))
pointwise("log10", lambda x: log(x) / math.log(10))
pointwise("rsqrt", lambda x: 1 / apply("sqrt", x))
pointwise("logaddexp", _log_add_exp)
pointwise("logaddexp2", partial(_log_add_exp, log_of_base=math.log(2)))
pointwise("hypot", _hypot)
pointwise("asinh", _asinh)
pointwise("acosh", _acosh)
pointwise("atanh", lambda x: (log1p(x) - log1p(-x)) * 0.5)

pointwise("gelu", _gelu)
pointwise("elu", _elu)
pointwise("silu", lambda x: x * sigmoid(x))
pointwise("mish", _mish)
pointwise("leaky_relu", lambda x, negative_slope: where(x > 0, x, x * negative_slope))
pointwise("hardsigmoid", lambda x: clamp(x + 3, 0, 6) * (1 / 6))
pointwise("hardswish", lambda x: x * clamp(x + 3, 0, 6) * (1 / 6))
pointwise("softplus", lambda x, beta, threshold: where(x * beta > threshold, x, log1p(exp(x * beta)) / beta))


@expands("rrelu_with_noise_functional")
def _mean_slope(
    builder: Builder, out: TupleType, x: Value, noise: Value, lower: float, upper: float, training: bool, generator: Any
) -> Operand:
    return None if training else (builder.call(torch.ops.aten.leaky_relu.default, x, (lower + upper) / 2), noise)
