"""Random uses of the tuned kernels, at sizes around the edges of their vectors, tiles and blocks."""

import math
from functools import partial
from random import Random

import torch
import torch.nn.functional as F
from boxes import random_boxes, with_odd_boxes

from rushlight.ir.detection import DEFORM_CONV2D, ROI_ALIGN, SUPPRESS

from .sanitized import Case

ROWS = [1, 2, 3, 4, 5, 6, 7, 11, 13, 31]
COLUMNS = [1, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 47, 49, 63, 64, 65, 81, 131]
ACTIVATIONS = {
    "none": lambda y: y,
    "relu": F.relu,
    "clamp": lambda y: y.clamp(-0.5, 0.25),
    "gelu": F.gelu,
    "silu": F.silu,
    "hardswish": F.hardswish,
}


def _weight(*shape: int) -> torch.Tensor:
    return torch.randn(shape) / math.sqrt(math.prod(shape[1:]))


def _in_either_layout(rng: Random, case: Case) -> Case:
    """The layout of the first input and of the result decides which kernel is the cheapest."""
    if rng.random() < 0.35:
        return case
    x, *rest = case.inputs

    def function(x, *rest):
        return case.function(x.movedim(-1, 1), *rest).movedim(1, -1)

    return Case(f"{case.description}, channels last", function, [x.movedim(1, -1).contiguous(), *rest])


def _layer(rng: Random, description: str, layer, x: torch.Tensor, *parameters: torch.Tensor | None) -> Case:
    """The layer with a random epilogue, and with its parameters as weights or as inputs."""
    activation, has_residual, are_inputs = rng.choice(list(ACTIVATIONS)), rng.random() < 0.35, rng.random() < 0.25
    parameters = [each for each in parameters if each is not None]
    residual = [torch.randn_like(layer(x, *parameters))] * has_residual

    def function(x, *rest):
        y = layer(x, *(rest[has_residual:] or parameters))
        return ACTIVATIONS[activation](y + rest[0] if has_residual else y)

    return Case(f"{description}, {has_residual=}, {activation}", function, [x, *residual, *parameters * are_inputs])


def linear(rng: Random, rows=ROWS, columns=COLUMNS, depths=(1, 2, 5, 16, 37)) -> Case:
    rows, columns, depth = map(rng.choice, (rows, columns, depths))
    bias = rng.choice([None, torch.randn(columns)])
    return _layer(rng, f"linear to {columns}", F.linear, torch.randn(rows, depth), _weight(columns, depth), bias)


def narrow_linear(rng: Random) -> Case:
    return linear(rng, [15, 16, 63, 65, 131], [1, 2, 3, 5, 11], [3, 16, 17, 40, 100])


def matrices_by_vectors(rng: Random) -> Case:
    rows, depth = rng.choice([16, 33, 70]), rng.choice([9, 32, 50])
    return Case(
        "matrices by vectors", torch.bmm, [torch.randn(3, rows, depth), torch.randn(3, depth, rng.randint(1, 2))]
    )


def short_softmax(rng: Random) -> Case:
    x, function = torch.randn(3, rng.randint(86, 99), rng.randint(2, 8)), rng.choice([F.softmax, F.log_softmax])
    return Case(f"{function.__name__} of short rows", lambda x: function(x, -1), [x])


def lookup(rng: Random) -> Case:
    x, axis = torch.randn([rng.choice([2, 5, 17, 32]) for _ in range(3)]), rng.randrange(3)
    index, everywhere = torch.randint(x.shape[axis], (7,)), torch.randint(x.shape[axis], (2, 2, 2))
    functions = {
        "index_select": lambda x, i, _: x.index_select(axis, i),
        "from the end": lambda x, i, _: x.movedim(axis, 0)[-1 - i, ..., ::2],
        "two indices": lambda x, i, _: x.movedim(axis, 1)[:, i, -i % 2 - 1],
        "gather": lambda x, _, i: x.gather(axis, i),
        "index_add": lambda x, i, _: x.index_add(axis, i, x.index_select(axis, i.flip(0))),
        "scatter_add": lambda x, _, i: x.scatter_add(axis, i, x * 2),
        "accumulate": lambda x, i, _: x.movedim(axis, 0).index_put((-i,), x.movedim(axis, 0)[1] + 1, accumulate=True),
    }
    name = rng.choice(list(functions))
    return Case(f"{name} along {axis}", functions[name], [x, index, everywhere])


def large_linear(rng: Random) -> Case:
    return linear(rng, [1, 7, 119, 121, 187, 263], [5, 65, 131], [3, 767, 769, 1543])


def matmul(rng: Random) -> Case:
    rows, columns, depth = rng.choice(ROWS), rng.choice(COLUMNS), rng.choice([1, 3, 17, 771])
    left, right = rng.choice([((3,), (3,)), ((), (2,)), ((1,), (3,)), ((3,), (1,)), ((2, 1), (1, 3)), ((2, 3), (3,))])
    flips_a, flips_b = rng.random() < 0.3, rng.random() < 0.5
    a, b = torch.randn(*left, rows, depth), torch.randn(*right, depth, columns) / math.sqrt(depth)

    def product(a, b):
        return (a.mT if flips_a else a) @ (b.mT if flips_b else b)

    a, b = (a.mT if flips_a else a).contiguous(), (b.mT if flips_b else b).contiguous()
    return _layer(rng, f"matmul by {tuple(b.shape)}, {flips_a=}, {flips_b=}", product, a, b)


def _convolution(rng: Random, groups, inputs, outputs, taps, strides=(1, 2, 3), dilations=(1, 1, 2), spare=9) -> Case:
    """`inputs` and `outputs` count the channels of one group."""
    stride, dilation = ([rng.choice(choices) for _ in taps] for choices in (strides, dilations))
    padding = [rng.choice([0, tap // 2, tap // 2, tap + 1]) for tap in taps]
    uneven = [rng.randrange(3) for _ in taps * 2] if rng.random() < 0.3 else [0, 0]
    least = [max((tap - 1) * gap + 1 - 2 * pad, 1) for tap, gap, pad in zip(taps, dilation, padding, strict=True)]
    x = torch.randn(rng.choice([1, 1, 2, 3]), groups * inputs, *(size + rng.randrange(spare) for size in least))
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}

    def convolve(x, *parameters):
        return getattr(F, f"conv{len(taps)}d")(F.pad(x, uneven), *parameters, **options)

    weight, bias = _weight(groups * outputs, inputs, *taps), rng.choice([None, torch.randn(groups * outputs)])
    description = f"convolution by {tuple(weight.shape)}, {options}, {uneven=}"
    return _in_either_layout(rng, _layer(rng, description, convolve, x, weight, bias))


def convolution(rng: Random) -> Case:
    taps = rng.choice([(1,), (3,), (13,), (1, 1), (3, 3), (2, 3), (1, 5), (5, 1), (5, 5)])
    return _convolution(rng, rng.choice([1, 1, 2, 3]), rng.choice([1, 2, 3, 7, 8, 17]), rng.choice(COLUMNS[:-2]), taps)


def pointwise_convolution(rng: Random) -> Case:
    return _convolution(rng, rng.choice([1, 3]), rng.choice([1, 5, 17]), rng.choice(COLUMNS), (1, 1), [1], [1])


def deep_convolution(rng: Random) -> Case:
    inputs, taps = rng.choice([(771, (1, 2)), (100, (3, 3)), (7, (2, 113)), (9, (7, 7))])
    return _convolution(rng, 1, inputs, rng.choice([5, 67]), taps, dilations=[1], spare=3)


def narrow_image(rng: Random) -> Case:
    """Too narrow to fill Winograd's larger tile."""
    x, weight = torch.randn(2, 65, rng.randint(9, 16), rng.choice([2, 5, 6])), _weight(rng.choice([48, 83]), 65, 3, 3)
    return _in_either_layout(rng, _layer(rng, "narrow image", partial(F.conv2d, padding=1), x, weight))


def wide_3x3_convolution(rng: Random) -> Case:
    return _convolution(rng, 1, rng.choice([64, 67, 129]), rng.choice([64, 83, 130]), (3, 3), [1], [1], spare=17)


# Enough tiles for the larger Winograd, or few enough that its columns are shared out, or few of both.
WINOGRAD_SHAPES = [(33, 35, 22, 25), (32, 131, 17, 29), (37, 199, 7, 9), (17, 32, 30, 33), (32, 33, 8, 9)]


def large_3x3_convolution(rng: Random, channels: int, columns: int, *sizes: int) -> Case:
    parameters = _weight(columns, channels, 3, 3), torch.randn(columns)
    return _layer(rng, "3x3", partial(F.conv2d, padding=1), torch.randn(1, channels, *sizes), *parameters)


def paired_convolution(rng: Random) -> Case:
    taps = rng.choice([(3,), (7,), (8,), (11,), (3, 3), (5, 5), (4, 2), (1, 7), (3, 3, 3)])
    channels = rng.choice([16, 19, 40]), rng.choice([16, 33, 70])
    return _convolution(rng, 1, *channels, taps, [1, 1, 2], [1, 1, 2, 3], spare=[0, 200, 21, 7][len(taps)])


def narrow_groups(rng: Random) -> Case:
    width, taps = rng.choice([4, 8, 16]), rng.choice([(3,), (3, 3), (3, 3), (2, 5)])
    return _convolution(rng, rng.choice([4, 5, 7]), width, width, taps)


def few_channels(rng: Random) -> Case:
    """Rows that are long enough to be cut into segments, and images that are cut into bands."""
    taps = rng.choice([(15,), (3, 3), (5, 5), (7, 2), (3, 3, 3)])
    channels = rng.choice([1, 1, 3]), rng.randint(1, 4), rng.randint(1, 13)
    return _convolution(rng, *channels, taps, spare=[0, 5000, 110, 21][len(taps)])


def tall_planar_window(rng: Random) -> Case:
    groups, inputs, outputs = rng.choice([(1, 3, 1), (3, 1, 1), (5, 1, 1), (2, 2, 2)])
    taps = rng.choice([(3, 3), (4, 1), (5, 5), (7, 2), (9, 3), (13, 2), (2, 5, 3)])
    return _convolution(rng, groups, inputs, outputs, taps, [1, 1, 2], [1], spare=[0, 0, 70, 19][len(taps)])


def pointwise_to_few_channels(rng: Random) -> Case:
    """The lengths are just past whole segments."""
    groups, inputs, outputs = rng.choice([1, 1, 2]), rng.choice([3, 70]), rng.choice([1, 4, 9, 18, 19])
    x = torch.randn(2, groups * inputs, *rng.choice([(33,), (97,), (385,), (5, 77), (2, 3, 65)]))
    layer = partial(getattr(F, f"conv{x.dim() - 2}d"), groups=groups)
    weight = _weight(groups * outputs, inputs, *[1] * (x.dim() - 2))
    return _layer(rng, f"pointwise by {tuple(weight.shape)}", layer, x, weight)


def inverted_residual(rng: Random) -> Case:
    channels, wide, stride, taps = rng.choice([3, 9]), rng.choice([97, 131]), rng.choice([1, 2]), rng.choice([1, 3])
    first, middle, last = _weight(wide, channels, taps, taps), _weight(wide, 1, 3, 3), _weight(channels, wide, 1, 1)
    activation, padding = ACTIVATIONS[rng.choice(["relu", "silu"])], rng.choice([0, 1, 1, 2])

    def block(x):
        y = activation(
            F.conv2d(activation(F.conv2d(x, first, padding=taps // 2)), middle, None, stride, padding, 1, wide)
        )
        return F.conv2d(y, last, last[:, 0, 0, 0])

    x = torch.randn(2, channels, rng.randrange(27, 31), rng.randrange(26, 31))
    return _layer(rng, f"inverted residual, {taps=}, {stride=}, {padding=}", block, x)


def depthwise(rng: Random) -> Case:
    taps = rng.choice([(1,), (3,), (7,), (1, 1), (3, 3), (2, 4), (5, 5)])
    return _convolution(rng, rng.choice(COLUMNS[1:10]), 1, 1, taps, spare=19)


def depthwise_3x3(rng: Random) -> Case:
    return _convolution(rng, rng.choice(COLUMNS[1:12]), 1, 1, (3, 3), [1, 2], [1])


def convolution_3d(rng: Random) -> Case:
    taps, inputs = rng.choice([(1, 1, 1), (3, 3, 3), (2, 1, 3), (3, 1, 1)]), rng.choice([1, 3, 9])
    return _convolution(rng, rng.choice([1, 1, 2]), inputs, rng.choice(COLUMNS[1:-2]), taps, spare=4)


def depthwise_3d(rng: Random) -> Case:
    return _convolution(rng, rng.choice(COLUMNS[1:10]), 1, 1, rng.choice([(3, 3, 3), (2, 1, 4)]), spare=6)


def transposed_convolution(rng: Random, sizes=((1,), (7,), (301,), (3, 5), (4, 1), (2, 3, 2)), columns=COLUMNS[:10]):
    sizes, groups = rng.choice(sizes), rng.choice([1, 1, 3])
    taps, stride, dilation = ([rng.randint(1, most) for _ in sizes] for most in (4, 3, 2))
    options = {"stride": stride, "dilation": dilation, "groups": groups}
    options["padding"] = [rng.randint(0, (tap - 1) // 2) for tap in taps]
    options["output_padding"] = [rng.randrange(each) for each in stride]
    inputs, outputs = groups * rng.choice([1, 2, 9]), rng.choice(columns)
    x, weight = torch.randn(rng.randint(1, 2), inputs, *sizes), _weight(inputs, outputs, *taps)
    layer = partial(getattr(F, f"conv_transpose{len(sizes)}d"), **options)
    bias = rng.choice([None, torch.randn(groups * outputs)])
    return _layer(rng, f"transposed by {tuple(weight.shape)}, {options}", layer, x, weight, bias)


def transposed_to_few_channels(rng: Random) -> Case:
    return transposed_convolution(rng, [(49,), (1500,), (5, 33), (70, 40), (3, 2, 37)], [1, 2, 5])


def upsampling_convolution(rng: Random) -> Case:
    """The stride divides the window."""
    sizes = rng.choice([(1,), (7,), (101,), (3, 5), (9, 40), (2, 3, 2)])
    stride = [rng.randint(1, 4) for _ in sizes]
    taps = [each * rng.randint(1, 3) for each in stride]
    options = {"stride": stride, "padding": [rng.randint(0, (tap - 1) // 2) for tap in taps]}
    options["output_padding"] = [rng.randrange(each) for each in stride]
    inputs, outputs = rng.choice([1, 2, 9, 33]), rng.choice(COLUMNS[:10])
    x, weight = torch.randn(rng.randint(1, 2), inputs, *sizes), _weight(inputs, outputs, *taps)
    layer = partial(getattr(F, f"conv_transpose{len(sizes)}d"), **options)
    bias = rng.choice([None, torch.randn(outputs)])
    return _in_either_layout(
        rng, _layer(rng, f"transposed by {tuple(weight.shape)}, {options}", layer, x, weight, bias)
    )


def _pooling(rng: Random, pool, **options) -> Case:
    taps = [rng.randint(1, 5), rng.randint(1, 5)]
    options |= {"kernel_size": taps, "stride": [rng.randint(1, 4), rng.randint(1, 4)], "ceil_mode": rng.random() < 0.5}
    options["padding"] = [rng.randint(0, tap // 2) for tap in taps]
    sizes = [(tap - 1) * options.get("dilation", 1) + rng.randint(1, rng.choice([7, 7, 70])) for tap in taps]
    x = torch.randn(*rng.choice([(), (1,), (2,)]), rng.choice(COLUMNS[:10]), *sizes)
    return _in_either_layout(rng, Case(f"{pool.__name__} {options}", partial(pool, **options), [x]))


def max_pool(rng: Random) -> Case:
    return _pooling(rng, F.max_pool2d, dilation=rng.choice([1, 1, 2, 3]))


def average_pool(rng: Random) -> Case:
    return _pooling(
        rng, F.avg_pool2d, count_include_pad=rng.random() < 0.5, divisor_override=rng.choice([None, None, 3])
    )


def planar_pool(rng: Random) -> Case:
    sizes = rng.choice([[2500], [70], [3, 1100], [45, 50], [13, 33], [5, 9, 40]])
    taps = [rng.randint(2, min(size, 6)) for size in sizes]
    options = {"stride": [rng.choice([1, 2, 2, 3]) for _ in sizes], "padding": [rng.randint(0, t // 2) for t in taps]}
    kind = rng.choice(["max", "avg"])
    options |= (
        {"dilation": rng.randint(1, 1 + (min(sizes) > 12)), "ceil_mode": rng.random() < 0.5} if kind == "max" else {}
    )
    pool = partial(getattr(F, f"{kind}_pool{len(sizes)}d"), kernel_size=taps, **options)
    return Case(f"{kind} of {taps}, {options}", pool, [torch.randn(2, 2, *sizes)])


def adaptive_pool(rng: Random) -> Case:
    pool, size = rng.choice([F.adaptive_avg_pool2d, F.adaptive_max_pool2d]), (rng.randint(1, 7), rng.randint(1, 7))
    x = torch.randn(2, rng.choice(COLUMNS[:10]), rng.randint(1, 11), rng.randint(1, 11))
    return Case(f"{pool.__name__} to {size}", partial(pool, output_size=size), [x])


def softmax(rng: Random) -> Case:
    shape = [rng.choice([*COLUMNS, 1031]), *(rng.randint(1, 5) for _ in range(rng.randrange(3)))]
    rng.shuffle(shape)
    function, axis = rng.choice([torch.softmax, torch.log_softmax]), rng.randrange(len(shape))
    x = torch.randn(shape) * rng.choice([1, 30]) + rng.choice([0, 1000])
    return Case(f"{function.__name__} along {axis}", partial(function, dim=axis), [x])


def layer_norm(rng: Random) -> Case:
    shape = (*rng.choice([(), (3,)]), rng.choice([*COLUMNS[2:], 4099]))
    weight, bias = (rng.choice([None, torch.randn(shape)]) for _ in range(2))
    x = torch.randn(rng.randint(1, 3), *shape) + rng.choice([0, 50])
    return Case(f"layer_norm over {shape}", lambda x: F.layer_norm(x, shape, weight, bias), [x])


def group_norm(rng: Random) -> Case:
    groups, width, sizes = rng.choice([1, 3, 8]), rng.choice([1, 2, 9]), rng.choice([(3,), (5, 7), (17, 33), (4201,)])
    weight, bias = (rng.choice([None, torch.randn(groups * width)]) for _ in range(2))
    x = torch.randn(rng.randint(1, 2), groups * width, *sizes) + rng.choice([0, 10])
    return _in_either_layout(rng, Case(f"{groups} groups", lambda x: F.group_norm(x, groups, weight, bias), [x]))


def resize(rng: Random) -> Case:
    x = torch.randn(rng.randint(1, 2), rng.choice([1, 3, 17]), rng.randint(1, 12), rng.choice([1, 5, 18, 47, 150]))
    size = [max(round(each * rng.choice([0.2, 0.5, 1, 1.5, 2, 2, 3])), 1) for each in x.shape[2:]]
    options = {"size": size, "mode": rng.choice(["nearest", "nearest-exact", "bilinear", "bicubic"])}
    return _in_either_layout(rng, Case(f"resize {options}", partial(F.interpolate, **options), [x]))


def bilinear_pixels(rng: Random) -> Case:
    """Of a crop of an image whose channels are adjacent, into a concatenation."""
    x = torch.randn(rng.randint(1, 2), rng.randint(2, 9), rng.randint(2, 9), rng.choice([6, 17, 40]))
    options = {"size": (rng.randint(2, 12), rng.randint(2, 12)), "align_corners": rng.random() < 0.5}

    def resized(x):
        y = F.interpolate(x.permute(0, 3, 1, 2)[:, 1:, 1:, 1:], mode="bilinear", **options)
        return torch.cat([y, -y], 1)

    return Case(f"bilinear pixels {options}", resized, [x])


def channel_shuffle(rng: Random) -> Case:
    groups, width = rng.choice([2, 3, 8]), rng.choice([1, 5, 29])
    x, weight = torch.randn(2, 3, 5, groups * width), _weight(4, groups * width, 1, 1)

    def shuffled(x):
        return F.conv2d(x.movedim(3, 1).unflatten(1, (groups, width)).transpose(1, 2).flatten(1, 2), weight)

    return Case(f"shuffle of {groups} groups", shuffled, [x])


def enlarging_wide_rows(rng: Random) -> Case:
    x = torch.randn(1, 2, rng.randint(1, 25), rng.choice([130, 257, 513, 700]))
    options = {"scale_factor": rng.choice([1.001, 1.5, 2, 2, 3]), "mode": rng.choice(["nearest", "nearest-exact"])}
    return Case(f"resize {options}", partial(F.interpolate, **options), [x])


def grid_sample(rng: Random) -> Case:
    x = torch.randn(2, rng.choice([1, 3, 17]), rng.randint(1, 9), rng.randint(1, 9))
    grid = torch.randn(2, rng.randint(1, 5), rng.choice([1, 7, 33]), 2)
    options = {"padding_mode": rng.choice(["zeros", "border"]), "align_corners": rng.random() < 0.5}
    return _in_either_layout(rng, Case(f"grid_sample {options}", partial(F.grid_sample, **options), [x, grid]))


def permutation(rng: Random) -> Case:
    shape = [rng.randint(1, 3), rng.choice(COLUMNS), rng.choice(COLUMNS), rng.randint(1, 3)]
    rng.shuffle(shape)
    order = rng.sample(range(4), 4)
    return Case(f"permutation to {order}", lambda x: x.permute(order), [torch.randn(shape)])


def pixel_shuffle(rng: Random) -> Case:
    factor = rng.randint(2, 5)
    x = torch.randn(rng.randint(1, 2), factor**2 * rng.randint(1, 2), rng.randint(1, 3), rng.choice([16, 23, 1029]))
    return Case(f"pixel shuffle by {factor}", partial(F.pixel_shuffle, upscale_factor=factor), [x])


def attention(rng: Random, lengths=(1, 2, 5, 7, 16, 17, 33), queries=None) -> Case:
    queries, length = rng.choice(queries or lengths), rng.choice(lengths)
    depth, value_depth = rng.choice([1, 5, 16, 19]), rng.choice([1, 5, 16, 19, 67])
    heads, shared = rng.choice([((), ()), ((3,), (3,)), ((2, 2), (2, 2)), ((2, 4), (2, 2)), ((2, 1, 2), (2, 1, 2))])
    inputs = [torch.randn(*heads, queries, depth), *(torch.randn(*shared, length, n) for n in (depth, value_depth))]
    masking = rng.choice(["none", "causal", "causal", "bool", "float"])
    if masking in ("bool", "float"):
        shape = [rng.choice([1, size, size]) for size in (*heads, queries, length)][rng.randint(0, len(heads)) :]
        visible = (torch.rand(shape) < 0.7) & (torch.rand(*shape[:-1], 1) < 0.8)  # Some queries see nothing.
        inputs.append(visible if masking == "bool" else torch.randn(shape).masked_fill(~visible, -math.inf))
    options = {"is_causal": masking == "causal", "scale": rng.choice([None, 0.7, 0.1]), "enable_gqa": heads != shared}
    return Case(f"attention {options}", partial(F.scaled_dot_product_attention, **options), inputs)


def long_attention(rng: Random) -> Case:
    return attention(rng, [3, 121, 256, 257, 263, 521])


def decoding_attention(rng: Random) -> Case:
    return attention(rng, [3, 17, 127, 128, 129, 263], queries=[1, 2])


def tied_embedding(rng: Random) -> Case:
    table = _weight(rng.choice(COLUMNS), rng.choice(COLUMNS))
    tokens = torch.tensor([0, len(table) - 1, rng.randrange(len(table))])
    return Case(f"tied {tuple(table.shape)}", lambda tokens: F.linear(F.embedding(tokens, table), table), [tokens])


def ordering(rng: Random) -> Case:
    length, dtype = rng.choice([1, 2, 5, 17, 131, 1031]), rng.choice([torch.float32] * 2 + [torch.float64, torch.int64])
    x, k, descending = (torch.randn(3, length) * 9).round().to(dtype), rng.randint(1, length), rng.random() < 0.5
    x[0] = torch.minimum(torch.arange(length), torch.arange(length).flip(0))  # Quicksort picks bad pivots here.
    name, function = rng.choice(
        [
            ("sort", lambda x: x.sort(descending=descending)),
            ("stable sort", lambda x: x.sort(descending=descending, stable=True)),
            (f"top {k}", lambda x: x.topk(k, largest=descending)),
            ("top few", lambda x: x.topk(length // 100 + 1, largest=descending)),
            (f"value {k}", lambda x: x.kthvalue(k)),
            ("mode", torch.mode),
        ]
    )
    return Case(f"{name} of {dtype}, {descending=}", lambda x: function(x).indices, [x])


def fourier(rng: Random) -> Case:
    name, length = rng.choice(["fft", "ifft", "rfft", "irfft", "hfft"]), rng.choice([1, 2, 7, 16, 30, 53, 106, 400])
    dim, shape = rng.randrange(2), [rng.choice([1, 3, 16, 21])]
    shape.insert(dim, rng.choice([length, length, length // 3 + 1, length + 5]))

    def transform(x):
        y = getattr(torch.fft, name)(x[0] if name == "rfft" else torch.complex(x[0], x[1]), length, dim)
        return torch.view_as_real(y) if y.is_complex() else y

    return Case(f"{name} of {length} along {dim}", transform, [torch.randn(2, *shape)])


def _positive_definite(a: torch.Tensor) -> torch.Tensor:
    return a @ a.mT + torch.eye(a.shape[-2])


def linear_algebra(rng: Random) -> list[Case]:
    functions = {
        "lu": lambda a: torch.cat([each.flatten() for each in torch.linalg.lu(a)]),
        "qr": lambda a: torch.cat([each.flatten() for each in torch.linalg.qr(a, "complete")]),
        "cholesky": lambda a: torch.linalg.cholesky_ex(_positive_definite(a)).L,
        "solve": lambda a: torch.linalg.solve_ex(_positive_definite(a), a).result,
        "matrix_exp": lambda a: torch.linalg.matrix_exp(-_positive_definite(a).tril()),
        "svdvals": torch.linalg.svdvals,
        "pinv": torch.linalg.pinv,
    }
    return [
        Case(name, function, [torch.randn(*rng.choice([(), (3,)]), *sides)])
        for name, function in functions.items()
        for sides in [(1, 1), (3, 7), (9, 5)]
    ]


def suppression(rng: Random) -> Case:
    count, most, overlap = rng.choice([1, 9, 70]), rng.choice([1, 17, 80]), torch.tensor(rng.choice([0.1, 0.5]))
    least_score = rng.choice([None, torch.tensor(-0.5)])
    boxes = with_odd_boxes(random_boxes(2 * count, 30)).reshape(2, count, 4)
    scores = (torch.randn(2, 2, count) * 8).round() / 8
    return Case(f"suppress to {most}", lambda *x: SUPPRESS(*x, overlap, least_score, most), [boxes, scores])


def box_pooling(rng: Random) -> Case:
    options = [rng.choice(each) for each in ([(1, 1), (3, 2)], [0.3, 1.0], [0, 2], [False, True], ["avg", "max"])]
    x, boxes = torch.randn(2, rng.choice(COLUMNS[:10]), 5, 7), with_odd_boxes(random_boxes(20, 12) - 3)
    return Case(f"roi_align {options}", lambda *x: ROI_ALIGN(*x, *options), [x, boxes, torch.randint(2, (20,))])


def deformable_convolution(rng: Random) -> Case:
    groups, each = rng.choice([1, 2]), rng.choice(COLUMNS[:10])
    weight, offset = _weight(3, groups * each, 2, 3), torch.randn(2, groups * 12, 3, 4) * 2
    offset[0, :3, 0, 0] = torch.tensor([math.inf, -1e30, math.nan])

    def function(x, offset, mask=None):
        return DEFORM_CONV2D(x, weight, offset, mask, None, (2, 1), (1, 0), (1, 2))

    mask = [torch.rand(2, groups * 6, 3, 4)] * rng.randrange(2)
    return Case(f"deform_conv2d of {groups}x{each}", function, [torch.randn(2, groups * each, 5, 6), offset, *mask])


def not_finite(rng: Random) -> list[Case]:
    """NaN and infinity reach the outputs that they reach in PyTorch, and no others."""
    matrix, dense, few, separate = _weight(19, 21), _weight(5, 9, 3, 3), _weight(5, 3, 3, 3), _weight(9, 1, 5, 5)
    functions = {
        "linear": lambda x: F.linear(x, matrix).relu(),
        "matmul": lambda x: x @ x[..., :1, :].mT.nan_to_num(1, 1, 1),
        "convolution": lambda x: F.relu6(F.conv2d(x, dense, padding=1)),
        "convolution of few channels": lambda x: F.conv2d(x[:, 3:6], few, padding=1),
        "depthwise": lambda x: F.conv2d(x, separate, padding=2, groups=9).relu(),
        "depthwise 3x3": lambda x: F.conv2d(x, separate[..., :3, :3], padding=1, groups=9).relu(),
        "max_pool2d": lambda x: F.max_pool2d(x, 3, 2, 1),
        "avg_pool2d": lambda x: F.avg_pool2d(x, 3, 2, 1),
        "softmax": lambda x: x.softmax(-1),
        "log_softmax": lambda x: x.log_softmax(-1),
        "layer_norm": lambda x: F.layer_norm(x, (21,)),
        "softmax over channels": lambda x: x.softmax(1),
        "group_norm": lambda x: F.group_norm(x, 9),
        "nearest": lambda x: F.interpolate(x, scale_factor=2),
        "transposed": lambda x: F.conv_transpose2d(x, dense.transpose(0, 1), stride=2),
        "amax": lambda x: x.amax(-1),
        "cumsum down": lambda x: x.cumsum(1),
        "cumsum": lambda x: x.cumsum(-1),
    }
    cases = []
    for value in (math.nan, math.inf, -math.inf):
        x = torch.randn(1, 9, 7, 21)
        x[0, 3, 1, rng.randrange(21)] = x[0, 8, 6, 20] = x[0, 4, 4] = value
        cases += [Case(f"{name} of {value}", function, [x]) for name, function in functions.items()]
    wide, x = _weight(32, 32, 3, 3), torch.randn(1, 32, 23, 22)
    x[0, 0, 0, 0] = x[0, 31, 7, 8] = x[0, 5, 12, 3] = x[0, 9, 22, 21] = math.nan
    return [*cases, Case("Winograd of nan", lambda x: F.conv2d(x, wide, padding=1).relu(), [x])]


COUNTS = {
    linear: 40,
    large_linear: 10,
    matmul: 20,
    convolution: 45,
    pointwise_convolution: 8,
    deep_convolution: 8,
    wide_3x3_convolution: 5,
    depthwise: 25,
    depthwise_3x3: 25,
    max_pool: 20,
    average_pool: 20,
    adaptive_pool: 10,
    softmax: 20,
    layer_norm: 15,
    attention: 30,
    long_attention: 10,
    tied_embedding: 6,
    convolution_3d: 10,
    depthwise_3d: 5,
    transposed_convolution: 15,
    ordering: 30,
    fourier: 20,
    decoding_attention: 12,
    inverted_residual: 6,
    paired_convolution: 16,
    narrow_groups: 10,
    few_channels: 14,
    group_norm: 12,
    resize: 16,
    grid_sample: 8,
    permutation: 10,
    pixel_shuffle: 8,
    upsampling_convolution: 14,
    narrow_linear: 10,
    matrices_by_vectors: 3,
    lookup: 21,
    planar_pool: 16,
    short_softmax: 3,
    transposed_to_few_channels: 14,
    pointwise_to_few_channels: 10,
    enlarging_wide_rows: 5,
    bilinear_pixels: 5,
    tall_planar_window: 12,
    narrow_image: 5,
    channel_shuffle: 3,
}


def layer_cases(seed: int) -> list[Case]:
    torch.manual_seed(seed)
    rng = Random(seed)
    cases = [make(rng) for make, count in COUNTS.items() for _ in range(count)]
    cases += [large_3x3_convolution(rng, *shape) for shape in WINOGRAD_SHAPES]
    cases += linear_algebra(rng) + not_finite(rng)
    return cases + [make(rng) for make in (suppression, box_pooling, deformable_convolution) for _ in range(6)]
