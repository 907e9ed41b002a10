"""A small network with each kind of convolution, and the example's pattern and driver for them."""

import runpy
from pathlib import Path

import torch
from torch import nn

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "accelerator" / "convolutions.py"))
DRIVER, pattern = EXAMPLE["DRIVER"], EXAMPLE["pattern"]


def with_statistics(model):
    """A new batch norm changes almost nothing, and would hide a wrong fold."""
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d):
            for tensor in filter(torch.is_tensor, (norm.weight, norm.bias, norm.running_mean, norm.running_var)):
                nn.init.uniform_(tensor, 0.5, 1.5)
    return model.eval()


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        first = nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs))
        self.main = nn.Sequential(
            first, nn.Dropout(), nn.ReLU(inplace=True), nn.Conv2d(outputs, outputs, 1), nn.BatchNorm2d(outputs)
        )
        projection = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))
        self.shortcut, self.activation = projection if stride > 1 else nn.Identity(), nn.ReLU()

    def forward(self, x):
        y = self.main(x)
        y += self.shortcut(x)
        return self.activation(y)


def network():
    """It has 8 convolutions: 2 with a residual, and 6 with a clamp."""
    return with_statistics(
        nn.Sequential(
            nn.Conv2d(3, 4, (3, 2), padding="same", bias=False),
            nn.ReLU6(),
            Block(4, 4, 1),
            Block(4, 6, 2),
            nn.Conv2d(6, 6, 3, padding="same", dilation=2, groups=3),
            nn.Identity(),
            nn.Hardtanh(-0.5, 0.25),
            nn.Conv2d(6, 2, (1, 2), stride=(2, 1), padding=(0, 1)),
            nn.SiLU(),
        )
    )
