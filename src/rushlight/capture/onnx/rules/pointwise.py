"""Arithmetic, comparisons, casts and activations."""

import math
import operator
from functools import partial, reduce
from typing import Any

import torch

from rushlight.capture.onnx import known
from rushlight.capture.onnx.node import Node, choice, dtype_of, rule
from rushlight.capture.onnx.tensors import Tensor, common_shape, pointwise
from rushlight.errors import UnsupportedError
from rushlight.ir.types import TensorType


def _unary(name: str, node: Node, x: Tensor) -> Tensor:
    return pointwise(name, x, is_test=name == "isnan")


def _binary(name: str, node: Node, *operands: Tensor) -> Tensor:
    return reduce(partial(pointwise, name), operands)


def _comparison(name: str, node: Node, a: Tensor, b: Tensor) -> Tensor:
    return a.compare(name, plain(b, a))


for _name in "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor IsNaN Log Log1p Mish Neg".split():  # noqa: SIM905
    rule(_name)(partial(_unary, _name.lower()))
for _name in "HardSwish Reciprocal Relu Round Sigmoid Sin Sinh Softplus Sqrt Tan Tanh".split():  # noqa: SIM905
    rule(_name)(partial(_unary, _name.lower()))
rule("Not")(partial(_unary, "logical_not"))
rule("BitwiseNot")(partial(_unary, "bitwise_not"))
for _name in ("And", "Or", "Xor"):
    rule(_name)(partial(_binary, f"logical_{_name.lower()}"))
    rule(f"Bitwise{_name}")(partial(_binary, f"bitwise_{_name.lower()}.Tensor"))
for _name, _operator in {"Max": "maximum", "Min": "minimum", "Sum": "add.Tensor"}.items():
    rule(_name)(partial(_binary, _operator))
for _name, _operator in {"Equal": "eq", "Less": "lt", "Greater": "gt"}.items():
    rule(_name)(partial(_comparison, _operator))
rule("LessOrEqual")(partial(_comparison, "le"))
rule("GreaterOrEqual")(partial(_comparison, "ge"))


def plain(operand: Tensor, beside: Tensor) -> Any:
    """A lone constant as a number, which is how the passes know it from PyTorch's models."""
    return operand.number if operand.number is not None and operand.rank <= beside.rank else operand


def _commuting(name: str, neutral: int, node: Node, a: Tensor, b: Tensor) -> Tensor:
    a, b = (b, a) if a.data is not None and b.data is None else (a, b)
    return a if plain(b, a) == neutral else pointwise(name, a, plain(b, a))


rule("Add")(partial(_commuting, "add.Tensor", 0))
rule("Mul")(partial(_commuting, "mul.Tensor", 1))


@rule("Sub")
def _subtract(node: Node, a: Tensor, b: Tensor) -> Tensor:
    return pointwise("sub.Tensor", a, plain(b, a))


@rule("Div")
def _divide(node: Node, a: Tensor, b: Tensor) -> Tensor:
    return a / plain(b, a) if a.dtype.is_floating_point else pointwise("div.Tensor_mode", a, b, rounding_mode="trunc")


@rule("Mod")
def _remainder(node: Node, a: Tensor, b: Tensor, fmod: int = 0) -> Tensor:
    return pointwise("fmod.Tensor" if fmod else "remainder.Tensor", a, b)


@rule("Pow")
def _power(node: Node, x: Tensor, exponent: Tensor) -> Tensor:
    base = x.to(torch.float64) if exponent.dtype.is_floating_point and not x.dtype.is_floating_point else x
    power = plain(exponent.to(base.dtype), base)
    return pointwise("pow.Tensor_Tensor" if isinstance(power, Tensor) else "pow.Tensor_Scalar", base, power).to(x.dtype)


@rule("Sign")
def _sign(node: Node, x: Tensor) -> Tensor:
    return x.compare("ne", x).choose(x, pointwise("sign", x))


@rule("Mean")
def _mean(node: Node, *operands: Tensor) -> Tensor:
    return sum(operands[1:], operands[0]) / len(operands)


@rule("BitShift")
def _shift(node: Node, x: Tensor, amount: Tensor, direction: str) -> Tensor:
    """An amount that is out of range shifts every bit out."""
    wide, amount = x.to(torch.int64), amount.to(torch.int64)
    is_valid = amount.compare("ge", 0) & amount.compare("lt", 8 * x.dtype.itemsize)
    if choice("direction", direction, {"LEFT": True, "RIGHT": False}):
        return is_valid.choose(pointwise("bitwise_left_shift.Tensor", wide, amount.clamp(0, 63)), 0).to(x.dtype)
    return pointwise("bitwise_right_shift.Tensor", wide, is_valid.choose(amount, 63)).to(x.dtype)


@rule("IsInf")
def _is_infinite(node: Node, x: Tensor, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    ends = [-math.inf] * bool(detect_negative) + [math.inf] * bool(detect_positive)
    return reduce(operator.or_, (x.compare("eq", each) for each in ends), node.graph.full(x.shape, False, torch.bool))


@rule("Where")
def _where(node: Node, test: Tensor, yes: Tensor, no: Tensor) -> Tensor:
    if yes.number is not None and common_shape(test.shape, yes.shape, no.shape) == no.shape:
        return no.like("masked_fill.Scalar", test.fitted(no.shape), yes.number)
    return test.choose(yes, no)


@rule("Clip")
def _clip(node: Node, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    if all(each is None or each.number is not None for each in (low, high)):
        return x.clamp(low and low.number, high and high.number) if low or high else x
    for name, bound in (("maximum", low), ("minimum", high)):
        x = pointwise(name, x, bound.reshape(())) if bound else x
    return x


@rule("Cast")
def _cast(node: Node, x: Tensor, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    """The options are for the types of 8 bits that are refused."""
    return x.to(dtype_of(to))


@rule("CastLike")
def _cast_like(node: Node, x: Tensor, like: Tensor, saturate: int = 1, round_mode: str = "up") -> Tensor | None:
    return None if like.is_widened else x.to(like.dtype)


@rule("BitCast")
def _reinterpret(node: Node, x: Tensor, to: int) -> Any:
    return x.call("view.dtype", dtype_of(to), type=TensorType(dtype_of(to), x.shape))


@rule("Identity")
def _identity(node: Node, x: Any) -> list[Any]:
    return [x]


@rule("Dropout")
def _dropout(node: Node, x: Tensor, ratio: Any = None, training: Any = None, seed: int = 0) -> list[Tensor]:
    if known.number(training, False) and known.number(ratio, 0.5):
        raise UnsupportedError("it is in training mode; export the model after model.eval()")
    return [x, node.graph.full(x.shape, True, torch.bool)]


@rule("LeakyRelu")
def leaky_relu(node: Node, x: Tensor, alpha: float = 0.01) -> Tensor:
    return x.like("leaky_relu", alpha)


@rule("PRelu")
def _learned_slope(node: Node, x: Tensor, slope: Tensor) -> Tensor:
    if slope.number is not None and x.dtype.is_floating_point:
        return leaky_relu(node, x, slope.number)
    return x.compare("lt", 0).choose(x * slope, x)


@rule("Elu")
def _elu(node: Node, x: Tensor, alpha: float = 1.0) -> Tensor:
    return x.like("elu", alpha)


@rule("HardSigmoid")
def _hard_sigmoid(node: Node, x: Tensor, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return (x * alpha + beta).clamp(0, 1)


@rule("Gelu")
def _gelu(node: Node, x: Tensor, approximate: str = "none") -> Tensor:
    return x.like("gelu", approximate=approximate)
