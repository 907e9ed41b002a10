"""Hands three parts of a model to driver.c: a custom operator, a module and a pattern.

rushlight build examples/accelerator/model.py:accelerated -o build/accelerated
"""

from pathlib import Path

import torch
from torch import Tensor, nn

import rushlight
from rushlight.ir import Program

DRIVER = Path(__file__).with_name("driver.c")


@torch.library.custom_op("example::soft_threshold", mutates_args=())
def soft_threshold(x: Tensor, threshold: float) -> Tensor:
    return x.sign() * (x.abs() - threshold).clamp(min=0)


@soft_threshold.register_fake
def _(x: Tensor, threshold: float) -> Tensor:
    return torch.empty_like(x)


class ChannelGain(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.rand(channels))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gain


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.value, self.gate, self.gain = nn.Linear(16, 32), nn.Linear(16, 32), ChannelGain(32)

    def forward(self, x: Tensor) -> Tensor:
        return soft_threshold(self.gain(self.value(x) * self.gate(x).relu()), 0.05)


def accelerated() -> tuple[Program, tuple[Tensor]]:
    torch.manual_seed(0)
    inputs = (torch.randn(4, 16),)
    gated = rushlight.trace(lambda value, gate: value * gate.relu(), (torch.ones(1), torch.ones(1)))

    program = rushlight.trace(Denoiser().eval(), inputs)
    program = rushlight.bind(program, soft_threshold, "driver_soft_threshold", DRIVER)
    program = rushlight.bind(program, ChannelGain, "driver_channel_gain", DRIVER)
    program = rushlight.bind(program, gated, "driver_gate", DRIVER)
    return program, inputs
