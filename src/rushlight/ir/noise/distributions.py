"""Each random operator as a formula over the generator's draws. The compiler and its oracles read the same ones."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from rushlight.ir.nodes import Call, Value
from rushlight.ir.noise.generator import DIGITS, Generator, signed
from rushlight.ir.schema import parameters
from rushlight.ir.sizes import Shape
from rushlight.ir.terms import Term
from rushlight.ir.types import NoneType, TensorType
from rushlight.torch_api import OpOverload

aten = torch.ops.aten
_RENAMED = {"self": "x", "from": "low", "to": "high"}
_IN_THE_TYPE = {"size", "n", "names", "dtype", "layout", "device", "pin_memory", "memory_format", "out", "generator"}


def _computed_in(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype.to_real() == torch.float64 else torch.float32


def _parts(out: TensorType) -> Shape:
    return out.shape + (2,) * out.dtype.is_complex


def _joined(parts: Term, out: TensorType) -> Term:
    return parts.call("view_as_complex") if out.dtype.is_complex else parts


def _require(truths: Term) -> None:
    truths.builder.add(NoneType(), aten._assert_async.default, truths.call("all").value)


def _above_zero(generator: Generator, dtype: torch.dtype, shape: Shape) -> Term:
    """Uniform in (0, 1), so that its logarithm is finite and not 0."""
    return generator.draw(dtype, shape).call("clamp", 2.0 ** -(DIGITS[dtype] + 1))


def _uniform(generator: Generator, out: TensorType, x: Term | None = None, low: float = 0, high: float = 1) -> Term:
    dtype = _computed_in(out.dtype)
    share = generator.draw(dtype, _parts(out))
    if (low, high) == (0, 1):
        return _joined(share, out)
    ends = torch.tensor([low, high], dtype=dtype)
    # The product of two float32 is exact in float64, so a fused multiply-add gives the same bits.
    scaled = share.to(torch.float64) * float(ends[1] - ends[0]) + float(ends[0])
    return _joined(scaled.to(dtype).call("clamp", None, float(ends[1].nextafter(ends[0]))), out)


def _normal(
    generator: Generator, out: TensorType, x: Term | None = None, mean: Term | float = 0, std: Term | float = 1
) -> Term:
    """By the Box-Muller transform. The two parts of a complex number share the variance."""
    dtype, shape = _computed_in(out.dtype), _parts(out)
    radius = (_above_zero(generator, dtype, shape).call("log") * (-1 if out.dtype.is_complex else -2)).call("sqrt")
    normal = radius * (generator.draw(dtype, shape) * math.tau).call("cos")
    if isinstance(std, Term):
        _require(std.compare("ge", 0))
    if isinstance(mean, Term) or isinstance(std, Term):
        return _joined(normal, out) * std + mean
    return _joined(normal if (mean, std) == (0, 1) else normal * std + mean, out)


def _log_normal(generator: Generator, out: TensorType, x: Term, mean: float, std: float) -> Term:
    return _normal(generator, out, x, mean, std).call("exp")


def _exponential(generator: Generator, out: TensorType, x: Term, lambd: float) -> Term:
    return _above_zero(generator, _computed_in(out.dtype), out.shape).call("log") * (-1 / lambd)


def _cauchy(generator: Generator, out: TensorType, x: Term, median: float, sigma: float) -> Term:
    return ((_above_zero(generator, _computed_in(out.dtype), out.shape) - 0.5) * math.pi).call("tan") * sigma + median


def _geometric(generator: Generator, out: TensorType, x: Term, p: float) -> Term:
    """In float64, where the quotient is all but never within rounding of a whole number."""
    return (_above_zero(generator, torch.float64, out.shape).call("log") / math.log1p(-p)).call("ceil")


def _bernoulli(generator: Generator, out: TensorType, x: Term, p: Term | float | None = None) -> Term:
    chance = x if p is None else p
    if isinstance(chance, Term):
        _require(chance.compare("ge", 0) & chance.compare("le", 1))
    dtype = _computed_in(chance.dtype if isinstance(chance, Term) else out.dtype)
    return generator.draw(dtype, out.shape).compare("lt", chance)


def _integers(generator: Generator, out: TensorType, x: Term | None = None, low: Any = 0, high: Any = None) -> Term:
    """As in PyTorch, it is the remainder of a word. With no `high`, it goes as far as the dtype holds every integer."""
    words = generator.draw(torch.int64, out.shape)
    if high is None and out.dtype in DIGITS:
        high = 2 ** DIGITS[out.dtype] + 1
    elif high is None:
        high = 2 if out.dtype == torch.bool else torch.iinfo(out.dtype).max + 1
    if not (isinstance(low, int) and isinstance(high, int)):
        span = (high.to(torch.int64) if isinstance(high, Term) else words.number(high)) - low
        _require(span.compare("gt", 0))
        return words.call("remainder.Tensor", span).call("add.Tensor", low)
    if (count := high - low) < 2**63:
        return words.call("remainder.Scalar", count) + low
    # No int64 holds the count. Each word stands for itself plus 2^63, which is less than twice that.
    return words.compare("gt", count - 1 - 2**63).choose(words - signed(count), words) + signed(low + 2**63)


def _permutation(generator: Generator, out: TensorType) -> Term:
    return generator.draw(torch.int64, out.shape).call("argsort.stable", stable=True)


def _multinomial(generator: Generator, out: TensorType, x: Term, num_samples: Any, replacement: bool) -> Term:
    largest = x.call("amax", (-1,), True)
    _require(x.compare("ge", 0))
    _require(largest.compare("gt", 0) & largest.compare("lt", math.inf))
    if replacement and num_samples != 1:
        ends = x.to(torch.float64).call("cumsum", -1)
        places = generator.draw(torch.float64, out.shape) * ends.call("amax", (-1,), True)
        return ends.call("searchsorted.Tensor", places, right=True)
    # Each category waits an exponential time at its own rate, and the first to finish are the samples.
    speeds = x / largest / -_above_zero(generator, _computed_in(x.dtype), x.shape).call("log")
    if num_samples == 1:
        return speeds.call("argmax", -1, True)
    return Term(x.builder, x.builder.item(speeds.call("topk", num_samples).value, 1))


# By the operator's name, for all of its overloads and its form in place. A formula gets the arguments by name.
DISTRIBUTIONS: dict[str, Callable[..., Term]] = {
    **dict.fromkeys(("rand", "rand_like", "uniform"), _uniform),
    **dict.fromkeys(("randn", "randn_like", "normal", "normal_functional"), _normal),
    **dict.fromkeys(("randint", "randint_like", "random"), _integers),
    **{"log_normal": _log_normal, "exponential": _exponential, "cauchy": _cauchy, "geometric": _geometric},
    **{"bernoulli": _bernoulli, "randperm": _permutation, "multinomial": _multinomial},
}


def distribution_of(operator: object) -> Callable[..., Term] | None:
    is_aten = isinstance(operator, OpOverload) and operator.namespace == "aten"
    return DISTRIBUTIONS.get(str(operator).split(".")[1].removesuffix("_")) if is_aten else None


def is_draw(call: Call) -> bool:
    """Whether the library's generator serves the call. It cannot stand in for a generator of the model's own."""
    return distribution_of(call.callee) is not None and call.attrs.get("generator") is None


def sample(
    generator: Generator, out: TensorType, operator: OpOverload, tensors: Sequence[Any], attrs: Mapping[str, Any]
) -> Value:
    names = [each.name for each in parameters(operator) if each.is_tensor]
    terms = {name: Term(generator.builder, each) for name, each in zip(names, tensors, strict=True)}
    given = {_RENAMED.get(name, name): each for name, each in {**terms, **attrs}.items() if name not in _IN_THE_TYPE}
    distribution = distribution_of(operator)
    assert distribution
    return distribution(generator, out, **given).to(out.dtype).value
