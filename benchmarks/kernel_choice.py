"""Times every kernel that applies to some 3x3 convolutions, and shows what lowering loses by trusting its costs.

Each model is a stack of layers, so that its weights overflow the caches as those of a real one do.
"""

import statistics
from functools import partial
from unittest.mock import patch

import torch
from timing import interleaved, print_table
from torch import nn

import rushlight
from rushlight.machine.processors import Machine

LAYERS = [(32, 6), (32, 9), (32, 24), (64, 5), (64, 7), (64, 12), (128, 4), (128, 10), (256, 6), (256, 8), (256, 12)]
WAYS = {"direct": ("rl_f32_convolution",), "F(2x2)": ("rl_f32_winograd",), "F(2x4)": ("rl_f32_winograd_2x4",)}
DEPTH = 12


def row(channels: int, side: int) -> list[str]:
    model = nn.Sequential(*(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(DEPTH)))
    x = torch.randn(1, channels, side, side)
    libraries = {"chosen": rushlight.build(model, x)}
    for way, names in WAYS.items():
        with patch.object(Machine, "holds", partial(lambda names, name: name in names, names)):
            libraries[way] = rushlight.build(model, x)
    times = interleaved({way: partial(each, x.numpy()) for way, each in libraries.items()}, rounds=3)
    medians = [statistics.median(each) for each in times.values()]
    return [f"{channels}x{side}x{side}", *(f"{each / min(medians):.2f}" for each in medians)]


if __name__ == "__main__":
    torch.manual_seed(0)
    print_table(["Time over the best", "Chosen", *WAYS], (row(*each) for each in LAYERS))
