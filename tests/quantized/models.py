"""Small models, and ways to look at what a quantized build made of them."""

import json

import torch
import torch.nn.functional as F
from torch import nn

import rushlight


class Image(nn.Module):
    """Has each kind of operator that stays in int8 between layers."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 32, 3, 2, 1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2))
        self.block = nn.Sequential(nn.Conv2d(32, 32, 3, padding=1, groups=32), nn.SiLU(), nn.Conv2d(32, 32, 1))
        self.branch = nn.Conv2d(32, 64, 3, padding=1)
        self.head = nn.Linear(96, 48)

    def forward(self, image):
        x = self.stem(image)
        y = ((self.block(x) + x).relu() + x).relu()
        return self.head(F.adaptive_avg_pool2d(torch.cat([y, self.branch(y)], 1), 1).flatten(1))


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(512, 128)
        self.layer = nn.TransformerEncoderLayer(128, 4, 256, 0, "gelu", batch_first=True)
        self.scores = nn.Linear(128, 512, bias=False)
        self.scores.weight = self.words.weight

    def forward(self, ids, mask):
        return self.scores(self.layer(self.words(ids) * mask[..., None]))


def images(count, batch=1):
    return [torch.randn(batch, 3, 16, 16) for _ in range(count)]


def text(length=9):
    return torch.randint(512, (1, length)), torch.ones(1, length)


def built(folder, model, inputs, **options):
    """The library and its manifest."""
    library = rushlight.build(model, inputs, folder, **options)
    return library, json.loads((folder / "manifest.json").read_bytes())


def kernels_of(manifest, entry="forward"):
    return [step["kernel"].removeprefix("rl_") for step in manifest["entries"][entry]["steps"]]


def relative_error(found, exact):
    return float((found - exact.detach()).norm() / exact.detach().norm())
