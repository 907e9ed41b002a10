"""What is fused into one step, and what must not be."""

import pytest
import torch
import torch.nn.functional as F
from checks import check

import rushlight
from rushlight.ops.lower import lower
from rushlight.passes.order import OPTIMIZE, run_passes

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
    assert len(lower(run_passes(rushlight.trace(model, (X,)), OPTIMIZE).entry).steps) == steps


def test_results():
    models = [model for _, model in (FUSED | APART).values()]
    # Each has an input of its own, or their common calls would be merged.
    check(lambda *inputs: [model(x) for model, x in zip(models, inputs, strict=True)], *torch.randn(len(models), 8, 8))
