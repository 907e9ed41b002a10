"""Times 3x3 convolutions on structured images, over their time on a random one. Only Winograd looks at values."""

import statistics
from functools import partial

import torch
from structured import structured_images
from timing import interleaved, print_table, speedup

import rushlight
from rushlight.report.units import format_seconds

LAYERS = [(32, 48), (64, 56), (128, 28), (256, 14), (512, 28)]  # channels, and the side of the image


def row(channels: int, side: int) -> list[str]:
    layer, images = torch.nn.Conv2d(channels, channels, 3, padding=1), structured_images((1, channels, side, side))
    # With channels last at both ends, the library is the one kernel.
    arrays = {name: each.movedim(1, -1).contiguous().numpy() for name, each in images.items()}
    library = rushlight.build(lambda x: layer(x.movedim(-1, 1)).movedim(1, -1), arrays["random"])
    times = interleaved({name: partial(library, each) for name, each in arrays.items()}, rounds=5)
    ratios = {name: speedup(times["random"], each) for name, each in times.items()}
    worst = max(ratios, key=ratios.__getitem__)
    return [f"{channels}x{side}x{side}", format_seconds(statistics.median(times["random"])), f"{ratios[worst]:.2f}"]


if __name__ == "__main__":
    torch.manual_seed(0)
    print_table(["Layer", "Random image", "Slowest image over that"], [row(*each) for each in LAYERS])
