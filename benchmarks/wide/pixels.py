"""Models with an answer for every pixel or place: detection, segmentation, super-resolution and generation."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
import transformers as hf
from torch import Tensor, nn
from zoo import Case, FirstOutput

from wide.blocks import Appended, Call, Residual, unit

_silu = partial(unit, act=nn.SiLU)


class CrossStage(nn.Module):
    def __init__(self, inputs: int, outputs: int, count: int, kind: type = nn.Sequential) -> None:
        super().__init__()
        half = outputs // 2
        self.first, self.last = _silu(inputs, outputs, 1), _silu((2 + count) * half, outputs, 1)
        self.blocks = nn.ModuleList(kind(_silu(half, half, 3), _silu(half, half, 3)) for _ in range(count))

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Detector(nn.Module):
    """One stage, with a feature pyramid and no anchors."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.pool_in, self.pool_out = _silu(3, 16, 3, 2), _silu(256, 128, 1), _silu(512, 256, 1)
        self.stages = nn.ModuleList(
            nn.Sequential(_silu(width // 2, width, 3, 2), CrossStage(width, width, count, Residual))
            for width, count in [(32, 1), (64, 2), (128, 2), (256, 1)]
        )
        self.neck = nn.ModuleList(CrossStage(*each, 1) for each in [(384, 128), (192, 64), (192, 128), (384, 256)])
        self.down = nn.ModuleList(_silu(width, width, 3, 2) for width in (64, 128))
        self.boxes, self.classes = (
            nn.ModuleList(nn.Sequential(_silu(c, n, 3), _silu(n, n, 3), nn.Conv2d(n, n, 1)) for c in (64, 128, 256))
            for n in (64, 80)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        _, fine, middle, coarse = [x := stage(x) for stage in self.stages]
        pooled = [self.pool_in(coarse)]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        coarse = self.pool_out(torch.cat(pooled, 1))
        middle = self.neck[0](torch.cat([F.interpolate(coarse, scale_factor=2), middle], 1))
        fine = self.neck[1](torch.cat([F.interpolate(middle, scale_factor=2), fine], 1))
        middle = self.neck[2](torch.cat([self.down[0](fine), middle], 1))
        levels = fine, middle, self.neck[3](torch.cat([self.down[1](middle), coarse], 1))
        boxes, classes = (
            torch.cat([head(level).flatten(2) for head, level in zip(heads, levels, strict=True)], 2)
            for heads in (self.boxes, self.classes)
        )
        sides = (boxes.unflatten(1, (4, 16)).softmax(2) * torch.arange(16.0)[:, None]).sum(2)
        return torch.cat([sides, classes.sigmoid()], 1)


def yolo_nano() -> Case:
    return Detector(), (torch.randn(1, 3, 416, 416),)


def _unet(widths: Sequence[int], block: Callable[..., nn.Module], down: nn.Module, up: Callable[..., nn.Module]):
    """From the first width, and back to it."""
    outer, inner, *deeper = widths
    middle = [_unet(widths[1:], block, down, up)] if deeper else []
    return nn.Sequential(Appended(down, block(outer, inner), *middle, up(inner, outer)), block(2 * outer, outer))


def _twice(layer: type, norm: Callable[[int], nn.Module], act: type, inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(*(m for n in (inputs, outputs) for m in (layer(n, outputs, 3, 1, 1), norm(outputs), act())))


def unet_2d() -> Case:
    block = partial(_twice, nn.Conv2d, partial(nn.InstanceNorm2d, affine=True), nn.LeakyReLU)
    body = _unet([16, 32, 64, 128], block, nn.MaxPool2d(2), partial(nn.ConvTranspose2d, kernel_size=2, stride=2))
    return nn.Sequential(block(1, 16), body, nn.Conv2d(16, 3, 1), nn.Softmax(1)), (torch.randn(1, 1, 256, 256),)


def unet_3d() -> Case:
    block = partial(_twice, nn.Conv3d, partial(nn.GroupNorm, 4), nn.ReLU)
    body = _unet([8, 16, 32, 64], block, nn.MaxPool3d(2), partial(nn.ConvTranspose3d, kernel_size=2, stride=2))
    return nn.Sequential(block(1, 8), body, nn.Conv3d(8, 2, 1)), (torch.randn(1, 1, 48, 64, 64),)


def denoising_unet() -> Case:
    def up(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(inputs, outputs, 1))

    block = partial(_twice, nn.Conv2d, partial(nn.GroupNorm, 8), nn.SiLU)
    body = _unet([32, 64, 128], block, nn.AvgPool2d(2), up)
    return nn.Sequential(block(3, 32), body, nn.Conv2d(32, 3, 3, padding=1)), (torch.randn(1, 3, 96, 96),)


def segformer_b0() -> Case:
    model = hf.SegformerForSemanticSegmentation(hf.SegformerConfig(num_labels=19))
    return FirstOutput(model, "pixel_values"), (torch.randn(1, 3, 256, 256),)


def espcn() -> Case:
    layers = nn.Conv2d(1, 64, 5, padding=2), nn.Tanh(), nn.Conv2d(64, 32, 3, padding=1), nn.Tanh()
    return nn.Sequential(*layers, nn.Conv2d(32, 9, 3, padding=1), nn.PixelShuffle(3)), (torch.randn(1, 1, 180, 320),)


def style_transfer() -> Case:
    def layer(inputs: int, outputs: int, taps: int, stride: int = 1, act: type = nn.ReLU) -> nn.Sequential:
        padded = nn.ReflectionPad2d(taps // 2), nn.Conv2d(inputs, outputs, taps, stride)
        return nn.Sequential(*padded, nn.InstanceNorm2d(outputs, affine=True), act())

    layers = [layer(3, 32, 9), layer(32, 64, 3, 2), layer(64, 128, 3, 2)]
    layers += [Residual(layer(128, 128, 3), layer(128, 128, 3, act=nn.Identity)) for _ in range(5)]
    layers += [nn.Upsample(scale_factor=2), layer(128, 64, 3), nn.Upsample(scale_factor=2), layer(64, 32, 3)]
    return nn.Sequential(*layers, layer(32, 3, 9)[:2]), (torch.randn(1, 3, 160, 160),)


def crnn() -> Case:
    """Reads a line of text."""
    layers = [unit(1, 32, 3), nn.MaxPool2d(2), unit(32, 64, 3), nn.MaxPool2d(2), unit(64, 128, 3), unit(128, 128, 3)]
    layers += [nn.MaxPool2d((2, 1)), unit(128, 256, 3), nn.MaxPool2d((4, 1))]
    parts = nn.Sequential(*layers), nn.LSTM(256, 128, 2, bidirectional=True), nn.Linear(256, 97)
    model = Call(lambda cnn, rnn, out, x: out(rnn(cnn(x)[:, :, 0].permute(2, 0, 1))[0]).log_softmax(2), *parts)
    return model, (torch.randn(1, 1, 32, 320),)


MODELS = [yolo_nano, unet_2d, unet_3d, denoising_unet, segformer_b0, espcn, style_transfer, crnn]
