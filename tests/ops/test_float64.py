"""Doubles are computed to their own precision, which the project's error limit is too coarse to show."""

import math
from functools import partial

import mpmath
import numpy as np
import torch
import torch.nn.functional as F

import rushlight

SPECIAL = [0.0, 5e-324, 1e-310, 1e-200, 1e-17, 0.5, 1, 1.5, 2, 2.5, 3, 709.7, 710.4, 745, 2**52 + 1, 1.7e308, math.inf]
ULPS = {
    **dict.fromkeys(["floor", "ceil", "trunc", "round", "abs", "fmod", "copysign", "nextafter"], 0),
    **dict.fromkeys(["sqrt", "log"], 1),
    **dict.fromkeys(["exp", "exp2", "log1p", "log2", "log10", "rsqrt", "hypot"], 2),
    **dict.fromkeys(["expm1", "sin", "cos", "tanh", "sinh", "cosh", "asinh", "acosh", "atanh", "erf"], 4),
    **dict.fromkeys(["tan", "asin", "acos", "atan", "atan2", "erfinv"], 6),
    "erfc": 12,
    "pow": 32,  # An error in y log(x) is magnified up to 700 times.
}
BINARY = {"fmod", "copysign", "nextafter", "hypot", "atan2", "pow"}


def doubles(values):
    return torch.tensor(values, dtype=torch.float64)


def arguments():
    """Every pair of special values, then pairs of any magnitude, of everyday ones, and with a power in range."""
    special = doubles([*SPECIAL, *(-each for each in SPECIAL), math.nan])
    any_bits = torch.randint(-(2**63), 2**63 - 1, (2, 3000)).view(torch.float64)
    everyday = torch.randn(2, 6000, dtype=torch.float64) * doubles([0.3, 3, 100]).repeat(2000)
    bases = torch.randn(3000, dtype=torch.float64).exp()
    powers = torch.stack([bases, torch.linspace(-740, 709, 3000) / bases.log()])
    return torch.cat([torch.cartesian_prod(special, special).T, any_bits, everyday, powers], 1)


def true_value(name, *operands):
    """From the C library's long doubles, where NumPy offers them."""
    if not hasattr(np, name) or name == "nextafter":
        return getattr(torch, name)(*operands)
    with np.errstate(all="ignore"):
        return doubles(getattr(np, name)(*(each.numpy().astype(np.longdouble) for each in operands)).astype(float))


def test_elementary_functions_are_within_a_few_ulps():
    def model(x, y, apply=lambda name, *operands: getattr(torch, name)(*operands)):
        return [apply(name, x, y) if name in BINARY else apply(name, x) for name in ULPS]

    x, y = arguments()
    library = rushlight.build(model, (torch.rand_like(x), torch.rand_like(y)))
    expected = model(x, y, true_value)
    wrong = []
    for name, found, wanted in zip(ULPS, library(x, y), expected, strict=True):
        # Doubles of one sign are ordered as their bits are, and a wrong sign is far away, even on a zero.
        is_near = ((found.view(torch.int64) - wanted.view(torch.int64)).abs() <= ULPS[name]) & ~found.isnan()
        holds = torch.where(wanted.isnan(), found.isnan(), is_near & (found.signbit() == wanted.signbit()))
        wrong += [f"{name} {row}" for row in torch.stack([x, y, found, wanted], 1)[~holds][:3].tolist()]
    assert not wrong, "\n".join(["arguments, result, expected:", *wrong])


def test_whole_powers_and_roots_are_exact():
    bases, exponents = torch.cartesian_prod(torch.arange(-12.0, 13), torch.arange(13.0)).double().T
    library = rushlight.build(lambda x, y: (x**y, (x * x).sqrt(), torch.exp2(x * 80)), (bases, exponents))
    powers, roots, doublings = library(bases, exponents)
    assert powers.tolist() == [int(x) ** int(y) for x, y in zip(bases, exponents, strict=True)]
    assert roots.equal(bases.abs())
    assert doublings.tolist() == [math.ldexp(1, 80 * int(x)) for x in bases]


def scaled(function, order, sign):
    return lambda x: function(order, x) * mpmath.exp(sign * abs(x))


def normal_quantile(p):
    with mpmath.workdps(330):
        return mpmath.sqrt(2) * mpmath.erfinv(2 * mpmath.mpf(p) - 1)


EVERYWHERE = torch.cat([torch.linspace(-30.3, 30.4, 61), torch.linspace(-2.01, 2.02, 30), doubles([1e-12, 99.9])])
POSITIVE = torch.cat([EVERYWHERE.abs(), doubles([1e-200, 500])])

# name: (compiled, true, arguments, the magnitude below which the error is absolute)
SPECIAL_FUNCTIONS = {
    "lgamma": (torch.lgamma, lambda x: mpmath.loggamma(x).real, EVERYWHERE, 1),
    "digamma": (torch.digamma, mpmath.digamma, EVERYWHERE, 1),
    "trigamma": (partial(torch.polygamma, 1), partial(mpmath.polygamma, 1), EVERYWHERE, 0),
    "polygamma": (partial(torch.polygamma, 5), partial(mpmath.polygamma, 5), EVERYWHERE, 0),
    "zeta": (lambda s: torch.special.zeta(s, 0.7), lambda s: mpmath.zeta(s, 0.7), POSITIVE[:91] + 1, 0),
    "erfcx": (torch.special.erfcx, lambda x: mpmath.erfc(x) * mpmath.exp(x * x), EVERYWHERE[6:], 0),
    "log_ndtr": (torch.special.log_ndtr, lambda x: mpmath.log(mpmath.ncdf(x)), EVERYWHERE, 1e-3),
    "ndtri": (torch.special.ndtri, normal_quantile, torch.cat([EVERYWHERE.sigmoid()[:-1], doubles([1e-30])]), 0),
    "igamma": (lambda x: torch.igamma(x * 0 + 2.5, x), lambda x: mpmath.gammainc(2.5, 0, x, True), POSITIVE[:92], 0),
    "igammac": (
        lambda x: torch.igammac(x, x * 0 + 20),
        lambda a: mpmath.gammainc(a, 20, regularized=True),
        POSITIVE,
        0,
    ),
    "i0": (torch.i0, partial(mpmath.besseli, 0), EVERYWHERE, 0),
    "i1e": (torch.special.i1e, scaled(mpmath.besseli, 1, -1), EVERYWHERE, 0),
    "k0": (torch.special.modified_bessel_k0, partial(mpmath.besselk, 0), POSITIVE[::3], 0),
    "k1e": (torch.special.scaled_modified_bessel_k1, scaled(mpmath.besselk, 1, 1), POSITIVE[::3], 0),
    "j0": (torch.special.bessel_j0, partial(mpmath.besselj, 0), EVERYWHERE, 0.1),
    "j1": (torch.special.bessel_j1, partial(mpmath.besselj, 1), EVERYWHERE, 0.1),
    "y0": (torch.special.bessel_y0, partial(mpmath.bessely, 0), POSITIVE, 0.1),
    "y1": (torch.special.bessel_y1, partial(mpmath.bessely, 1), POSITIVE, 0.1),
    "airy": (torch.special.airy_ai, mpmath.airyai, EVERYWHERE, 0.1),
    "chebyshev": (lambda x: torch.special.chebyshev_polynomial_u(x, 70), partial(mpmath.chebyu, 70), EVERYWHERE, 1),
    "legendre": (lambda x: torch.special.legendre_polynomial_p(x, 9), partial(mpmath.legendre, 9), EVERYWHERE, 1),
}


@mpmath.workdps(30)
def test_special_functions_have_twelve_digits():
    """PyTorch's own have fewer in places, so the truth is mpmath's."""
    compiled, true, inputs, floors = zip(*SPECIAL_FUNCTIONS.values(), strict=True)
    library = rushlight.build(lambda *all: [f(x) for f, x in zip(compiled, all, strict=True)], inputs)
    errors = {}
    for name, found, function, x, floor in zip(SPECIAL_FUNCTIONS, library(*inputs), true, inputs, floors, strict=True):
        wanted = doubles([float(function(mpmath.mpf(each))) for each in x.tolist()])
        errors[name] = ((found - wanted).abs() / wanted.abs().clamp(min=floor)).max().item()
    assert {name: error for name, error in errors.items() if not error < 1e-12} == {}


def test_layers_keep_double_precision():
    weight, bias = torch.randn(7, 7, dtype=torch.float64), torch.randn(7, dtype=torch.float64)

    def model(x):
        return [
            *(x.softmax(1), x.log_softmax(-1), x.logsumexp(0), x.logcumsumexp(1), F.gelu(x), F.silu(x), x.sigmoid()),
            *(F.layer_norm(x, (7,), bias, bias), F.group_norm(x, 2), F.rms_norm(x, (7,)), F.instance_norm(x)),
            *(F.batch_norm(x.mT, bias, bias.abs()), x.std(1), x.norm(3), F.normalize(x), x.cumsum(1)),
            *(F.linear(x, weight, bias) * 0.1, x @ x.mT, torch.linalg.solve(weight, x.mT), torch.linalg.svdvals(x)),
        ]

    x = torch.randn(3, 4, 7, dtype=torch.float64) + 30
    for found, wanted in zip(rushlight.build(model, (x,))(x), model(x), strict=True):
        assert (found - wanted).abs().max() <= 1e-12 * wanted.abs().max()
