"""The arithmetic that 32-bit Arm cores lack gives this processor's very bits."""

import numpy as np
import pytest
import torch
from targets.support import runnable

import rushlight

COUNT = 20_000


def arithmetic(a, b, n, m, x):
    fitting = torch.where(a.abs() < 2.0**63, a, 0)
    doubles = a + b, a - b, a * b, a / b, n.double(), n.int().double(), x.double()
    floats = a.float(), n.float()
    whole = fitting.long(), torch.where(x.abs() < 2.0**63, x, 0).long(), n // m, n % m, n << (m & 63), n >> (m & 63)
    return *doubles, *floats, *whole, a < b, a <= b, a == b, a > b, a >= b, a != a


def numbers(random):
    """Any bits, then pairs that nearly cancel, few digits for exact ties, the tiniest, and every pair of edges."""
    a, b = random.integers(0, 2**64, (2, 4, COUNT // 4), np.uint64)
    b[1] = a[1] ^ (b[1] >> random.integers(6, 64, COUNT // 4, np.uint64)) ^ (b[1] & 2**63)
    a[3], b[3] = a[3] & ~np.uint64(0x7FE << 52), b[3] & ~np.uint64(0x400 << 52)
    a, b = a.view(np.float64), b.view(np.float64)
    a[2], b[2] = np.ldexp(
        random.integers(-(2**27), 2**27, (2, COUNT // 4)), random.integers(-180, 110, (2, COUNT // 4))
    )
    b[2, ::2] = np.ldexp(random.integers(1, 2**27, COUNT // 8), np.frexp(a[2, ::2])[1] - 54)
    edges = np.array(
        [0, 5e-324, 2.0**-1022, 2.0**-150, 2.0**-149, 0.5, 1, 3, 2.0**128, np.finfo(float).max, np.inf, np.nan]
    )
    pairs = np.meshgrid([*edges, *-edges], [*edges, *-edges])
    a, b = (np.concatenate([edge.ravel(), each.ravel()[edge.size :]]) for edge, each in zip(pairs, (a, b), strict=True))
    n, m = random.integers(-(2**63), 2**63, (2, COUNT)) >> random.integers(0, 64, (2, COUNT))
    x = random.integers(0, 2**32, COUNT, np.uint32).view(np.float32)
    return tuple(map(torch.from_numpy, (a, b, n, m | (m == 0), x)))


def in_floats(a, b, n):
    whole = torch.where(a.abs() < 2.0**31, a, 0).int()
    return a + b, a - b, a * b, a / b, n.float(), whole, a < b, a <= b, a == b, a > b, a >= b, a != a


def floats(random):
    """Any bits, then pairs that nearly cancel, pairs of few digits for exact ties, and every pair of edges."""
    a, b = random.integers(0, 2**32, (2, 3, COUNT // 3), np.uint32)
    b[1] = a[1] ^ (b[1] >> random.integers(4, 32, COUNT // 3, np.uint32)) ^ (b[1] & 2**31)
    a, b = a.view(np.float32), b.view(np.float32)
    a[2], b[2] = np.ldexp(random.integers(-(2**13), 2**13, (2, COUNT // 3)), random.integers(-20, 20, (2, COUNT // 3)))
    edges = np.float32(
        [0, 2.0**-149, 2.0**-126, 2.0**-63, 2.0**-62, 1, 1 - 2.0**-24, 2.0**-25, 2.0**63, 3e38, np.inf, np.nan]
    )
    pairs = np.meshgrid([*edges, *-edges], [*edges, *-edges])
    a, b = (np.concatenate([edge.ravel(), each.ravel()]) for edge, each in zip(pairs, (a, b), strict=True))
    n = random.integers(-(2**31), 2**31, len(a), np.int32) >> random.integers(0, 32, len(a), np.int32)
    return tuple(map(torch.from_numpy, (a, b, n)))


@pytest.mark.parametrize(
    ("target", "model", "make"),
    [*((each, arithmetic, numbers) for each in ("cortex-m4", "cortex-m0plus")), ("cortex-m0plus", in_floats, floats)],
)
def test_every_result_has_the_same_bits(target, model, make):
    inputs = make(np.random.default_rng(0))
    library = rushlight.build(model, tuple(map(torch.ones_like, inputs)), target=runnable(target))
    for number, (found, expected) in enumerate(zip(library(*inputs), model(*inputs), strict=True)):
        assert torch.equal(found.isnan(), expected.isnan()), number
        assert found[~found.isnan()].numpy().tobytes() == expected[~expected.isnan()].numpy().tobytes(), number
