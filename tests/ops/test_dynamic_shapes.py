"""A library with dynamic sizes is right at every size in their range."""

import math

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close, check_on
from product.support import Apply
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


@pytest.mark.parametrize("padding", [lambda n: -n % 8, lambda n: (8 - n % 8) % 8, lambda n: (n + 7) // 8 * 8 - n])
@pytest.mark.long(keep=1)
def test_a_length_is_padded_to_whole_chunks(padding):
    def model(x):
        n = x.shape[1]
        chunks = F.pad(x, (0, 0, 0, padding(n))).reshape(3, -1, 8, 6)
        mixed = torch.einsum("bcij,bcjd->bcid", (chunks @ chunks.mT).tril(), chunks.cumsum(2))
        return mixed.reshape(3, -1, 6)[:, :n]

    hint = Dim.DYNAMIC(min=LENGTHS[0], max=LENGTHS[-1])
    exported = torch.export.export(Apply(model), (torch.randn(3, 10, 6),), dynamic_shapes=({1: hint},))
    if any(bounds.lower > LENGTHS[0] for size, bounds in exported.range_constraints.items() if size.is_Symbol):
        pytest.skip("this release of PyTorch narrows the range to lengths of more than one chunk")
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
            (F.scaled_dot_product_attention(x, x, x, is_causal=True), F.max_pool1d(x.mT, 3, 2, ceil_mode=True)),
        ]

    check_every_length(model)


def test_two_sizes_down_to_one():
    def model(x):
        return (x @ x.mT).softmax(-1).sum(0)

    sizes = {0: Dim("batch", min=1, max=3), 1: Dim("length", min=1, max=9)}
    library = rushlight.build(model, (torch.randn(2, 4, 5),), dynamic_shapes=(sizes,))
    for x in (torch.randn(batch, length, 5) for batch in (1, 2, 3) for length in (1, 2, 9)):
        assert_close(library(x), model(x))


@pytest.mark.parametrize("dim", [Dim("n", max=5), Dim.DYNAMIC(max=5), Dim.AUTO(min=1, max=5)])
@pytest.mark.parametrize("example", [1, 3])
def test_the_range_and_the_example_may_start_at_one(dim, example):
    calls = [(torch.randn(n, 2), {"y": torch.randn(n, 1)}) for n in (example, 1, 5)]
    check_on(lambda x, more: x * more["y"], calls, dynamic_shapes={"x": {0: dim}, "more": {"y": [dim, None]}})
    assert calls[0][0].shape == (example, 2)


@pytest.mark.parametrize("dim", [Dim("n", min=2, max=5), Dim.DYNAMIC(min=2, max=5)])
def test_a_minimum_of_two_is_kept(dim):
    with pytest.raises(rushlight.Error, match="2 to 5"):
        rushlight.build(lambda x: x + 1, torch.ones(3), dynamic_shapes=[{0: dim}])(torch.ones(1))


def test_derived_sizes_go_down_to_one():
    d = Dim("d", max=8)
    calls = [(torch.randn(2 * n), torch.randn(n + 1)) for n in (3, 1, 8)]
    check_on(lambda x, y: x.view(-1, 2).sum(1) + y[1:], calls, dynamic_shapes=[{0: 2 * d}, {0: d + 1}])


@pytest.mark.parametrize("model", [lambda x: x * 2 if x.numel() == 1 else x + 1, lambda x: x.squeeze().sum(0)])
def test_a_model_that_does_something_else_at_one_is_caught(model):
    with pytest.raises(rushlight.Error, match="min=2"):
        rushlight.build(model, torch.randn(3, 2), dynamic_shapes=[{0: Dim("a", max=4), 1: Dim("b", max=4)}])


def test_sizes_that_are_computed_in_floats():
    def model(x):
        n = x.shape[1]
        resized = [F.interpolate(x.mT, scale_factor=scale, mode="linear") for scale in (1.5, 0.3)]
        return resized, x[:, : math.ceil(n / 3)], x.new_ones(math.floor(n * 0.75 + 0.5))

    check_every_length(model)


def test_a_size_that_only_floats_give_is_refused():
    assert int(100 * 0.29) == 28
    with pytest.raises(rushlight.Error, match="not whole-number arithmetic"):
        sizes = [{2: Dim.DYNAMIC(min=10, max=200)}]
        rushlight.build(lambda x: F.interpolate(x, scale_factor=0.29), torch.ones(1, 1, 20), dynamic_shapes=sizes)


def test_shapes_that_the_model_does_not_allow_get_the_reason():
    with pytest.raises(rushlight.Error, match=r"(?s)guard 4 <= .*Dim\('n', min=4, max=8\)"):
        rushlight.build(lambda x: x[:4] + 1, torch.ones(6), dynamic_shapes=[{0: Dim("n", max=8)}])


def test_a_bound_too_large_to_check_is_refused():
    with pytest.raises(rushlight.Error, match="lower the bounds"):
        rushlight.build(lambda x: (x @ x.T).softmax(1) @ x, torch.ones(2, 4), dynamic_shapes=[{0: Dim("n", max=10**7)}])


def test_a_dynamic_python_integer_is_refused():
    with pytest.raises(rushlight.Error, match="a Python number that varies"):
        rushlight.build(lambda x, n: x[:n] + 1, (torch.ones(8), 4), dynamic_shapes=[None, Dim.DYNAMIC(max=8)])


def test_decompositions_on_a_computed_size_that_may_be_one():
    def model(x):
        return torch.trapezoid(x, x.cumsum(1)), torch.unfold_copy(x, 1, 2, 1), F.pad(x[:, 1:], (2, 1), "replicate")

    calls = [(torch.randn(3, n),) for n in (4, 2, 3, 6)]
    check_on(model, calls, dynamic_shapes=[{1: Dim.DYNAMIC(min=2, max=6)}])


def test_a_decomposition_that_holds_for_only_some_sizes_is_refused():
    with pytest.raises(rushlight.Error, match="pdist: it cannot be compiled for this range of dynamic sizes"):
        build(lambda x: F.pdist(x[0]))


def test_a_strided_transposed_convolution_takes_any_batch_and_size():
    calls = [(torch.randn(batch, 8, side, 5),) for batch, side in ((2, 4), (1, 2), (3, 7))]
    shapes = [{0: Dim("batch", max=3), 2: Dim("side", min=2, max=7)}]
    check_on(torch.nn.ConvTranspose2d(8, 4, 4, 2, 1), calls, dynamic_shapes=shapes)
