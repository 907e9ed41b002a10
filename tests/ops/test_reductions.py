"""Reductions and running sums."""

import math

import pytest
import torch
from checks import check


def test_axes_and_keepdim():
    def model(x):
        reductions = [torch.sum, torch.mean, torch.amax, torch.amin, torch.var, torch.logsumexp]
        over_many = [reduce(x, dim, keepdim=dim == -1) for reduce in reductions for dim in (0, -1, (2, 0))]
        over_all = [x.sum(), x.mean(), x.prod(), x.max(), x.min(), x.sum(()), x.argmax(keepdim=True), x.norm()]
        return [*over_many, *over_all, x.prod(1, True), x.argmin(1, True), *x.max(0), *x.min(-1, True)]

    check(model, torch.randn(3, 4, 5))


def test_result_dtypes():
    def model(x, flags):
        widened = [x.sum(), x.sum(0, dtype=torch.int8), x.mean(dtype=torch.float64), x.prod(0), x.cumsum(1)]
        tested = [x.any(), x.all(0), flags.any((0, 1)), flags.all(()), flags.any(1, True), flags.all()]
        return [*widened, *tested, flags.sum(1), flags.amax(0), flags.cumsum(0), x.cumprod(0, dtype=torch.float32)]

    check(model, torch.randint(256, (3, 5), dtype=torch.uint8), torch.rand(3, 5) < 0.5)


def test_the_first_of_equals_wins_and_nan_beats_everything():
    x = torch.tensor([[1, 3, 3, 1], [2, math.nan, 5, math.nan], [-math.inf] * 4, [math.inf, 0, -math.inf, 0]])
    check(lambda x: [*x.max(1), *x.min(1), x.argmax(), x.sum(1), x.cumsum(1), x.nansum(1), x.nanmean(0)], x)


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
def test_variance_corrections():
    def model(x):
        return [x.var(1, correction=0), x.var(correction=2.5), x.var(0, correction=9), *torch.std_mean(x, 1, True)]

    check(model, torch.randn(3, 7) + 100)


def test_long_sums_stay_accurate():
    check(lambda x: [x.sum(), x.view(-1, 2).mean(0), x.cumsum(0)], torch.full((1 << 23,), 0.1))


@pytest.mark.parametrize("width", [1, 5, 8, 19, 1100])
def test_a_running_sum_keeps_small_terms_between_large_ones(width):
    x = torch.tensor([1, 1e8, 1, -1e8, 1, 1, 3e8, -3e8, 1])[:, None].repeat(1, width)
    assert torch.equal(check(lambda x: x.cumsum(0), x)(x), x.cumsum(0))


def test_scans_down_columns_carry_on_between_runs_of_rows():
    inputs = [torch.randn(2, rows, width) for rows, width in [(1, 20), (8, 3), (9, 17), (14, 1030)]]
    check(lambda *inputs: [(x.cumsum(1), x.cumprod(1), x.cummax(1).values) for x in inputs], *inputs)


@pytest.mark.parametrize("length", [3, 8, 16, 17, 45, 1100])
def test_a_running_sum_along_rows_keeps_small_terms_and_stays_finite_until_it_is_not(length):
    x = torch.tensor([1, 1e8, 1, -1e8, 1, 3e8, -3e8]).repeat(4, length)[:, :length].clone()
    x[1, length // 2], x[2, -1], x[3, 1] = torch.inf, torch.nan, -torch.inf
    torch.testing.assert_close(check(lambda x: x.cumsum(1), x)(x), x.cumsum(1), rtol=0, atol=0, equal_nan=True)


def test_distances():
    check(lambda a, b: [torch.cdist(a, b), torch.cdist(a, b, 1), torch.cosine_similarity(a, b)], *torch.randn(2, 4, 5))
