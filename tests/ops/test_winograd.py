"""A pixel of a large tile must not disturb the outputs whose windows lack it."""

import numpy as np
import pytest
import torch
from torch import nn

import rushlight


class Residual(nn.Conv2d):
    def forward(self, x, residual):
        return nn.functional.leaky_relu(super().forward(x) + residual)


@pytest.fixture(scope="module")
def built():
    torch.manual_seed(0)
    model, inputs = Residual(35, 133, 3, padding=1).eval(), (torch.randn(2, 35, 18, 23), torch.randn(2, 133, 18, 23))
    return model, inputs, rushlight.build(model, inputs)


@pytest.mark.parametrize("value", [30, -9999, 1e6, -1e9, 1e25, torch.finfo().min, torch.inf, torch.nan])
@pytest.mark.parametrize("where", [np.s_[..., 18:], np.s_[1, 34, 16, 22], np.s_[0, 0, 5, 6], np.s_[:, 3, ::7, ::5]])
def test_a_huge_pixel_stays_in_its_window(built, value, where):
    model, (x, residual), library = built
    x, touched = x.clone(), torch.zeros_like(x)
    x[where], touched[where] = value, 1
    sees_it = nn.functional.max_pool2d(touched.amax(1, keepdim=True), 3, 1, 1).bool().expand_as(residual)
    got, expected = library(x, residual), model(x, residual).detach()
    assert (got - expected)[~sees_it].abs().max() < 1e-4 * expected[~sees_it].abs().max()
    if abs(value) < 1e36:
        assert (got - expected).abs().max() < 1e-5 * expected.abs().max()
    assert got[expected.isnan()].isnan().all()


def test_a_channel_that_no_weight_reads_does_not_hide_zeros():
    layer, x = nn.Conv2d(32, 32, 3, padding=1, bias=False).requires_grad_(False), torch.randn(1, 32, 32, 32)
    layer.weight[:, 0] = 0
    library = rushlight.build(layer, x)
    x[..., 13:], x[:, 0] = 0, 1
    assert torch.equal(library(x) == 0, layer(x) == 0)
