"""Special functions. Most are computed in float64, one element at a time, so they are accurate but not fast."""

import math
from collections.abc import Callable
from functools import partial

import torch

from rushlight.ops.functions import exp, log, log1p
from rushlight.ops.registry import pointwise
from rushlight.plan.scalars import Number, Scalar, apply, scalar, where


def _in_float64(formula: Callable[..., Scalar]) -> Callable[..., Scalar]:
    return lambda *operands, **attrs: formula(*(each.to(torch.float64) for each in operands), **attrs)


def _polygamma(x: Scalar, n: int) -> Scalar:
    if n == 0:
        return apply("digamma", x)
    factorial = math.factorial(n) if n <= 170 else math.inf
    return apply("zeta", n + 1, x) * float(factorial if n % 2 else -factorial)


def _unscaled_i(scaled: str, x: Scalar) -> Scalar:
    """The factor comes in halves, since the result stays finite a little longer than it does."""
    half = exp(apply("abs", x) * 0.5)
    return apply(scaled, x) * half * half


def _entropy(x: Scalar) -> Scalar:
    return where(x < 0, -math.inf, where(x.equals(0), 0, -x * log(x)))


def _times_log(logarithm: Callable[[Scalar], Scalar], x: Scalar, y: Scalar) -> Scalar:
    return where(x.equals(0) & y.equals(y), 0, x * logarithm(y))


def _sine_over_angle(x: Scalar) -> Scalar:
    return where(x.equals(0), 1, apply("sin", x) / x)


for _name in ("lgamma", "digamma", "erfinv", "igamma", "igammac"):
    pointwise(_name, partial(apply, _name))
for _name in ("erfcx", "ndtri", "log_ndtr", "i0e", "i1e", "airy_ai"):
    pointwise(f"special_{_name}", partial(apply, _name))
for _name in ("bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1"):
    pointwise(f"special_{_name}", partial(apply, _name))
pointwise("polygamma", _in_float64(_polygamma))
pointwise("special_zeta special_zeta.other_scalar", partial(apply, "zeta"))
pointwise("special_zeta.self_scalar", lambda q, self: apply("zeta", self, q))
pointwise("i0 special_modified_bessel_i0", _in_float64(partial(_unscaled_i, "i0e")))
pointwise("special_i1 special_modified_bessel_i1", _in_float64(partial(_unscaled_i, "i1e")))
pointwise("special_scaled_modified_bessel_k0", partial(apply, "k0e"))
pointwise("special_scaled_modified_bessel_k1", partial(apply, "k1e"))
pointwise("special_modified_bessel_k0", _in_float64(lambda x: apply("k0e", x) * exp(-x)))
pointwise("special_modified_bessel_k1", _in_float64(lambda x: apply("k1e", x) * exp(-x)))
pointwise("special_spherical_bessel_j0", lambda x: where(apply("abs", x).equals(math.inf), 0, _sine_over_angle(x)))
pointwise("sinc", lambda x: _sine_over_angle(x * math.pi))
pointwise("special_entr", _entropy)
pointwise("xlogy.Tensor", partial(_times_log, log))
pointwise("special_xlog1py", partial(_times_log, log1p))


def _polynomial(name: str, formula: Callable[[Scalar, Scalar], Scalar]) -> None:
    """Either the argument or the degree may be a plain number."""

    def rule(x: Number, n: Number) -> Scalar:
        return formula(scalar(x, torch.float64), scalar(n, torch.float64))

    pointwise(f"special_{name} special_{name}.n_scalar", rule)
    pointwise(f"special_{name}.x_scalar", lambda n, x: rule(x, n))


def _chebyshev(slope: int, intercept: int, is_shifted: bool, x: Scalar, n: Scalar) -> Scalar:
    """The four kinds differ only in their polynomial of degree 1."""
    x = x * 2 - 1 if is_shifted else x
    return apply("chebyshev", x, n, x * slope + intercept)


for _kind, _line in {"t": (1, 0), "u": (2, 0), "v": (2, -1), "w": (2, 1)}.items():
    _polynomial(f"chebyshev_polynomial_{_kind}", partial(_chebyshev, *_line, False))
    _polynomial(f"shifted_chebyshev_polynomial_{_kind}", partial(_chebyshev, *_line, True))
_polynomial("hermite_polynomial_h", partial(apply, "hermite_h"))
_polynomial("hermite_polynomial_he", partial(apply, "hermite_he"))
_polynomial("laguerre_polynomial_l", partial(apply, "laguerre"))
_polynomial("legendre_polynomial_p", partial(apply, "legendre"))
