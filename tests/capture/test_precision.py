"""Models in float16 and bfloat16 compute in float32."""

import copy

import pytest
import torch
from checks import assert_close
from torch import nn

import rushlight


class Narrow(nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype
        self.layers = nn.Sequential(nn.Linear(6, 9), nn.LayerNorm(9), nn.GELU()).to(dtype)

    def forward(self, x):
        return self.layers(x.to(self.dtype)).float().softmax(-1).to(self.dtype) + torch.ones(9, dtype=self.dtype)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("is_exported", [False, True])
def test_it_builds_in_float32_and_says_so(dtype, is_exported):
    model, x = Narrow(dtype).eval(), torch.randn(2, 6).to(dtype)
    with pytest.warns(UserWarning, match=f"is in {str(dtype)[6:]}; the library takes, computes and returns float32"):
        library = rushlight.build(torch.export.export(model, (x,))) if is_exported else rushlight.build(model, x)
    wide = copy.deepcopy(model).float()
    wide.dtype = torch.float32
    assert_close(library(x), wide(x))
    assert model.layers[0].weight.dtype == dtype
