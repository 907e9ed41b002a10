"""Each fast kernel gives what the general one does, on structured inputs too."""

import copy

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close
from torch import nn

import rushlight
from benchmarks.structured import structured_images
from rushlight import accuracy
from rushlight.loader.folder import read_manifest
from rushlight.machine.processors import Machine


def convolution(inputs, outputs, taps=3, **options):
    return nn.Conv2d(inputs, outputs, taps, padding=taps // 2, bias=False, **options)


def pruned():
    layer = convolution(64, 40, 1)
    layer.weight.data *= torch.rand(layer.weight.shape) < 0.05
    return layer


def inverted_residual():
    return nn.Sequential(convolution(8, 96, 1), convolution(96, 96, groups=96), convolution(96, 8, 1))


# By fast kernel: a linear model, and the shape of its input.
LAYERS = {
    "rl_f32_winograd": (lambda: convolution(32, 33), (1, 32, 8, 9)),
    "rl_f32_winograd_2x2": (lambda: convolution(33, 128), (1, 33, 9, 8)),
    "rl_f32_winograd_2x4": (lambda: convolution(35, 40), (2, 35, 23, 29)),
    "rl_f32_depthwise_3x3": (lambda: convolution(19, 19, groups=19), (1, 19, 17, 21)),
    "rl_f32_winograd_pairs": (lambda: convolution(40, 48, 5), (1, 40, 19, 22)),
    "rl_f32_depthwise_sliding": (lambda: convolution(48, 48, 7, groups=48), (1, 48, 15, 16)),
    "rl_f32_grouped": (lambda: convolution(64, 64, groups=8), (1, 64, 9, 7)),
    "rl_f32_planar_convolution": (lambda: convolution(5, 3, 5), (2, 5, 21, 47)),
    "rl_f32_planar_pool": (lambda: nn.AvgPool2d(3, 2, 1), (1, 3, 21, 63)),
    "rl_f32_row_dots": (lambda: nn.Linear(47, 2, bias=False), (2, 5, 21, 47)),
    "rl_f32_resize": (lambda: nn.Upsample(scale_factor=1.5, mode="bilinear"), (1, 3, 17, 21)),
    "rl_f32_strips": (inverted_residual, (2, 8, 30, 31)),
    "rl_sparse_panels": (pruned, (1, 64, 12, 16)),
    "rl_sparse_rows": (pruned, (1, 64, 1, 1)),
}


def twins(model, inputs, kernel, folder, monkeypatch):
    fast = rushlight.build(model, inputs, folder)
    assert kernel in {step["kernel"] for step in read_manifest(folder)["entries"]["forward"]["steps"]}
    monkeypatch.setattr(Machine, "holds", lambda machine, name: name not in {*LAYERS, kernel})
    return fast, rushlight.build(model, inputs)


def assert_within_reach(found, expected, model, x, name):
    """An output may be off by a share of its own terms, and so not at all where those are zeros."""
    sizes = copy.deepcopy(model).double()
    for weight in sizes.parameters():
        weight.data.abs_()
    assert ((found - expected).abs() <= accuracy.LIMIT * sizes(x.double().abs())).all(), name


@pytest.mark.parametrize("kernel", LAYERS)
@pytest.mark.long(keep=6)
def test_layers(kernel, tmp_path, monkeypatch):
    make, shape = LAYERS[kernel]
    model = make()
    fast, general = twins(model, torch.randn(shape), kernel, tmp_path, monkeypatch)
    for name, x in structured_images(shape).items():
        found, expected = fast(x), general(x)
        assert accuracy.error(found, expected) <= accuracy.LIMIT, name
        # Winograd mixes the taps of a window, so one weight that happens to be small does not bound an output.
        assert_within_reach(found, expected, levelled(model) if "winograd" in kernel else model, x, name)


def levelled(layer):
    layer = copy.deepcopy(layer)
    layer.weight.data[:] = layer.weight.data.abs().mean()
    return layer


@pytest.mark.parametrize(
    ("kernel", "model"),
    [("rl_f32_group_scales", nn.GroupNorm(2, 6)), ("rl_f32_column_softmax", nn.Softmax(1))],
)
def test_norms(kernel, model, tmp_path, monkeypatch):
    fast, general = twins(model, torch.randn(2, 6, 19, 23), kernel, tmp_path, monkeypatch)
    for x in structured_images((2, 6, 19, 23)).values():
        assert_close(fast(x), general(x))


def test_attention_for_one_query(tmp_path, monkeypatch):
    def model(x):
        return F.scaled_dot_product_attention(x[:, :, :1].tanh(), x.tanh(), x)

    fast, general = twins(model, torch.randn(1, 3, 40, 16), "rl_f32_row_attention", tmp_path, monkeypatch)
    for x in structured_images((1, 3, 40, 16)).values():
        assert_close(fast(x), general(x))


@pytest.mark.parametrize("kind", ["masked", "pruned", "ones"])
def test_filters_with_zeros_or_ones_stay_exact(kind):
    layer = convolution(32, 32)
    masks = {"masked": torch.arange(9).reshape(3, 3) < 4, "pruned": torch.rand(32, 32, 3, 3) < 0.5}
    layer.weight.data = layer.weight.data * masks[kind] if kind in masks else torch.ones(32, 32, 3, 3)
    library, images = rushlight.build(layer, torch.randn(1, 32, 24, 24)), structured_images((1, 32, 24, 24))
    for x in (images["lone point"], *[(images["random"] > 0).float()] * (kind == "ones")):
        assert torch.equal(library(x), layer(x))
