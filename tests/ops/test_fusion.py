"""What is fused into one step, and what must not be."""

import pytest
import torch
import torch.nn.functional as F
from checks import check, plan_of
from torch import nn
from torch.export import Dim

from rushlight.loader.folder import read_manifest

_generator = torch.Generator().manual_seed(0)
X, WEIGHT, SCALE, FILTERS = (torch.randn(shape, generator=_generator) for shape in ((8, 8), (8, 8), (8,), (8, 8, 3)))


def layer(x):
    return F.linear(x, WEIGHT)


def convolve(x):
    """On channels that are already last, so that no step is a copy."""
    return F.conv1d(x, FILTERS).mT


# Each has the number of steps that it should take.
FUSED = {
    "scale, shift and clamp": (1, lambda x: (layer(x) * SCALE + SCALE).relu()),
    "residual and activation": (1, lambda x: F.gelu(x + layer(x))),
    "activation that reads the result twice": (1, lambda x: (y := layer(x)) * (y + 3).tanh()),
    "result added to itself": (1, lambda x: (y := layer(x)) + y),
    "two clamps": (1, lambda x: layer(x).clamp(min=-1).clamp(max=1)),
    "two layers added": (2, lambda x: (layer(x) + F.linear(x, WEIGHT.t())).relu()),
    "zero padding": (1, lambda x: convolve(F.pad(x[None].mT, (2, 1)))),
    "pointwise calls and a reduction": (1, lambda x: (x.exp() * SCALE).sum(1)),
}
APART = {
    "second reader of a clamped result": (2, lambda x: [y := layer(x), y.relu()]),
    "second reader of a scaled result": (2, lambda x: [y := layer(x), y * SCALE]),
    "second reader of a sum": (2, lambda x: [y := layer(x) + x, y.relu()]),
    "weight shared with an unscaled layer": (2, lambda x: layer(layer(x) * SCALE)),
    "scale along the rows": (2, lambda x: layer(x) * SCALE[:, None]),
    "broadcast residual": (2, lambda x: layer(x) + x[0]),
    "scaled residual": (2, lambda x: torch.add(layer(x), x, alpha=2)),
    "residual after the clamp": (2, lambda x: layer(x).relu() + x),
    "activation that depends on the position": (2, lambda x: layer(x).tril()),
    "activation through integers": (2, lambda x: layer(x).int().float()),
    "padding with ones": (4, lambda x: convolve(F.pad(x[None].mT, (2, 1), value=1))),
    "second reader of a reduced value": (2, lambda x: [y := x.exp(), y.sum(1)]),
}


@pytest.mark.parametrize("name", FUSED | APART)
def test_number_of_steps(name):
    steps, model = (FUSED | APART)[name]
    assert len(plan_of(model, X).steps) == steps


def test_results():
    models = [model for _, model in (FUSED | APART).values()]
    # Each has an input of its own, or their common calls would be merged.
    check(lambda *inputs: [model(x) for model, x in zip(models, inputs, strict=True)], *torch.randn(len(models), 8, 8))


def workspace_of(model, x, folder, **options):
    check(model, x, out=folder, **options)
    return read_manifest(folder)["memory_bytes"]


def test_the_wide_tensors_of_an_inverted_residual_are_never_whole(tmp_path):
    block = nn.Sequential(nn.Conv2d(4, 96, 1), nn.ReLU6(), nn.Conv2d(96, 96, 3, 1, 1, groups=96), nn.Conv2d(96, 4, 1))
    x, shapes = torch.randn(2, 4, 40, 40), [{0: Dim("images", max=2), 2: Dim("height", min=2, max=40)}]
    assert workspace_of(block, x, tmp_path, dynamic_shapes=shapes) < 2 * 96 * 40 * 40


def test_a_residual_is_written_over_only_once_nothing_needs_it(tmp_path):
    down, up, x = nn.Linear(256, 4), nn.Linear(4, 256), torch.randn(64, 256)

    def blocks(x, keeps):
        first = x.tanh()
        second = up(down(first)) + first
        return down(up(down(second)) + second), down(first.flip(0)) if keeps else x[0]

    assert workspace_of(lambda x: blocks(x, False), x, tmp_path) < 1.2 * x.nbytes
    assert workspace_of(lambda x: blocks(x, True), x, tmp_path) > 2 * x.nbytes
