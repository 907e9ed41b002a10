"""Models for `ops` and `why`."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.plain, self.conv = nn.Conv2d(3, 3, 1), nn.Conv2d(3, 8, 3)
        self.norm, self.act = nn.BatchNorm2d(8), nn.GELU()
        self.rnn = nn.GRU(36, 4)

    def forward(self, x):
        x = self.act(self.norm(self.conv(self.plain(x).relu_()))).flatten(2)
        x = torch.log_softmax(self.rnn(x)[0], -1)
        return x.tan() * 2, x.sin() * 3


def net():
    return Net().eval(), (torch.randn(1, 3, 8, 8),)


def small():
    layers = nn.Linear(4, 4), nn.BatchNorm1d(4), nn.ReLU(inplace=True), nn.Dropout()
    return nn.Sequential(*layers).eval(), (torch.randn(2, 4),)


class Sum(nn.Module):
    def forward(self, x):
        return (x + x).relu()


class Updated(nn.Module):
    def forward(self, x):
        y = x.clone()
        transposed = y.t()
        y.add_(1)
        return transposed.sin()


def updated():
    return Updated(), (torch.randn(2, 3),)


def adder():
    return Sum(), (torch.randn(3),)
