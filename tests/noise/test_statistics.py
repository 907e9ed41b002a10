"""The oracles share the library's formulas, so only these tests show that the distributions are right."""

import math

import pytest
import torch
from torch import distributions

import rushlight

COUNT = 100_000
WEIGHTS = torch.tensor([1.0, 0, 2, 5, 0])
CONTINUOUS = {
    "rand": (lambda x: torch.rand_like(x), distributions.Uniform(0, 1)),
    "uniform": (lambda x: x.uniform_(-2, 3), distributions.Uniform(-2, 3)),
    "randn": (lambda x: torch.randn_like(x), distributions.Normal(0, 1)),
    "normal": (lambda x: torch.normal(x.double() + 1, 3), distributions.Normal(1, 3)),
    "complex": (lambda x: torch.randn(COUNT, dtype=torch.complex64).imag, distributions.Normal(0, 0.5**0.5)),
    "exponential": (lambda x: x.exponential_(4), distributions.Exponential(4)),
    "log_normal": (lambda x: x.log_normal_(1, 0.5), distributions.LogNormal(1, 0.5)),
    "cauchy": (lambda x: x.cauchy_(1, 2), distributions.Cauchy(1, 2)),
    "words": (lambda x: x.long().random_(-(2**63), 2**63 - 1) / 2**63, distributions.Uniform(-1, 1)),
    "default": (lambda x: x.long().random_() / 2**63, distributions.Uniform(0, 1)),
}
# Each with the chances of 0, 1, 2 and so on.
DISCRETE = {
    "randint": (lambda x: torch.randint(-3, 4, (COUNT,)) + 3, [1 / 7] * 7),
    "bernoulli": (lambda x: torch.bernoulli(x + 0.3), [0.7, 0.3]),
    "geometric": (lambda x: x.geometric_(0.25).clamp(max=3), [0, 0.25, 0.1875, 0.5625]),
    "replaced": (lambda x: WEIGHTS.multinomial(COUNT, True), WEIGHTS / 8),
    "single": (lambda x: (x[:, None] + WEIGHTS).multinomial(1)[:, 0], WEIGHTS / 8),
    "second": (lambda x: (x[:, None] + WEIGHTS).multinomial(2)[:, 1], [1 / 4, 0, 19 / 42, 25 / 84, 0]),
}


@pytest.fixture(scope="module")
def draw():
    samplers = {name: sampler for name, (sampler, _) in (CONTINUOUS | DISCRETE).items()}
    samplers["randperm"] = lambda x: torch.randperm(COUNT)
    library = rushlight.build(lambda x: {name: each(x.clone()) for name, each in samplers.items()}, torch.zeros(COUNT))

    def calls(seed, count=1):
        library.seed(seed)
        return [library(torch.zeros(COUNT)) for _ in range(count)]

    return calls


@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_continuous_distribution_passes_kolmogorovs_test(draw, name):
    shares = CONTINUOUS[name][1].cdf(draw(1)[0][name].double().sort().values)
    assert (shares - torch.arange(COUNT) / COUNT).abs().max() < 2 / math.sqrt(COUNT)


@pytest.mark.parametrize("name", DISCRETE)
def test_each_outcome_comes_as_often_as_it_should(draw, name):
    chances = torch.as_tensor(DISCRETE[name][1])
    counts = draw(1)[0][name].long().bincount(minlength=len(chances))
    assert ((counts - COUNT * chances).abs() <= 4 * (COUNT * chances).sqrt()).all()


def test_normals_have_their_moments(draw):
    normals = torch.cat([each["randn"] for each in draw(2, 4)]).double()
    for power, moment, variance in ((1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)):
        assert abs((normals**power).mean() - moment) < 4 * math.sqrt(variance / len(normals))


def test_calls_seeds_draws_and_neighbours_are_independent(draw):
    results = [*draw(0, 2), *draw(1), *draw(2**32), *draw(0x9E3779B97F4A7C15)]
    rows = [each[name].double() for each in results for name in ("rand", "uniform", "randn")]
    rows += [rows[0].roll(lag) for lag in (1, 2, 16, 1024)] + [rows[1].roll(1), rows[1].roll(-1), rows[2] ** 2]
    correlations = torch.stack(rows).corrcoef() - torch.eye(len(rows))
    assert correlations.abs().max() < 5 / math.sqrt(COUNT)


def test_a_permutation_has_each_number_once_and_no_order(draw):
    permutation = draw(3)[0]["randperm"]
    assert permutation.sort().values.equal(torch.arange(COUNT))
    _, counts = permutation.reshape(-1, 4).argsort().unique(dim=0, return_counts=True)
    assert len(counts) == 24
    assert ((counts - COUNT / 96).abs() < 4 * math.sqrt(COUNT / 96)).all()
