"""The models behind the files in stored/."""

import torch
import torch.nn.functional as F
from torch import nn


class Net(nn.Module):
    """Layers that the passes fold and fuse, with a residual and a loop."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU())
        self.mix, self.head = nn.Conv2d(4, 4, 1), nn.Linear(4, 3)

    def forward(self, x):
        y = self.stem(x)
        y = (self.mix(y) + y).relu()
        return self.head(y.mean((2, 3))).tanh() * 2


class Counter(nn.Module):
    """State, and a second entry."""

    def __init__(self):
        super().__init__()
        self.head = nn.Linear(4, 3)
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total += self.head(x).sum(0)
        return self.total.tanh()

    def scaled(self, x):
        return self.total * x


class Images(nn.Module):
    """With calibration, every layer and all between them runs in int8."""

    def __init__(self):
        super().__init__()
        self.first, self.depthwise = nn.Conv2d(6, 20, 3, padding=1, groups=2), nn.Conv2d(20, 20, 3, groups=20)
        self.mix, self.head = nn.Conv2d(20, 20, 1), nn.Linear(80, 19)

    def forward(self, x):
        y = F.max_pool2d(self.depthwise(self.first(x).relu()).tanh(), 2)
        return self.head(((self.mix(y) + y) + y).flatten(1))


class Layers(nn.Module):
    """Wider than one panel of weights, and deeper than one group of int4 values."""

    def __init__(self):
        super().__init__()
        self.first, self.table, self.head = nn.Conv2d(4, 6, 2, groups=2), nn.Embedding(3, 70), nn.Linear(70, 19)

    def forward(self, x, ids):
        return self.first(x), self.head(self.table(ids))


def signs(*shape):
    """Random, and yet they compress."""
    return torch.randn(shape).sign()


def pruned():
    layer = nn.Linear(90, 70)
    layer.weight.data *= torch.rand(70, 90) < 0.04
    return nn.Sequential(layer, nn.ReLU())


def wide_convolution():
    """So many outputs that F(2x2) splits them into groups."""
    layer = nn.Conv2d(32, 128, 3, padding=1, bias=False)
    layer.weight.data = signs(128, 32, 3, 3)
    return layer


@torch.library.custom_op("released::shift", mutates_args=())
def shift(x: torch.Tensor, absent: torch.Tensor | None, amount: float) -> torch.Tensor:
    return x + amount


shift.register_fake(lambda x, absent, amount: torch.empty_like(x))


def shifted(x):
    return shift(x.relu(), None, 1.5)


def net():
    torch.manual_seed(0)
    model = Net().eval()
    model.stem[1].running_mean.normal_()
    model.stem[1].running_var.uniform_(0.5, 2)
    return model, torch.randn(2, 2, 5, 5)
