"""Operators on the bits of a number, where C's own would be undefined."""

import math
from itertools import permutations

import pytest
import torch
from checks import check

import rushlight


@pytest.mark.parametrize("dtype", [torch.int64, torch.int8, torch.uint8])
def test_shifts_and_powers_of_any_size(dtype):
    def model(a, b):
        return [
            a << b,
            a >> b,
            a << 3,
            a >> 70,
            1 << b,
            a**b,
            3**b,
            a**9,
            torch.gcd(a[1:], b),
            torch.lcm(a[3:5], b[4:8]),
        ]

    limits = torch.iinfo(dtype)
    values = torch.tensor([limits.min, -7, -1, 0, 6, 1, 2, limits.max]).to(dtype)
    check(model, values[:, None], torch.tensor([-64, -3, -2, -1, 0, 1, 6, 7, 8, 63, 64, 127]).to(dtype))


def test_bytes_seen_as_another_dtype():
    dtypes = [torch.float64, torch.float32, torch.int64, torch.int16, torch.int8]

    def model(*tensors):
        return [x.view(other.dtype) for x, other in permutations(tensors, 2)]

    data = torch.randn(3, 4, dtype=torch.float64)
    inputs = [data.view(dtype).clone() for dtype in dtypes]
    for found, wanted in zip(rushlight.build(model, tuple(inputs))(*inputs), model(*inputs), strict=True):
        assert found.view(torch.uint8).equal(wanted.view(torch.uint8))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_parts_of_a_float_are_exact(dtype):
    def model(x):
        return [*x.frexp(), x.signbit(), x[:, None].nextafter(x)]

    limits = torch.finfo(dtype)
    x = torch.tensor(
        [0, limits.tiny * limits.eps, limits.tiny / 3, limits.tiny, 0.75, 1, limits.max, math.inf], dtype=dtype
    )
    x = torch.cat([x, -x, x.new_tensor([math.nan])])
    torch.testing.assert_close(rushlight.build(model, (x,))(x), model(x), rtol=0, atol=0, equal_nan=True)
