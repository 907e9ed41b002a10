"""Convolution, pooling, and cutting into patches."""

import pytest
import torch
import torch.nn.functional as F
from checks import check
from torch import nn

from .cases import case, check_sizes, for_cases, tensor

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")
DTYPES = [torch.float32] * 4 + [torch.float64, torch.int64]


def by_axis(rng, axes, low, high):
    return tuple(rng.randint(low, high) for _ in range(axes))


def batch(rng):
    return rng.choice([(), (0,), (1,), (1,), (2,), (3,)])


def convolution(rng):
    axes, groups, dtype, is_transposed = (
        rng.randint(1, 3),
        rng.choice([1, 1, 3]),
        rng.choice(DTYPES),
        rng.random() < 0.6,
    )
    inputs, outputs = rng.choice([(1, 1), (1, 2), (2, 1), (3, 5), (9, 17)])
    options = {"stride": by_axis(rng, axes, 1, rng.choice([1, 3])), "dilation": by_axis(rng, axes, 1, 2)}
    options |= {"padding": by_axis(rng, axes, 0, 3), "groups": groups}
    if is_transposed:
        options["output_padding"] = tuple(rng.randrange(each) for each in options["stride"])
    elif rng.random() < 0.3:
        options["padding"] = rng.choice(["same", "same", "valid"])
    channels = (groups * inputs, outputs) if is_transposed else (groups * outputs, inputs)
    return case(
        getattr(F, f"conv{'_transpose' * is_transposed}{axes}d"),
        tensor(rng, *batch(rng), groups * inputs, *by_axis(rng, axes, 1, 6), dtype=dtype),
        tensor(rng, *channels, *by_axis(rng, axes, 1, 4), dtype=dtype),
        rng.choice([None, tensor(rng, groups * outputs, dtype=dtype)]),
        **options,
    )


def pooling(rng):
    axes, kind = rng.randint(1, 3), rng.choice(["max", "max", "avg", "avg", "adaptive_max", "adaptive_avg", "lp"])
    taps = by_axis(rng, axes, 1, 4)
    options = {
        "kernel_size": taps,
        "stride": rng.choice([None, by_axis(rng, axes, 1, 3)]),
        "ceil_mode": rng.random() < 0.5,
    }
    if "adaptive" in kind:
        options = {"output_size": by_axis(rng, axes, 1, rng.choice([1, 7, 7]))}
    elif kind == "lp":
        options |= {"norm_type": rng.choice([2, 4.0]), "kernel_size": taps[0]}
    else:
        options["padding"] = tuple(rng.randint(0, each // 2) for each in taps)
    if kind == "max":
        options["dilation"] = by_axis(rng, axes, 1, 2)
    if kind == "avg":
        options["count_include_pad"] = rng.random() < 0.5
        options |= {"divisor_override": rng.choice([None, None, -3])} if axes > 1 else {}
    options |= {"return_indices": rng.random() < 0.7} if "max" in kind else {}
    dtype = torch.float32 if kind == "lp" else rng.choice([*DTYPES, torch.uint8])
    x = tensor(rng, *batch(rng), rng.choice([1, 3]), *by_axis(rng, axes, 1, 7), dtype=dtype, has_ties="max" in kind)
    return case(getattr(F, f"{kind}_pool{axes}d"), x, **options)


def patches(rng):
    options = {"kernel_size": by_axis(rng, 2, 1, 3), "dilation": by_axis(rng, 2, 1, 2)}
    options |= {"padding": by_axis(rng, 2, 0, 2), "stride": by_axis(rng, 2, 1, 3)}
    x = tensor(rng, *batch(rng), 2, *by_axis(rng, 2, 5, 8), dtype=rng.choice([*DTYPES[2:5], torch.bool]))
    if rng.random() < 0.4:
        return case(F.unfold, x, **options)
    return case(F.fold, tensor(rng, *F.unfold(x, **options).shape, dtype=x.dtype), output_size=x.shape[-2:], **options)


test_convolution = for_cases(convolution, 30, builds=2)
test_pooling = for_cases(pooling, 30, builds=2)
test_patches = for_cases(patches, 20)


def test_padding_modes_and_time_first():
    layers = [
        getattr(nn, f"Conv{axes}d")(2, 3, 4, padding=padding, padding_mode=mode)
        for axes, padding in ((1, "same"), (2, 1), (3, 2))
        for mode in ("reflect", "replicate", "circular")
    ]

    def model(x, weight):
        padded = [layer(x[(..., *[0] * (5 - layer.weight.dim()))]) for layer in layers]
        return padded, torch.conv_tbc(x[0, 0], weight, weight[0, 0], 1)

    check(model, torch.randn(1, 2, 4, 5, 6), torch.randn(3, 6, 2))


def test_dynamic_sizes():
    flat, deep, separate = torch.randn(4, 3, 3, 2), torch.randn(4, 4, 2, 3, 3), torch.randn(4, 1, 3, 2, 3)

    def model(x):
        volume = torch.stack([x, -x, x * x], 2).transpose(2, 3)
        return [
            (F.conv_transpose2d(x, flat, None, 2, 1, 1), F.conv_transpose2d(x.double(), flat.double(), stride=2)),
            (F.conv_transpose1d(x[:, :, 0], flat[..., 0], stride=3), F.conv2d(x, deep[:, :, 0, :2], padding="same")),
            [layer(volume, deep, stride=2, padding=1) for layer in (F.conv3d, F.conv_transpose3d)],
            [layer(volume, separate, stride=2, padding=1, groups=4) for layer in (F.conv3d, F.conv_transpose3d)],
            (F.max_pool2d(x, 3, 2, 1, return_indices=True), F.adaptive_max_pool2d(x, (3, 2), return_indices=True)),
            (F.avg_pool3d(volume, 2, 2, 1), F.adaptive_avg_pool3d(volume, 2), F.avg_pool1d(x[:, 0], 2)),
            (F.adaptive_avg_pool2d(x.double(), 3), F.fold(F.unfold(x, 3, 1, 1, 2), x.shape[2:], 3, 1, 1, 2)),
        ]

    check_sizes(model, (2, 4, 7, 8), (3, 4, 6, 13), (2, 4, 11, 6), (3, 4, 9, 9))
