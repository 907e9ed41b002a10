"""The kernels for images serve every size of a dynamic range, down to one pixel and in either layout."""

import pytest
import torch
import torch.nn.functional as F
from checks import check_on
from torch import nn
from torch.export import Dim


def layers():
    grid = torch.randn(2, 3, 5, 2)
    return [
        nn.GroupNorm(4, 16),
        nn.Softmax(1),
        nn.Conv2d(16, 3, 3, padding=1),
        nn.Conv2d(16, 16, 5, padding=2),
        nn.Conv2d(16, 16, 3, padding=1, groups=4),
        nn.Conv2d(16, 16, 5, padding=2, groups=16),
        nn.ConvTranspose2d(16, 5, 4, 2, 1),
        nn.MaxPool2d(5, 1, 2),
        nn.ReplicationPad2d(2),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.PixelShuffle(2),
        lambda x: F.grid_sample(x, grid, align_corners=False),
        lambda x: F.grid_sample(x[:, :3], grid, align_corners=False),
    ]


@pytest.mark.parametrize("channel_axis", [1, 3])
@pytest.mark.parametrize("height", [1, 9])
@pytest.mark.long(keep=2)
def test_every_width(channel_axis, height):
    made = layers()

    def model(x):
        return [layer(x.movedim(channel_axis, 1)) for layer in made]

    calls = [(torch.randn(2, 16, height, width).movedim(1, channel_axis).contiguous(),) for width in (40, 1, 2, 17, 99)]
    check_on(model, calls, dynamic_shapes=[{3 if channel_axis == 1 else 2: Dim("width", min=1, max=99)}])
