"""Pointwise operators: their optional arguments, their dtypes, and their special values."""

import math
import subprocess
import sys
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from checks import check

SPECIAL = torch.tensor([-math.inf, -7, -2.5, -1, -0.5, -0.0, 0, 0.1, 0.5, 1, 1.5, 2.5, 3, math.inf, math.nan])
DTYPES = [torch.float32, torch.float64, torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]


def test_elementary_functions():
    names = """abs neg sign sgn reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sigmoid erf erfc sin cos tan
        asin acos atan sinh cosh tanh asinh acosh atanh floor ceil trunc round isnan isinf isfinite logical_not angle"""
    check(lambda *both: [getattr(x, name)() for name in names.split() for x in both], SPECIAL, torch.arange(-3, 4))


def test_activations():
    def model(x):
        plain = [F.relu, F.relu6, F.silu, F.mish, F.gelu, F.selu, F.hardsigmoid, F.hardswish, F.logsigmoid, F.rrelu]
        return [
            *(function(x) for function in plain),
            F.gelu(x, approximate="tanh"),
            F.elu(x, 0.3),
            F.celu(x, 2),
            F.leaky_relu(x, -2),
            F.hardtanh(x, -0.5, 2),
            F.softplus(x, 2, 1),
            F.threshold(x, 0.1, 7),
        ]

    check(model, SPECIAL[SPECIAL.abs() != math.inf])


def test_every_pair_of_special_values():
    names = "add sub mul div minimum maximum fmin fmax copysign atan2 pow eq ne lt le gt ge logical_and logical_xor"
    names += " isclose hypot logaddexp logaddexp2 xlogy"
    check(lambda a, b: [getattr(a, name)(b) for name in names.split()], SPECIAL[:, None], SPECIAL)


def test_optional_arguments():
    def model(x, y):
        return [
            torch.add(x, y, alpha=-2),
            torch.sub(x, 3, alpha=0.5),
            torch.rsub(x, y, alpha=3),
            x.clamp(min=-1),
            x.clamp(max=y),
            x.clamp(1, -1),
            x.clamp(math.nan, 1),
            x.round(decimals=1),
            (x * 9).round(decimals=-1),
            x.masked_fill(y > 0, -math.inf),
            x.masked_fill(y > 0, y[3]),
            torch.where(y > 0, 2, x),
            x * 2**63,
        ]

    check(model, SPECIAL, SPECIAL.roll(4))


def test_powers():
    def model(x, whole):
        fixed = [x**exponent for exponent in (-3, -2, -1, -0.5, 0, 0.5, 1, 2, 2.5, 3, 4, 7)]
        return [*fixed, 2**x, 0.5**whole, whole**0, whole**5, whole**41, whole**0.5]

    check(model, SPECIAL, torch.arange(-3, 4))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.int8])
def test_division_rounds_as_python_does(dtype):
    def model(a, b):
        return [a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"), a / b, a // -3, a % -3, 7 % b, 7 // b]

    check(model, torch.arange(-9, 10).to(dtype)[:, None], torch.tensor([-4, -3, -1, 1, 2, 5]).to(dtype))


def test_floor_division_of_awkward_floats():
    check(lambda a, b: [a // b, a % b, a.fmod(b)], SPECIAL[:, None], SPECIAL)


def test_integers_wrap_around():
    if subprocess.run([sys.executable, "-c", "import torch; torch.tensor([-2**63]) // -1"]).returncode < 0:
        pytest.skip("this release of PyTorch dies of SIGFPE when it divides the least integer by -1")

    def model(*extremes):
        return [(x + 1, x - 1, x * x, -x, x.abs(), x // -1, x % -1, ~x, x & 6, x | 6, x ^ 6, x > 1) for x in extremes]

    dtypes = [torch.int64, torch.int32, torch.int8]
    check(model, *(torch.tensor([torch.iinfo(each).min, -1, torch.iinfo(each).max], dtype=each) for each in dtypes))


def test_promotion_between_tensors():
    def model(*tensors):
        return [(a + b.flip(0), a < b.flip(0), a.to(b.dtype)) for a, b in product(tensors, tensors)]

    check(model, *(torch.tensor([0, 1, 2.5, 100]).to(dtype) for dtype in DTYPES))


def test_numbers_and_lone_elements_promote_only_across_kinds():
    def model(lone, *tensors):
        return [(x * 3, x + 0.5, x + True, x * lone, x == 300, x < 1.5, x + 0, x * 1.0, x / 1) for x in tensors]

    tensors = (torch.tensor([0, 1, 44, 100]).to(dtype) for dtype in (torch.float32, torch.uint8, torch.bool))
    check(model, torch.tensor(2.5, dtype=torch.float64), *tensors)


def test_flags():
    def model(a, b):
        return [a + b, a * b, a & b, a | b, a ^ b, ~a, a == b, a != b, a < b, a.maximum(b), a.logical_or(b), a.sign()]

    check(model, torch.tensor([[False], [True]]), torch.tensor([False, True]))
