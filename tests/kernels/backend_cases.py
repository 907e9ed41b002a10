"""Random small models for the quantized and sparse kernels, at sizes around the edges of their vectors and blocks.

Activations are exact, and no float product is followed by codes. So every instruction set must find the same codes.
"""

import math
from functools import partial
from random import Random

import torch
import torch.nn.functional as F

from .layer_cases import COLUMNS, ROWS
from .sanitized import Case

ACTIVATIONS = {"none": lambda y: y, "relu": F.relu, "clamp": lambda y: y.clamp(-0.5, 0.75), "leaky": F.leaky_relu}


def _parameters(rng: Random, *shape: int, zeros: float = 0) -> tuple[torch.Tensor, torch.Tensor | None]:
    weight = torch.randn(shape) * (torch.rand(shape) >= zeros) / math.sqrt(math.prod(shape[1:]) * (1 - zeros))
    return weight, rng.choice([None, torch.randn(shape[0]) / 2])


def _pointwise(rng: Random, like: torch.Tensor):
    """A layer that reads codes, so that what comes before it must write them."""
    parameters = _parameters(rng, 3, like.shape[-1] if like.dim() == 2 else like.shape[1], *[1] * (like.dim() - 2))
    return lambda y: [F.linear, F.conv1d, F.conv2d, F.conv3d][like.dim() - 2](y, *parameters)


def _layer(rng: Random, description: str, layer, x: torch.Tensor, can_go_on: bool = True) -> Case:
    """With a random epilogue. The residual is floats or codes, and so is the result."""
    activation, y = rng.choice(list(ACTIVATIONS)), layer(x)
    residual = rng.choice(["none", "none", "input", "layer"] if can_go_on else ["none", "input"])
    after = _pointwise(rng, y) if can_go_on and rng.random() < 0.6 else lambda y: y

    def function(x, *other):
        added = [layer(other[0]).relu()] if residual == "layer" else other
        return after(ACTIVATIONS[activation](layer(x) + added[0] if added else layer(x)))

    others = {"none": [], "input": [torch.randn_like(y)], "layer": [torch.randn_like(x)]}[residual]
    return Case(f"{description}, {residual=}, {activation}", function, [x, *others])


def linear(rng: Random, rows=ROWS, depths=(1, 2, 5, 8, 12, 31, 32, 37, 70)) -> Case:
    rows, columns, depth = map(rng.choice, (rows, COLUMNS, depths))
    parameters = _parameters(rng, columns, depth)
    return _layer(rng, f"linear to {columns}", lambda x: F.linear(x, *parameters), torch.randn(rows, depth))


def deep_linear(rng: Random) -> Case:
    return linear(rng, depths=(32, 96, 128))


def linear_in_groups(rng: Random) -> Case:
    """In int4, on either side of the rows that repay widening its weights."""
    return linear(rng, [1, 11, 23, 24, 131], [160, 192])


def large_linear(rng: Random) -> Case:
    return linear(rng, [1, 3, 187], [771])


def _convolution(rng: Random, groups: int, inputs: int, outputs: int, taps: tuple[int, ...], can_go_on=True) -> Case:
    stride, dilation = ([rng.choice(choices) for _ in taps] for choices in ((1, 1, 2), (1, 1, 2)))
    padding = [rng.choice([0, tap // 2, tap // 2, tap]) for tap in taps]
    uneven = [rng.randrange(3) for _ in taps * 2] if rng.random() < 0.3 else [0, 0]
    sizes = [(tap - 1) * gap + 1 + rng.randrange(5) for tap, gap in zip(taps, dilation, strict=True)]
    parameters = _parameters(rng, groups * outputs, inputs, *taps)

    def convolve(x):
        return getattr(F, f"conv{len(taps)}d")(F.pad(x, uneven), *parameters, stride, padding, dilation, groups)

    description = (
        f"convolution by {tuple(parameters[0].shape)}, {groups=}, {stride=}, {padding=}, {dilation=}, {uneven=}"
    )
    return _layer(rng, description, convolve, torch.randn(rng.choice([1, 2]), groups * inputs, *sizes), can_go_on)


def convolution(rng: Random) -> Case:
    taps = rng.choice([(1,), (3,), (13,), (1, 1), (1, 1), (3, 3), (2, 3), (5, 5)])
    return _convolution(rng, rng.choice([1, 1, 2]), rng.choice([1, 3, 8, 9, 14]), rng.choice(COLUMNS[1:-1]), taps)


def depthwise(rng: Random, is_integer: bool) -> Case:
    taps = rng.choice([(1,), (3,), (14,), (1, 1), (3, 3), (5, 3), (7, 7)])
    return _convolution(rng, rng.choice(COLUMNS[1:]), 1, 1, taps, can_go_on=is_integer)


def depthwise_3x3(rng: Random) -> Case:
    """From codes to codes or to floats. A large bias makes offsets that no float holds."""
    channels, stride, padding = rng.choice([16, 21, 70, 93]), rng.choice([1, 2, (2, 1)]), rng.choice([0, 1, 1, (1, 3)])
    weight, bias = _parameters(rng, channels, 1, 3, 3)[0], torch.randn(channels) * rng.choice([1, 1, 3000])
    x = torch.randn(2, channels, rng.choice([5, 6, 9, 21]), rng.choice([3, 8, 13, 70]))
    activation, last = rng.choice([*ACTIVATIONS.values()]), rng.choice([_pointwise(rng, x)] * 2 + [torch.neg])
    layer = partial(F.conv2d, stride=stride, padding=padding, dilation=(rng.choice([1, 2]), 1), groups=channels)
    return Case(f"depthwise of {channels}, {layer.keywords}", lambda x: last(activation(layer(x, weight, bias))), [x])


def colour_planes(rng: Random, planes: int) -> Case:
    """Their bytes are interleaved, in rows that end in part of a vector or of a block."""
    x = torch.randn(2, planes, 3, rng.choice([65, 97, 1030]))
    parameters = _parameters(rng, 16, planes, 3, 3)
    return _layer(rng, f"planes of {tuple(x.shape)}", lambda x: F.conv2d(x, *parameters, 2, 1), x)


def few_outputs(rng: Random) -> Case:
    """Which are computed in runs of pixels."""
    columns, taps = rng.choice([(8, (3, 3)), (7, (5,)), (3, (2, 9)), (5, (2, 3, 4))])
    inputs, padding = rng.choice([8, 24]), [rng.choice([0, tap // 2]) for tap in taps]
    width = rng.choice([12, 60]) + taps[-1] - 1 - 2 * padding[-1]
    parameters, convolve = _parameters(rng, columns, inputs, *taps), getattr(F, f"conv{len(taps)}d")
    x = torch.randn(2, inputs, *[4] * (len(taps) - 1), width)
    return _layer(rng, f"runs by {tuple(parameters[0].shape)}", lambda x: convolve(x, *parameters, 1, padding), x)


def volume(rng: Random) -> Case:
    return _convolution(rng, 2, 2, 3, (2, 1, 2), can_go_on=False)


def integer_volume(rng: Random) -> Case:
    taps = rng.choice([(1, 1, 1), (2, 1, 2), (3, 3, 3), (2, 4, 4)])
    return _convolution(rng, 1, rng.choice([1, 3, 9]), rng.choice(COLUMNS[1:-1]), taps)


def wide_3x3(rng: Random) -> Case:
    inputs, planes = rng.choice([32, 37, 48, 70]), rng.choice([(), (), (), (1,), (3,)])
    parameters, padding = (
        _parameters(rng, rng.choice([32, 47, 64, 79]), inputs, *planes, 3, 3),
        rng.choice([0, 1, 1, 2]),
    )
    x = torch.randn(rng.choice([1, 2]), inputs, *[3] * len(planes), rng.randint(13, 16), rng.randint(13, 19))
    convolve = F.conv3d if planes else F.conv2d
    return _layer(rng, f"3x3 by {tuple(parameters[0].shape)}", lambda x: convolve(x, *parameters, 1, padding), x)


def wide_3x3_to_codes(rng: Random, width: int) -> Case:
    """Winograd's tiles go on into the next row of the image, and wait in the strip while this row is activated."""
    x, parameters = torch.randn(1, 64, 14, width), _parameters(rng, 64, 64, 3, 3)
    last = _pointwise(rng, x)
    return Case(f"3x3 to codes, {width} wide", lambda x: last(F.silu(F.conv2d(x, *parameters, 1, 1))), [x])


def transposed(rng: Random) -> Case:
    weight, stride = torch.randn(5, rng.choice([2, 17]), 3, 2) / 4, rng.choice([1, 2])
    x = torch.randn(1, 5, 3, 4)
    return _layer(rng, "transposed", lambda x: F.conv_transpose2d(x, weight, None, stride), x, can_go_on=False)


BETWEEN = {
    "add": lambda a, b: (a + b).relu() + a,
    "cat": lambda a, b: torch.cat([a, b.relu(), a], 1),
    "cat of rows": lambda a, b: torch.cat([a, b], 2).clamp(max=0.5),
    "cat of columns": lambda a, b: torch.cat([a[:, 1:], b[:, :-1, :, ::2]], 3),
    "cat of images": lambda a, b: torch.cat([a, torch.ones(1, *a.shape[1:]), b]),
    "max pool": lambda a, b: F.max_pool2d(a, 3, 2, 1, ceil_mode=True).relu(),
    "dilated max pool": lambda a, b: F.max_pool1d(a.flatten(2), 2, 1, dilation=3),
    "adaptive max pool": lambda a, b: F.adaptive_max_pool2d(a, (2, 3)),
    "average pool": lambda a, b: F.avg_pool2d(a, 3, 2, 1),
    "uncounted padding": lambda a, b: F.avg_pool2d(a, 3, 2, 1, True, False),
    "divisor": lambda a, b: F.avg_pool2d(a, 2, divisor_override=3),
    "adaptive average": lambda a, b: F.adaptive_avg_pool1d(a[:, :, 0], 3),
    "mean": lambda a, b: a.mean((2, 3)),
    "shuffle": lambda a, b: torch.cat([a, b], 1).unflatten(1, (2, -1)).transpose(1, 2).flatten(1, 2)[:, 1:],
    "flatten": lambda a, b: a.permute(0, 1, 3, 2).flatten(1),
}


def between_layers(rng: Random, name: str) -> Case:
    channels, x = rng.choice([3, 16, 67]), torch.randn(2, 4, 5, 6)
    first, second = (_parameters(rng, channels, 4, 1, 1) for _ in range(2))

    def middle(x):
        return BETWEEN[name](F.conv2d(x, *first), F.conv2d(x, *second))

    last = _pointwise(rng, middle(x))
    return Case(f"{name} of {channels} channels", lambda x: last(middle(x)), [x])


def embedding(rng: Random) -> Case:
    table, is_tied = torch.randn(rng.choice([3, 17, 70]), rng.choice([1, 7, 33, 65])), rng.random() < 0.5

    def function(ids):
        return F.linear(F.embedding(ids, table), table) if is_tied else F.embedding(ids, table)

    return Case(f"embedding {tuple(table.shape)}, {is_tied=}", function, [torch.randint(len(table), (2, 3))])


def language(rng: Random) -> Case:
    table, ids = torch.randn(131, rng.choice([33, 64, 128])), torch.randint(131, (rng.choice([1, 2, 7]),))
    inner = _parameters(rng, table.shape[1], table.shape[1])
    residual = F.linear(F.embedding(ids, table), *inner)

    def function(ids):
        return F.linear(F.embedding(ids, table), table), F.linear(F.embedding(ids, table), *inner) + residual

    return Case(f"language {tuple(table.shape)}", lambda ids: torch.cat(function(ids), 1), [ids])


def given(rng: Random) -> Case:
    """A layer of a model that comes quantized, with weights over their whole range."""
    bits, depth, columns = rng.choice([8, 8, 4]), rng.choice([32, 64, 96]), rng.choice(COLUMNS)
    group, inputs = rng.choice([32, depth]) if bits == 4 else depth, rng.choice(["floats", "fixed", "own range"])
    weight, bias = _parameters(rng, columns, depth)
    groups = weight.reshape(-1, group)
    scales, zeros = groups.abs().amax(1) / 2 ** (bits - 1), torch.zeros(len(groups), dtype=torch.int32)
    is_rounded_after = inputs == "fixed" and group == depth and rng.random() < 0.5

    def function(x):
        on_levels = torch.fake_quantize_per_channel_affine(
            groups, scales, zeros, 0, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
        )
        if inputs != "floats":
            qparams = (x.abs().amax() / 128, torch.tensor(128).int()) if inputs == "own range" else (0.03, 120)
            x = torch.fake_quantize_per_tensor_affine(x, *qparams, 0, 255)
        y = F.linear(x, on_levels.reshape(weight.shape), bias).relu()
        return torch.fake_quantize_per_tensor_affine(y, 0.02, 0, 0, 127) if is_rounded_after else y

    return Case(f"{bits} bits, {columns=}, {group=}, {inputs=}", function, [torch.randn(rng.choice(ROWS), depth)])


def expanded(rng: Random, activation: str) -> Case:
    """Each channel between the two layers has its own scale."""
    channels = rng.choice(COLUMNS[1:])
    first, second = _parameters(rng, channels, 4, 1, 1), _parameters(rng, channels, 1, 3, 3)

    def function(x):
        return F.conv2d(ACTIVATIONS[activation](F.conv2d(x, *first)), *second, padding=1, groups=channels)

    return Case(f"expanded to {channels}, {activation}", function, [torch.randn(1, 4, 5, rng.choice([3, 7, 19]))])


def sparse_linear(rng: Random) -> Case:
    rows, columns, depth = rng.choice([*ROWS, 1, 2, 16, 35]), rng.choice(COLUMNS[-9:]), rng.choice([61, 128, 333])
    parameters, x = _parameters(rng, columns, depth, zeros=rng.choice([0.97, 0.999])), torch.randn(rows, depth)
    x[0, :3] = torch.tensor(rng.choice([[1, 2, 3], [1, 2, 3], [math.inf, 0, 0], [0, -math.inf, math.nan]]))
    return _layer(rng, f"sparse linear to {columns}", lambda x: F.linear(x, *parameters), x, can_go_on=False)


def sparse_convolution(rng: Random) -> Case:
    parameters, stride = _parameters(rng, rng.choice(COLUMNS[-9:]), 90, 1, 1, zeros=0.97), rng.choice([1, 2])
    return _layer(rng, "sparse 1x1", lambda x: F.conv2d(x, *parameters, stride), torch.randn(2, 90, 3, 5), False)


def _made(counts: dict, seed: int) -> list[Case]:
    torch.manual_seed(seed)
    rng = Random(seed)
    return [make(rng) for make, count in counts.items() for _ in range(count)]


def quantized_cases(seed: int, is_static: bool) -> list[Case]:
    counts = {linear: 12, large_linear: 3, convolution: 24 if is_static else 10, volume: 1, transposed: 2, embedding: 5}
    counts |= {partial(expanded, activation=name): 2 for name in ACTIVATIONS if is_static}
    counts |= {integer_volume: 8, wide_3x3: 8} if is_static else {deep_linear: 6, language: 5}
    cases = _made(counts | {partial(depthwise, is_integer=is_static): 10 if is_static else 2}, seed)
    cases += _made({depthwise_3x3: 12, few_outputs: 6}, seed) if is_static else []
    cases += _made({partial(colour_planes, planes=count): 2 for count in (2, 3, 4)}, seed) if is_static else []
    cases += _made({partial(wide_3x3_to_codes, width=each): 1 for each in (13, 26)}, seed) if is_static else []
    cases += [] if is_static else _made({linear_in_groups: 8}, seed)
    return cases + [between_layers(Random(name), name) for name in BETWEEN if is_static]


def given_cases(seed: int) -> list[Case]:
    return _made({given: 30}, seed)


def sparse_cases(seed: int) -> list[Case]:
    return _made({sparse_linear: 30, sparse_convolution: 4}, seed)
