"""Kinds of layer with random shapes. A new seed gives shapes that nobody has tuned for."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from random import Random

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from wide.blocks import Call, SqueezeExcite
from zoo import Case


class Draw(Random):
    def size(self, low: int, high: int) -> int:
        """Each doubling is as likely as any other. Half of the sizes are round, as people's are."""
        size = round(math.exp(self.uniform(math.log(low), math.log(high))))
        return size - size % 8 if size >= max(low + 8, 16) and self.random() < 0.5 else size

    def image(self, channels: int, rank: int = 2, work: int = 1) -> Tensor:
        """Of about 40,000 to 1,000,000 elements, or fewer if each takes much `work`."""
        side = (self.size(40_000, 1_000_000) / channels / max(work / 300, 1)) ** (1 / rank)
        return torch.randn(1, channels, *(max(round(side * self.uniform(0.8, 1.25)), 7) for _ in range(rank)))


def _convolution(
    draw: Draw,
    inputs: tuple[int, int],
    outputs: tuple[int, int] | None,
    taps: Sequence[int],
    rank: int = 2,
    groups: tuple[int, int] = (1, 1),
    strides: Sequence[int] = (1,),
    gaps: Sequence[int] = (1,),
) -> Case:
    """Channels are those of a group. With no `outputs`, there are as many as inputs."""
    count, depth, side, stride, gap = draw.size(*groups), draw.size(*inputs), *map(draw.choice, (taps, strides, gaps))
    width = draw.size(*outputs) if outputs else depth
    layer = getattr(nn, f"Conv{rank}d")(count * depth, count * width, side, stride, side // 2 * gap, gap, count)
    activation = draw.choice([nn.Identity, nn.ReLU, nn.ReLU, nn.SiLU])()
    return nn.Sequential(layer, activation), (draw.image(count * depth, rank, width * (side / stride) ** rank),)


def _transposed(draw: Draw, rank: int) -> Case:
    inputs, stride = draw.size(8, 256), draw.choice([2, 4, 8] if rank == 1 else [2])
    outputs, taps = draw.size(3, inputs), draw.choice([stride, 2 * stride, stride + 1])
    layer = getattr(nn, f"ConvTranspose{rank}d")(inputs, outputs, taps, stride, (taps - stride) // 2)
    return layer, (draw.image(inputs, rank, 4 * outputs * taps**rank),)


def _linear(draw: Draw, rows: tuple[int, int], inputs: tuple[int, int], outputs: tuple[int, int]) -> Case:
    layer = nn.Linear(draw.size(*inputs), draw.size(*outputs))
    return layer, (torch.randn(draw.size(*rows), layer.in_features),)


def _on_images(make: Callable[[Draw, int], Callable[..., Tensor]], draw: Draw, ranks: Sequence[int] = (2,)) -> Case:
    channels = draw.size(3, 256)
    return _module(make(draw, channels)), (draw.image(channels, draw.choice(ranks)),)


def _on_rows(make: Callable[[Draw, int], Callable[..., Tensor]], draw: Draw) -> Case:
    width = draw.size(8, 2048)
    return _module(make(draw, width)), (torch.randn(1, draw.size(40_000, 1_000_000) // width, width),)


def _module(layer: Callable[..., Tensor]) -> nn.Module:
    return layer if isinstance(layer, nn.Module) else Call(layer)


def _group_norm(draw: Draw) -> Case:
    groups = draw.choice([1, 4, 8, 32])
    channels = groups * draw.size(1, 16)
    return nn.Sequential(nn.GroupNorm(groups, channels), nn.SiLU()), (draw.image(channels, draw.choice([1, 2, 2, 3])),)


def _rms_norm(draw: Draw, width: int) -> Callable[[Tensor], Tensor]:
    weight = torch.randn(width)
    return lambda x: weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))


def _attention(draw: Draw, is_spelled: bool) -> Case:
    def spelled(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return (q @ k.mT / math.sqrt(q.shape[-1])).softmax(-1) @ v

    shape = draw.size(1, 4), draw.size(1, 12), draw.size(16, 512), draw.choice([16, 32, 40, 64])
    return Call(spelled if is_spelled else F.scaled_dot_product_attention), tuple(torch.randn(3, *shape))


def _batched_product(draw: Draw) -> Case:
    batch, rows, depth, columns = draw.size(4, 128), *(draw.size(4, 128) for _ in range(3))
    return Call(torch.bmm), (torch.randn(batch, rows, depth), torch.randn(batch, depth, columns))


def _recurrent(draw: Draw) -> Case:
    layer = draw.choice([nn.GRU, nn.LSTM])(draw.size(8, 256), draw.size(16, 256))
    return Call(lambda rnn, x: rnn(x)[0], layer), (torch.randn(draw.size(8, 200), draw.size(1, 8), layer.input_size),)


def _grid_sample(draw: Draw) -> Case:
    x = draw.image(draw.size(1, 64))
    turned = F.affine_grid(torch.tensor([[[0.9, 0.2, 0], [-0.2, 0.9, 0]]]), x.shape, False)
    return Call(partial(F.grid_sample, align_corners=False)), (x, turned + torch.randn_like(turned) / 50)


def _concatenation(draw: Draw) -> Case:
    x, axis = draw.image(draw.size(3, 128)), draw.choice([1, 1, 2, 3])
    return Call(lambda a, b: torch.cat([a.relu(), b], axis)), (x, torch.randn_like(x))


def _embedding(draw: Draw) -> Case:
    table = nn.Embedding(draw.size(1000, 50_000), draw.size(8, 256))
    ids = torch.randint(table.num_embeddings, (draw.size(32, 512), draw.size(4, 40)))
    return Call(lambda table, ids: table(ids).mean(1), table), (ids,)


def _pool(kind: type, draw: Draw, channels: int) -> nn.Module:
    return kind(*draw.choice([(2, 2, 0), (3, 2, 1), (3, 1, 1), (5, 1, 2)]))


def _resize(mode: str, draw: Draw, channels: int) -> nn.Module:
    return nn.Upsample(scale_factor=draw.choice([2, 2, 1.5, 0.5]), mode=mode)


def _along(function: Callable[..., Tensor], draw: Draw, channels: int) -> Callable[[Tensor], Tensor]:
    return partial(function, dim=draw.randint(1, 3))


def _permutation(draw: Draw, channels: int) -> Callable[[Tensor], Tensor]:
    order = draw.choice([(0, 2, 3, 1), (0, 3, 1, 2), (0, 1, 3, 2), (0, 2, 1, 3)])
    return lambda x: x.permute(order).contiguous()


def _pixel_shuffle(draw: Draw) -> Case:
    factor = draw.randint(2, 4)
    return nn.PixelShuffle(factor), (draw.image(factor**2 * draw.size(1, 32)),)


_ONE, _conv = (1, 1), partial(partial, _convolution)
KINDS: dict[str, Callable[[Draw], Case]] = {
    "narrow convolution": _conv(inputs=(4, 32), outputs=(4, 32), taps=[3, 3, 5]),
    "wide convolution": _conv(inputs=(32, 256), outputs=(32, 256), taps=[3]),
    "strided convolution": _conv(inputs=(8, 128), outputs=(16, 256), taps=[2, 3, 3, 5], strides=[2]),
    "dilated convolution": _conv(inputs=(8, 128), outputs=None, taps=[3], gaps=[2, 4, 6]),
    "pointwise convolution": _conv(inputs=(8, 512), outputs=(8, 512), taps=[1]),
    "stem": _conv(inputs=(1, 4), outputs=(8, 64), taps=[3, 5, 7], strides=[1, 2, 2]),
    "few outputs": _conv(inputs=(8, 128), outputs=(1, 4), taps=[1, 3, 3, 7]),
    "1-D convolution": _conv(inputs=(8, 256), outputs=None, taps=[3, 7, 11], rank=1, gaps=[1, 1, 3, 9]),
    "audio filter": _conv(inputs=(1, 2), outputs=(1, 16), taps=[15, 63, 127], rank=1, strides=[1, 1, 2, 4]),
    "3-D convolution": _conv(inputs=(1, 32), outputs=(4, 32), taps=[3], rank=3, strides=[1, 1, 2]),
    "grouped convolution": _conv(inputs=(2, 24), outputs=None, taps=[3], groups=(2, 32), strides=[1, 1, 2]),
    "depthwise": _conv(inputs=_ONE, outputs=None, taps=[3, 5, 7, 9], groups=(8, 512), strides=[1, 1, 2]),
    "1-D depthwise": _conv(inputs=_ONE, outputs=None, taps=[4, 9, 15, 31], rank=1, groups=(16, 512)),
    "depthwise multiplier": _conv(inputs=_ONE, outputs=(2, 4), taps=[3, 5], groups=(3, 64), strides=[1, 2]),
    "transposed convolution": partial(_transposed, rank=2),
    "1-D transposed convolution": partial(_transposed, rank=1),
    "linear": partial(_linear, rows=(16, 512), inputs=(64, 1024), outputs=(64, 1024)),
    "linear on few rows": partial(_linear, rows=(1, 8), inputs=(128, 2048), outputs=(128, 2048)),
    "narrow linear": partial(_linear, rows=(512, 8192), inputs=(4, 256), outputs=(1, 15)),
    "batched product": _batched_product,
    "attention": partial(_attention, is_spelled=False),
    "spelled attention": partial(_attention, is_spelled=True),
    "recurrent": _recurrent,
    "group norm": _group_norm,
    "instance norm": partial(_on_images, lambda draw, channels: nn.InstanceNorm2d(channels, affine=True)),
    "layer norm": partial(_on_rows, lambda draw, width: nn.LayerNorm(width)),
    "RMS norm": partial(_on_rows, _rms_norm),
    "softmax": partial(_on_rows, lambda draw, width: draw.choice([nn.Softmax, nn.LogSoftmax])(-1)),
    "softmax over channels": partial(_on_images, lambda draw, channels: nn.Softmax(1)),
    "activation": partial(_on_rows, lambda draw, width: draw.choice([nn.GELU, nn.SiLU, nn.Tanh, nn.ELU, nn.Mish])()),
    "squeeze-excite": partial(_on_images, lambda draw, channels: SqueezeExcite(channels, channels // 4 + 1)),
    "max pool": partial(_on_images, partial(_pool, nn.MaxPool2d)),
    "average pool": partial(_on_images, partial(_pool, nn.AvgPool2d)),
    "bilinear resize": partial(_on_images, partial(_resize, "bilinear")),
    "nearest resize": partial(_on_images, partial(_resize, "nearest")),
    "reflection pad": partial(_on_images, lambda draw, channels: nn.ReflectionPad2d(draw.randint(1, 4))),
    "grid sample": _grid_sample,
    "concatenation": _concatenation,
    "permutation": partial(_on_images, _permutation),
    "pixel shuffle": _pixel_shuffle,
    "mean": partial(_on_images, partial(_along, torch.mean)),
    "maximum": partial(_on_images, partial(_along, torch.amax)),
    "cumsum": partial(_on_images, partial(_along, torch.cumsum)),
    "embedding mean": _embedding,
}


def generate(seed: int, count: int) -> Iterator[tuple[str, Case]]:
    """The kinds take turns."""
    for number, kind in enumerate(islice(cycle(KINDS), count)):
        torch.manual_seed(number)
        model, inputs = KINDS[kind](Draw(f"{seed} {number}"))
        yield f"{kind} {seed}.{number}", (model.eval().requires_grad_(False), inputs)
