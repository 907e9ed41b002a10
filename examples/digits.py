"""A small convolutional classifier with seeded weights: `rushlight build examples/digits.py:digits -o build/digits`."""

import torch
from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.norm = nn.BatchNorm2d(channels)
        self.pointwise = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.pointwise(torch.relu(self.norm(self.depthwise(x)))))


class Digits(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(1, 64, 5, stride=2, padding=2)
        self.blocks = nn.Sequential(*(Residual(64) for _ in range(3)))
        self.head = nn.Linear(64, 10)

    def forward(self, image: Tensor) -> Tensor:
        features = self.blocks(torch.relu(self.stem(image)))
        return self.head(features.mean((2, 3)))


def digits() -> tuple[nn.Module, tuple[Tensor]]:
    torch.manual_seed(0)
    return Digits().eval(), (torch.randn(1, 1, 28, 28),)
