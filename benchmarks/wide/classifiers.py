"""Image classifiers."""

import torch
import transformers as hf
from torch import Tensor, nn
from zoo import Case, FirstOutput

from wide.blocks import Appended, Call, Residual, SqueezeExcite, classifier, unit


def _on_an_image(model: nn.Module, side: int = 224) -> Case:
    named = FirstOutput(model, "pixel_values") if isinstance(model, hf.PreTrainedModel) else model
    return named, (torch.randn(1, 3, side, side),)


def _inverted(inputs: int, wide: int, outputs: int, taps: int, stride: int, act: type, gate: nn.Module) -> nn.Module:
    layers = [unit(inputs, wide, 1, act=act)] if wide != inputs else []
    layers += [unit(wide, wide, taps, stride, wide, act), gate, unit(wide, outputs, 1, act=nn.Identity)]
    return (Residual if stride == 1 and inputs == outputs else nn.Sequential)(*layers)


def mobilenet_v3_small() -> Case:
    rows = [(16, 16, 3, 2), (72, 24, 3, 2), (88, 24, 3, 1), (96, 40, 5, 2), *[(240, 40, 5, 1)] * 2, (120, 48, 5, 1)]
    rows += [(144, 48, 5, 1), (288, 96, 5, 2), *[(576, 96, 5, 1)] * 2]
    layers, inputs = [unit(3, 16, 3, 2, act=nn.Hardswish)], 16
    for place, (wide, outputs, taps, stride) in enumerate(rows):
        gate = nn.Identity() if place in (1, 2) else SqueezeExcite(wide, -(-wide // 32) * 8, nn.Hardsigmoid)
        layers.append(_inverted(inputs, wide, outputs, taps, stride, nn.ReLU if place < 3 else nn.Hardswish, gate))
        inputs = outputs
    layers += [unit(96, 576, 1, act=nn.Hardswish), nn.AdaptiveAvgPool2d(1), nn.Conv2d(576, 1024, 1), nn.Hardswish()]
    return _on_an_image(nn.Sequential(*layers, classifier(1024)))


def efficientnet_b0() -> Case:
    rows = [(16, 3, 1, 1), (24, 3, 2, 2), (40, 5, 2, 2), (80, 3, 2, 3), (112, 5, 1, 3), (192, 5, 2, 4), (320, 3, 1, 1)]
    layers, inputs = [unit(3, 32, 3, 2, act=nn.SiLU)], 32
    for outputs, taps, stride, count in rows:
        for step in [stride, *[1] * (count - 1)]:
            wide = inputs * (1 if outputs == 16 else 6)
            layers.append(_inverted(inputs, wide, outputs, taps, step, nn.SiLU, SqueezeExcite(wide, inputs // 4)))
            inputs = outputs
    return _on_an_image(nn.Sequential(*layers, unit(320, 1280, 1, act=nn.SiLU), classifier(1280)))


def regnet_y_400mf() -> Case:
    config = hf.RegNetConfig(depths=[1, 3, 6, 6], hidden_sizes=[48, 104, 208, 440], groups_width=8, num_labels=1000)
    return _on_an_image(hf.RegNetForImageClassification(config))


def resnext26() -> Case:
    layers, inputs = [unit(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)], 64
    for place, width in enumerate([128, 128, 256, 256, 512, 512, 1024, 1024]):
        stride = 2 if place in (2, 4, 6) else 1
        body = unit(inputs, width, 1), unit(width, width, 3, stride, 32), unit(width, 2 * width, 1, act=nn.Identity)
        shortcut = nn.Identity() if place % 2 else unit(inputs, 2 * width, 1, stride, act=nn.Identity)
        layers.append(Call(lambda body, shortcut, x: (body(x) + shortcut(x)).relu(), nn.Sequential(*body), shortcut))
        inputs = 2 * width
    return _on_an_image(nn.Sequential(*layers, classifier(inputs)))


def shufflenet_v2() -> Case:
    def shuffled(left: nn.Module, right: nn.Module, x: Tensor) -> Tensor:
        first, second = x.chunk(2, 1) if isinstance(left, nn.Identity) else (x, x)
        return torch.cat([left(first), right(second)], 1).unflatten(1, (2, -1)).transpose(1, 2).flatten(1, 2)

    def branch(inputs: int, half: int, stride: int) -> list[nn.Module]:
        return [unit(inputs, inputs, 3, stride, inputs, nn.Identity), unit(inputs, half, 1)]

    layers, inputs = [unit(3, 24, 3, 2), nn.MaxPool2d(3, 2, 1)], 24
    for half, count in [(58, 3), (116, 7), (232, 3)]:
        right = nn.Sequential(unit(inputs, half, 1), *branch(half, half, 2))
        layers.append(Call(shuffled, nn.Sequential(*branch(inputs, half, 2)), right))
        for _ in range(count):
            layers.append(Call(shuffled, nn.Identity(), nn.Sequential(unit(half, half, 1), *branch(half, half, 1))))
        inputs = 2 * half
    return _on_an_image(nn.Sequential(*layers, unit(inputs, 1024, 1), classifier(1024)))


def densenet121() -> Case:
    layers, width = [unit(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)], 64
    for count in (6, 12, 24, 16):
        for _ in range(count):
            last = nn.Conv2d(128, 32, 3, padding=1, bias=False)
            layers.append(Appended(nn.BatchNorm2d(width), nn.ReLU(), unit(width, 128, 1), last))
            width += 32
        layers += [nn.BatchNorm2d(width), nn.ReLU()]
        if count != 16:
            layers += [nn.Conv2d(width, width := width // 2, 1, bias=False), nn.AvgPool2d(2)]
    return _on_an_image(nn.Sequential(*layers, classifier(width)))


def convnext_atto() -> Case:
    config = hf.ConvNextConfig(depths=[2, 2, 6, 2], hidden_sizes=[40, 80, 160, 320], layer_scale_init_value=0.5)
    return _on_an_image(hf.ConvNextForImageClassification(config))


def swin_tiny() -> Case:
    return _on_an_image(hf.SwinForImageClassification(hf.SwinConfig(num_labels=1000)))


MODELS = [
    *(mobilenet_v3_small, efficientnet_b0, regnet_y_400mf, resnext26),
    *(shufflenet_v2, densenet121, convnext_atto, swin_tiny),
]
