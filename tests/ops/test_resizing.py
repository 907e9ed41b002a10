"""Resizing, and sampling at the points of a grid."""

import math

import pytest
import torch
import torch.nn.functional as F
from checks import check

from .cases import case, check_sizes, for_cases, tensor

pytestmark = pytest.mark.filterwarnings("ignore:Since version 1.3.0")
LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}
PADDINGS = ["zeros", "border", "reflection"]


def resizing(rng):
    axes = rng.choice([1, 2, 2, 2, 3])
    mode = rng.choice(["nearest", "nearest-exact", "area", *[LINEAR[axes]] * 2, "bicubic", "bicubic", "lanczos"])
    lengths = [1, 2, 3, 5, 7, 12, 70] if axes < 3 else [1, 2, 3, 6]
    options = {"mode": mode}
    if rng.random() < 0.5:
        options["size"] = [rng.choice(lengths) for _ in range(axes)]
    else:
        options["scale_factor"] = [rng.choice([0.3, 0.5, 0.6, 1, 1.05, 1.7, 2, 2.05, 3]) for _ in range(axes)]
        options["recompute_scale_factor"] = rng.random() < 0.2
    if "near" not in mode[:4] and mode != "area":
        options |= {"align_corners": rng.random() < 0.4, "antialias": axes == 2 and rng.random() < 0.5}
    dtype = rng.choice([torch.float32] * 3 + [torch.float64, torch.uint8])
    shape = (rng.choice([0, 1, 1, 1, 2, 2]), rng.choice([1, 3, 5]), *(rng.choice(lengths) for _ in range(axes)))
    return case(F.interpolate, tensor(rng, *shape, dtype=dtype), **options)


def sampling(rng):
    axes, batch, dtype = rng.randint(2, 3), rng.choice([0, 1, 2, 2]), rng.choice([torch.float32] * 3 + [torch.float64])
    sizes, points = ([rng.choice([1, 2, 5]) for _ in range(axes)] for _ in range(2))
    options = {"align_corners": rng.random() < 0.5}
    if rng.random() < 0.2:
        return case(F.affine_grid, tensor(rng, batch, axes, axes + 1, dtype=dtype), size=(batch, 3, *sizes), **options)
    grid = tensor(rng, batch, *points, axes, dtype=dtype) * rng.choice([0.5, 3])
    grid = (grid * 4).round() / 4 if rng.random() < 0.4 else grid  # onto borders, centres and ties
    options |= {
        "mode": rng.choice(["bilinear", "nearest", "bicubic"][: 5 - axes]),
        "padding_mode": rng.choice(PADDINGS),
    }
    return case(F.grid_sample, tensor(rng, batch, rng.choice([1, 3, 17]), *sizes, dtype=dtype), grid, **options)


test_resizing = for_cases(resizing, 50)
test_sampling = for_cases(sampling, 30)


def test_long_axes_round_their_positions_as_pytorch_does():
    def model(x):
        linear = [
            F.interpolate(x, size, mode="linear", align_corners=a) for size in (44100, 7919) for a in (False, True)
        ]
        nearest = [F.interpolate(x, size, mode=mode) for size in (44100, 4800) for mode in ("nearest", "nearest-exact")]
        images = [F.interpolate(x[None], (1, 21001), mode="bicubic", antialias=each) for each in (False, True)]
        return linear, nearest, images

    check(model, torch.randn(1, 1, 16000))


def test_values_that_are_not_finite():
    x, grid = torch.randn(1, 2, 9, 8), torch.randn(1, 3, 4, 2)
    x[0, 0, 4, 4] = x[0, 1, 0, 7] = math.nan
    grid[0, 0, :, 0] = torch.tensor([math.nan, math.inf, -math.inf, 1e30])

    def model(x, grid):
        modes = ("bilinear", "bicubic")
        resized = [F.interpolate(x, (5, 13), mode=mode, antialias=each) for mode in modes for each in (False, True)]
        sampled = [
            F.grid_sample(x, grid, mode, padding) for mode in ("bilinear", "nearest") for padding in PADDINGS[:2]
        ]
        return resized, sampled

    check(model, x, grid)


def test_dynamic_sizes():
    picture = torch.randn(1, 2, 6, 5)

    def model(x):
        grid = x[:, :2].permute(0, 3, 2, 1)
        return [
            F.interpolate(x, scale_factor=2),
            [F.interpolate(x, [2 * n for n in x.shape[2:]], mode=mode) for mode in ("bilinear", "bicubic")],
            [F.interpolate(x, (6, 5), mode=mode) for mode in ("nearest-exact", "bilinear", "area")],
            [F.interpolate(picture, x.shape[2:], mode="bilinear", align_corners=each) for each in (False, True)],
            F.interpolate(x, (6, 5), mode="bicubic", antialias=True),
            F.interpolate(picture, x.shape[2:], mode="bilinear", antialias=True),
            F.grid_sample(x, grid, padding_mode="reflection", align_corners=False),
        ]

    check_sizes(model, (2, 3, 7, 8), (3, 3, 6, 5), (2, 3, 2, 31), (3, 3, 19, 2))
