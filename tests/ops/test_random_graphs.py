"""Seeded random graphs, in which layouts, fusion and the reuse of memory meet in ways that nobody chose.

Set FUZZ_SEEDS to try more of them.
"""

import os
from collections.abc import Callable
from random import Random

import pytest
import torch
import torch.nn.functional as F
from checks import check
from releases import exports

from rushlight.passes.order import OPTIMIZE

OPTIONAL_PASSES = ["common-subexpressions", "merge-reshapes", "fold-batch-norm", "fuse-layers", "fuse-loops"]

# Takes two tensors of three axes. It may raise, if their shapes do not suit it.
Step = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def common_step(rng: Random, shape: torch.Size) -> Step:
    axis, order, size = rng.randrange(3), rng.sample(range(3), 3), rng.choice([1, 2, 5, 17])
    start, padding = rng.randrange(shape[axis]), [rng.randint(-1, 2) for _ in range(rng.choice([2, 4]))]
    weight, filters = torch.randn(size, shape[2]) / shape[2], torch.randn(size, shape[1], 2) / shape[1]
    separate, scale = torch.randn(shape[1], 1, 3) / 2, torch.randn(rng.choice([shape[2:], (shape[1], 1), (), shape]))

    def overwrite(a, b):
        result = a.clone()
        result.select(axis, start).copy_(b.select(axis, 0))
        return result

    def accumulate(a, b):
        result = a * 2
        result.transpose(0, axis)[start:] += b.mean()
        return result

    mean, variance = torch.randn(shape[1]), torch.rand(shape[1]) + 0.5
    return rng.choice(
        [
            lambda a, b: a + b,
            lambda a, b: a * b.tanh(),
            lambda a, b: a.maximum(b),
            lambda a, b: a * scale,
            lambda a, b: a + scale,
            lambda a, b: a.relu(),
            lambda a, b: F.silu(a),
            lambda a, b: a.tril(),
            lambda a, b: a.triu(-1) + torch.arange(shape[2]),
            lambda a, b: a.clamp(-0.5, 1),
            lambda a, b: torch.where(scale > 0, a, b),
            lambda a, b: (a.double().asinh() + b).float(),
            lambda a, b: a.logaddexp(b),
            lambda a, b: F.batch_norm(a, mean, variance),
            lambda a, b: a.roll(start, axis),
            lambda a, b: a.unfold(axis, start + 1, 2).sum(-1),
            lambda a, b: a.diagonal(start, 0, 2)[None],
            lambda a, b: F.pad(a, (start, 1), "replicate"),
            lambda a, b: a.cummax(axis).values,
            lambda a, b: a.logsumexp(axis, keepdim=True),
            accumulate,
            lambda a, b: a.permute(order),
            lambda a, b: a.reshape([shape[each] for each in order]),
            lambda a, b: a.flip(axis),
            lambda a, b: a[*[slice(None)] * axis, start::2],
            lambda a, b: a.narrow(axis, start, 1).expand_as(b),
            lambda a, b: a.index_select(axis, torch.tensor([start, 0])),
            lambda a, b: torch.cat([a, b], axis),
            lambda a, b: F.pad(a, padding),
            overwrite,
            lambda a, b: a.mean(axis, keepdim=True),
            lambda a, b: a.amax(axis, keepdim=True),
            lambda a, b: a.cumsum(axis),
            lambda a, b: a.softmax(axis),
            lambda a, b: F.layer_norm(a, shape[axis:], eps=0.1),
            lambda a, b: F.linear(a, weight),
            lambda a, b: a @ b.mT / shape[2],
            lambda a, b: F.conv1d(a, filters, padding=1),
            lambda a, b: F.conv1d(a, separate, padding=1, groups=shape[1]),
            lambda a, b: F.max_pool2d(a, 2, 1, 1),
            lambda a, b: F.scaled_dot_product_attention(a, b, b),
        ]
    )


def rarer_step(rng: Random, shape: torch.Size) -> Step:
    """Each is continuous in its tensors, so that a rounding error cannot change which element is picked."""
    axis, size, stride = rng.randrange(3), rng.choice([1, 2, 5, 17]), rng.randint(1, 3)
    count, mask, order = rng.randint(1, shape[axis]), torch.rand(shape) < 0.5, torch.randperm(shape[axis])
    index, grid = torch.randint(shape[axis], shape), torch.randn(1, 3, size, 2)
    spreading, cube = torch.randn(shape[1], size, 3) / shape[1], torch.randn(2, 1, 2, 1, 3) / 2
    reduce, mode = rng.choice(["sum", "mean", "amax"]), rng.choice(["nearest", "bilinear", "bicubic", "area"])

    def assign(a, b):
        result = a + 1
        result[*[slice(None)] * axis, order[:count]] = b.narrow(axis, 0, 1)
        return result

    def scale_positive(a, b):
        result = a.clone()
        result[a > 0] = a[a > 0] * 2
        return result

    return rng.choice(
        [
            lambda a, b: a.sort(axis).values,
            lambda a, b: a.topk(count, axis).values,
            lambda a, b: a.median(axis, keepdim=True).values,
            (lambda a, b: a.quantile(0.3, axis, keepdim=True)) if exports("quantile") else torch.maximum,
            lambda a, b: a.gather(axis, index),
            lambda a, b: a.scatter_reduce(axis, index, b, reduce),
            lambda a, b: a.index_add(axis, order, a),
            lambda a, b: a.index_copy(axis, order, b),
            lambda a, b: a.masked_scatter(mask, b.expand_as(a).flip(axis)),
            lambda a, b: a + b[b > 0].sum() / b.numel(),
            assign,
            scale_positive,
            lambda a, b: torch.fft.rfft(a, dim=axis, norm="ortho").abs(),
            lambda a, b: torch.fft.irfft(torch.complex(a, b), size + 1, axis),
            lambda a, b: (torch.fft.fft2(a, norm="ortho") * b.tanh()).imag,
            lambda a, b: F.conv_transpose1d(a, spreading, stride=stride, padding=1),
            lambda a, b: F.conv3d(a[None], cube, stride=(1, stride, 1), padding=1).flatten(0, 1),
            lambda a, b: F.interpolate(a[None], (size, count), mode=mode)[0],
            lambda a, b: F.grid_sample(a[None], grid, padding_mode="border", align_corners=True)[0],
            lambda a, b: F.avg_pool2d(a, 3, stride, 1, ceil_mode=True, count_include_pad=False),
            lambda a, b: F.max_pool3d(a[None], 2, stride, 1)[0],
            lambda a, b: F.adaptive_max_pool1d(a, size),
            lambda a, b: F.unfold(a[None], 2, padding=1, stride=stride),
            lambda a, b: F.group_norm(a, 1, eps=0.1),
            lambda a, b: torch.linalg.solve(a.tanh() @ a.tanh().mT / shape[2] + torch.eye(shape[1]), b),
            lambda a, b: torch.linalg.svdvals(a)[None],
            lambda a, b: (a.abs() + 1).lgamma(),
            lambda a, b: a.tanh().cumprod(axis),
        ]
    )


def random_graph(rng: Random, x: torch.Tensor, length: int) -> Callable[[torch.Tensor], list[torch.Tensor]]:
    """Its results are the values that nothing reads, and a few that something does."""
    values, calls = [x], []
    while len(calls) < length:
        first, second = max(len(values) - rng.choice([1, 1, 1, 2, 4]), 0), rng.randrange(len(values))
        step = rng.choice([common_step, common_step, rarer_step])(rng, values[first].shape)
        try:
            value = step(values[first], values[second])
        except (RuntimeError, IndexError):
            continue
        if 0 < value.numel() < 5000:
            values.append(value)
            calls.append((step, first, second))
    read = {first for _, first, _ in calls if rng.random() < 0.9}

    def graph(x):
        values = [x]
        for step, first, second in calls:
            values.append(step(values[first], values[second]))
        return [value for number, value in enumerate(values) if number not in read]

    return graph


@pytest.mark.parametrize("is_optimized", [True, False])
@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_SEEDS", 2))))
@pytest.mark.long(keep=2)
def test_random_graphs(seed, is_optimized, monkeypatch):
    for name in [] if is_optimized else OPTIONAL_PASSES:
        assert name in OPTIMIZE
        monkeypatch.setitem(OPTIMIZE, name, lambda program: program)
    rng = Random(seed)
    inputs = [torch.randn([rng.choice([1, 2, 3, 5, 9, 17]) for _ in range(3)]) for _ in range(8)]
    graphs = [random_graph(rng, x, length=12) for x in inputs]
    check(lambda *inputs: [graph(x) for graph, x in zip(graphs, inputs, strict=True)], *inputs)
