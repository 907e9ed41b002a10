"""Sorting, order statistics and searching. Indices must be eager PyTorch's, among equal elements too."""

import math

import pytest
import torch
from checks import check
from releases import exports, needs_export_of

import rushlight

from .cases import case, check_sizes, for_cases, tensor

FLOATS = [torch.float32, torch.float32, torch.float32, torch.float64]
DTYPES = [*FLOATS, torch.int64, torch.int32, torch.int8, torch.uint8, torch.bool]


def rows(rng, dtypes=DTYPES):
    """A tensor, one of its axes, and that axis's length."""
    shape = [rng.choice([1, 2, 3, 3, 0]) for _ in range(rng.choice([0, 1, 1, 2, 2, 3]))]
    dim, length = rng.randrange(-len(shape) or -1, len(shape) or 1), rng.choice([0, 1, 2, 3, 4, 9, 17, 40, 150, 700])
    if shape:
        shape[dim] = length
    return tensor(rng, *shape, dtype=rng.choice(dtypes), has_ties=rng.random() < 0.7), dim, length if shape else 1


def flip(rng):
    return rng.random() < 0.5


def sorting(rng):
    x, dim, length = rows(rng)
    if rng.random() < 0.4:
        return case(rng.choice([torch.sort, torch.argsort]), x, dim=dim, descending=flip(rng), stable=flip(rng))
    k = rng.choice([rng.randint(0, length), rng.randint(1, 3)])
    return case(torch.topk, x, k=k, dim=dim, largest=flip(rng), sorted=flip(rng))


def statistic(rng):
    x, dim, length = rows(rng)
    function = rng.choice([torch.kthvalue, torch.median, torch.nanmedian, torch.mode])
    options = {"k": rng.randint(0, length)} if function is torch.kthvalue else {}
    if function is torch.mode or (function is torch.nanmedian and x.isnan().all(dim).any()):
        x = x.nan_to_num()  # PyTorch's answer is an accident of comparisons that contradict each other.
    if function in (torch.median, torch.nanmedian) and rng.random() < 0.3:
        return case(function, x)
    return case(function, x, dim=dim, keepdim=flip(rng), **options)


def quantile(rng):
    (x, dim, _), function = rows(rng, FLOATS), rng.choice([torch.quantile, torch.nanquantile])
    options = {"dim": rng.choice([None, dim, dim]), "keepdim": flip(rng)}
    options["interpolation"] = rng.choice(["linear", "lower", "higher", "nearest", "midpoint"])
    if flip(rng):
        return case(function, x, q=rng.choice([0.0, 0.25, 0.5, 0.9, 1.0]), **options)
    return case(function, x, torch.tensor(rng.choice([0.3, [0.5], [1, 0, 0.77]]), dtype=x.dtype), **options)


def search_unsorted(x, values, sorter, **options):
    return torch.searchsorted(x, values, sorter=sorter, **options)


def searching(rng):
    def numbers(*shape):
        return tensor(rng, *shape, dtype=rng.choice(DTYPES[:-1]), has_ties=rng.random() < 0.7)

    outer, length = rng.choice([(), (), (2,), (2, 3)]), rng.choice([0, 1, 2, 7, 8, 50])
    x, values = numbers(*outer, length), numbers(*(outer or rng.choice([(), (2,)])), rng.choice([0, 9, 9]))
    options = {"right": flip(rng), "out_int32": flip(rng)}
    one = 1 if exports("bucketize of a number") else torch.tensor(1)
    return rng.choice(
        [
            case(torch.searchsorted, x.sort().values, values, **options),
            case(torch.searchsorted, x.sort().values, self=0.5, side=rng.choice(["left", "right"])),
            case(search_unsorted, x, values, x.argsort(), **options),
            case(torch.bucketize, values, x.flatten().sort().values, **options),
            case(lambda x: (torch.bucketize(one, x), torch.isin(1, x), torch.isin(x, 0.5)), x.flatten().sort().values),
            case(torch.isin, values, x, invert=flip(rng)),
        ]
    )


test_sorting = for_cases(sorting, 50)
test_statistics = for_cases(statistic, 50)
test_quantiles = needs_export_of("quantile")(for_cases(quantile, 20))
test_searching = for_cases(searching, 40)


def test_orders_that_defeat_quicksort():
    rising = torch.arange(1000.0)
    zigzag = torch.stack([rising[:500], rising[500:]], 1).flatten()
    x = torch.stack([rising, -rising, torch.minimum(rising, 999 - rising), zigzag // 3, rising % 2, rising * 0])
    check(lambda x: [x.topk(900), x.topk(500, largest=False), x.topk(7), x.mode(), x.kthvalue(400), x.sort()], x)


def test_long_vectors():
    check(
        lambda x, logits: [x.sort(), x[:30000].sort(), logits.topk(50)],
        torch.randint(99, (1 << 15,)),
        torch.randn(50257),
    )


def test_extreme_keys():
    integers = torch.tensor([2**63 - 1, -(2**63), 2**63 - 1, 0, -1, 2**53 + 1, 2**53])
    doubles = torch.tensor([5e-324, -5e-324, -math.nan, 1 + 1e-15, 1, -math.inf, math.inf], dtype=torch.float64)
    check(lambda *xs: [(x.argsort(), x.topk(3)[1]) for x in xs] + [xs[0].mode()], integers, doubles, doubles.float())


def test_dynamic_sizes():
    has_quantile = exports("quantile")

    def model(x):
        return [
            (x.sort(), x.sort(0, True), x.topk(2), x.topk(x.shape[1] // 2), x.kthvalue(2), x.long().mode()),
            (x.median(), x.nanmedian(1), torch.searchsorted(x.sort()[0], x + 0.1)),
            x.quantile(0.3, 1) if has_quantile else (),
            torch.isin((x * 9).long(), (x[0] * 7).long()),
        ]

    check_sizes(model, (3, 40), (2, 4), (4, 200), (2, 65))


@needs_export_of("quantile")
def test_a_quantile_out_of_range_is_an_error():
    library = rushlight.build(torch.quantile, (torch.randn(5), torch.tensor(0.5)))
    for share in (-0.01, 1.01, math.nan):
        with pytest.raises(rushlight.Error, match="out of range"):
            library(torch.randn(5), torch.tensor(share))
