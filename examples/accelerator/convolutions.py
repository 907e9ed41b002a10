"""Hands every convolution of a network to convolution.c, with its folded batch norm, residual and activation.

rushlight build examples/accelerator/convolutions.py:resnet50 -o build/resnet50
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

import rushlight
from rushlight.ir import Program

DRIVER = Path(__file__).with_name("convolution.c")


def layer(x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor) -> Tensor:
    return (F.conv2d(x, weight, bias) + residual).clamp(0, 6)


def pattern() -> rushlight.Pattern:
    image = torch.ones(1, 1, 1, 1)
    traced = rushlight.trace(layer, (image, image, torch.ones(1), image))
    names = ["bias", "residual", "stride", "padding", "dilation", "groups", "add", "clamp", "min", "max"]
    return rushlight.Pattern(traced, open=names)


def resnet50() -> tuple[Program, tuple[Tensor]]:
    """It needs the `hf` extra."""
    inputs = (torch.randn(1, 3, 224, 224),)
    program = rushlight.trace("hf:microsoft/resnet-50", inputs)
    return rushlight.bind(program, pattern(), "driver_convolution", DRIVER), inputs
