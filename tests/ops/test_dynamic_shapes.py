"""A library with dynamic sizes is right at every size in their range."""

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close
from torch.export import Dim

import rushlight

LENGTHS = range(7, 21)


def build(model):
    # A named Dim makes export fail on conditions that hold throughout the range, if it cannot prove them.
    length = Dim.DYNAMIC(min=LENGTHS[0], max=LENGTHS[-1])
    return rushlight.build(model, (torch.randn(3, 10, 6),), dynamic_shapes=({1: length},))


def check_every_length(model):
    library = build(model)
    for length in LENGTHS:
        x = torch.randn(3, length, 6)
        assert_close(library(x), model(x))


def test_views():
    table = torch.randn(20, 6)

    def model(x):
        n = x.shape[1]
        written = x.clone()
        written[:, 1:] += x[:, :-1]
        return [
            (x[:, -2:], x[:, 1::3], x[:, n // 2], x[:, n - 5], x.flip(1), x.mT.reshape(3, -1), x + table[:n], written),
            (torch.cat([x, x[:, 1:]], 1), F.pad(x, (0, 0, 1, -2)), F.pad(x, (0, 0, 0, -n % 4)), x.roll(1, 1)),
        ]

    check_every_length(model)


def test_numbers_computed_from_sizes():
    def model(x):
        n = x.shape[1]
        return [x / n, x * (1 / n), x * n**-0.5, x.long() < n / 8, torch.arange(n), x.mean(1), x.std(), x.argmax()]

    check_every_length(model)


def test_layers():
    weight, filters = torch.randn(5, 6), torch.randn(4, 3, 3, 3)

    def model(x):
        return [
            (F.linear(x, weight).relu(), x @ x.mT, x.mT @ x, x.softmax(1), F.group_norm(x.mT, 2)),
            (F.conv2d(x.mT, filters, stride=2, padding=2), F.max_pool2d(x, 2), F.adaptive_avg_pool2d(x, 3)),
            F.scaled_dot_product_attention(x, x, x, is_causal=True),
        ]

    check_every_length(model)


def test_two_sizes_down_to_one():
    def model(x):
        return (x @ x.mT).softmax(-1).sum(0)

    sizes = {0: Dim("batch", min=1, max=3), 1: Dim("length", min=1, max=9)}
    library = rushlight.build(model, (torch.randn(2, 4, 5),), dynamic_shapes=(sizes,))
    for x in (torch.randn(batch, length, 5) for batch in (1, 2, 3) for length in (1, 2, 9)):
        assert_close(library(x), model(x))


def test_padding_that_changes_sign_is_refused():
    with pytest.raises(rushlight.Error, match="may be negative or not"):
        build(lambda x: F.pad(x, (0, 0, 0, 12 - x.shape[1])))
