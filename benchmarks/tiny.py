"""Models of microcontroller size, with seeded weights: MLPerf Tiny's four, and one whose channels fit no vector."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from benchmarks import zoo


def _layer(inputs: int, outputs: int, taps: int, stride: int = 1, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, groups=groups)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _separable(widths: list[int], halving: set[int]) -> list[nn.Module]:
    pairs = enumerate(pairwise(widths))
    return [each for n, (a, b) in pairs for each in (_layer(a, a, 3, 1 + (n in halving), a), _layer(a, b, 1))]


def _with_head(layers: list[nn.Module], width: int, classes: int, *shape: int) -> zoo.Case:
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes))
    return zoo.calibrated(model, torch.randn(8, *shape)), (torch.randn(1, *shape),)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first, self.second = _layer(inputs, outputs, 3, stride), _layer(outputs, outputs, 3)[:2]
        self.shortcut = nn.Identity() if stride == 1 else nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.second(self.first(x)) + self.shortcut(x))


def resnet8() -> zoo.Case:
    return _with_head([_layer(3, 16, 3), *(_Block(*each) for each in pairwise([16, 16, 32, 64]))], 64, 10, 3, 32, 32)


def wake_words() -> zoo.Case:
    """MobileNetV1 at a quarter of its width."""
    blocks = _separable([8, 16, 32, 32, 64, 64, *[128] * 6, 256, 256], halving={1, 3, 5, 11})
    return _with_head([_layer(3, 8, 3, 2), *blocks], 256, 2, 3, 96, 96)


def autoencoder() -> zoo.Case:
    model = nn.Sequential()
    for inputs, outputs in pairwise([640, *[128] * 4, 8, *[128] * 4]):
        model.extend([nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()])
    return zoo.calibrated(model.append(nn.Linear(128, 640)), torch.randn(8, 640)), (torch.randn(1, 640),)


def odd_channels() -> zoo.Case:
    layers = [_layer(3, 13, 3, 2), *_separable([13, 27], set()), _layer(27, 37, 3, 2), *_separable([37, 51], set())]
    return _with_head([*layers, _layer(51, 45, 3)], 45, 7, 3, 33, 29)


MODELS = {build.__name__: build for build in (zoo.kws, resnet8, wake_words, autoencoder, odd_channels)}


def load(name: str) -> zoo.Case:
    torch.manual_seed(0)
    model, inputs = MODELS[name]()
    return model.eval().requires_grad_(False), inputs


def in_int8(inputs: tuple[Tensor, ...]) -> dict[str, object]:
    """The options of a calibrated build."""
    return {"quantize": "int8", "calibration": [tuple(map(torch.randn_like, inputs)) for _ in range(8)]}
