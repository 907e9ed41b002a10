"""Generated loops of every form: each kind of operation, over each way that operands can lie in memory."""

import math
from random import Random

import torch
import torch.nn.functional as F

from .sanitized import Case

LAYOUTS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.permute(2, 0, 1),
    "strided": lambda x: x[..., ::2],
    "inner part": lambda x: x[1:, :, 1:],
    "flipped": lambda x: x.flip(0, 2),
    "broadcast rows": lambda x: x[:, :1].expand(x.shape),
    "broadcast columns": lambda x: x[..., :1].expand(x.shape),
}

# Each takes one tensor of three axes.
ON_FLOATS = {
    "copy": lambda x: x.flatten(),
    "arithmetic": lambda x: (x * x[0] - 2) / (x[:, :1].abs() + 1),
    "functions": lambda x: x.tanh() + x[..., :1].exp() * x.sin(),
    "extremes": lambda x: x.maximum(x[..., :1]).minimum(-x),
    "flags": lambda x: torch.where((x > 0) ^ (x[..., :1] < 0), x, (x <= x[0]).float()),
    "compared with itself": lambda x: ((x == x) == (x == x)) * x.minimum(x) + (x < x),
    "comparison": lambda x: x >= x[0],
    "rounding": lambda x: x.floor() + x % 0.75,
    "float64": lambda x: x.double().abs().maximum(x[0]) / 3,
    "position": lambda x: x.tril(1),
    "sum of rows": lambda x: (x * 2).sum(-1),
    "sum of columns": lambda x: x.sum(0),
    "mean of two axes": lambda x: x.mean((0, 2)),
    "mean by a shared number": lambda x: (x * x.shape[1]).mean(1),
    "sum of everything": lambda x: x.abs().sum(),
    "product": lambda x: x.prod(1),
    "largest": lambda x: x.amax(-1),
    "least": lambda x: x.amin((0, 1)),
    "place of the largest": lambda x: x.argmax(-1),
    "place of the least": lambda x: x.argmin(),
    "any": lambda x: (x > 1).any(1),
    "running sum": lambda x: x.cumsum(1),
    "largest of long rows": lambda x: x.repeat(1, 1, 43).amax(-1),
    "sum of many rows": lambda x: x.repeat(1, 9, 3).sum(1),
    "running sum of long rows": lambda x: x.repeat(1, 2, 70).cumsum(1),
    "rows of bytes": lambda x: F.pad((x > 0).to(torch.uint8).repeat(1, 1, 7), (1, 2)),
    "running product": lambda x: x.cumprod(-1),
    "cat": lambda x: torch.cat([x, x[:, :1]], 1),
    "pad": lambda x: F.pad(x, (2, 1, -1, 2), value=3),
}
ON_INTEGERS = {
    "wrapping": lambda x: -(x * x + x) - 100,
    "division": lambda x: x // (x[0] | 1) + x % (x[:, :1] | 1),
    "comparison": lambda x: (x >= 0) & (x <= x) & (x != x[0]),
    "to float": lambda x: x * 0.5,
    "sum": lambda x: x.sum(1),
    "largest": lambda x: x.amax(0),
    "place of the least": lambda x: x.argmin(1),
}
ON_FLAGS = {
    "choice": lambda x: torch.where(x, 1.5, x[0].float()),
    "choice of flags": lambda x: torch.where(x, x[0], ~x[..., :1]).float(),
    "same flags": lambda x: ((x == x) & (x ^ x | x)).float(),
    "count": lambda x: x.float().sum(-1),
    "all": lambda x: x.all(0),
}
GRID = torch.linspace(-1.3, 1.3, 30).reshape(1, 3, 5, 2)  # It reaches past every border.
LOOKUPS = {
    "embedding": lambda x, index: F.embedding(index, x[0]),
    "index_select": lambda x, index: x.index_select(2, index),
    "gather": lambda x, index: x.gather(1, index.expand(2, 2, -1)[..., :2]),
    "index": lambda x, index: x[index, :, -index],
    "index_add": lambda x, index: x.index_add(0, index, x[:1].expand(3, -1, -1)),
    "scatter_reduce": lambda x, index: x.scatter_reduce(1, index[:2].expand(2, 1, 2), x, "amax", include_self=False),
    "masked_scatter": lambda x, index: x.masked_scatter(x > 0, x.flip(1)),
    "nonzero_static": lambda x, index: (x > 0).nonzero_static(size=7),
    "searchsorted": lambda x, index: torch.searchsorted(index.cumsum(0).float(), x.nan_to_num().contiguous()),
    "bicubic": lambda x, index: F.interpolate(x[None].nan_to_num(0, 0, 0), (5, 3), mode="bicubic"),
    "grid_sample": lambda x, index: F.grid_sample(x[None].nan_to_num(0, 0, 0), GRID, align_corners=False),
}


def _shape(rng: Random) -> tuple[int, int, int]:
    return rng.choice([3, 4]), rng.choice([2, 3, 9]), rng.choice([3, 7, 9, 16, 17, 35])


def _floats(rng: Random) -> torch.Tensor:
    x = torch.randn(_shape(rng))
    if rng.random() < 0.3:
        x[1, 0, -1], x[2, 1, 0] = rng.choices([math.nan, math.inf, -math.inf], k=2)
    return x


def _integers(rng: Random) -> torch.Tensor:
    dtype = rng.choice([torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8])
    return torch.randint(torch.iinfo(dtype).min, torch.iinfo(dtype).max, _shape(rng), dtype=dtype)


def _case(name: str, function, layout: str, x: torch.Tensor, *rest: torch.Tensor) -> Case:
    return Case(f"{name}, {layout} {x.dtype}", lambda x, *rest: function(LAYOUTS[layout](x), *rest), [x, *rest])


def loop_cases(seed: int, layouts: int = 3) -> list[Case]:
    torch.manual_seed(seed)
    rng = Random(seed)
    families = [
        (ON_FLOATS, lambda: [_floats(rng)]),
        (ON_INTEGERS, lambda: [_integers(rng)]),
        (ON_FLAGS, lambda: [torch.rand(_shape(rng)) < 0.7]),
        (LOOKUPS, lambda: [_floats(rng), torch.tensor([1, 0, 1])]),
    ]
    return [
        _case(name, function, layout, *inputs())
        for functions, inputs in families
        for name, function in functions.items()
        for layout in ["dense", *rng.sample(list(LAYOUTS)[1:], layouts - 1)]
    ]
