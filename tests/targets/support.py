"""What the tests of targets share."""

import re
from functools import cache

import pytest
import torch
from checks import assert_close
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.toolchain.emulators import obstacle_to_running
from rushlight.toolchain.targets import TARGETS

RUNNABLE = ["linux-x86_64", "linux-aarch64", "linux-riscv64", "android-arm64", "android-x86_64", "wasm32", "cortex-m4"]
RUNNABLE += ["linux-armv7", "android-armv7"]
OTHER_CORES = ["cortex-m0plus", "cortex-m7", "cortex-m33", "cortex-m55"]
ANDROID = ["android-arm64", "android-armv7", "android-x86_64"]
APPLE = {  # with LLVM's name for the platform
    "ios-arm64": "ios",
    "ios-simulator-arm64": "iossimulator",
    "ios-simulator-x86_64": "iossimulator",
    "macos-arm64": "macos",
    "macos-x86_64": "macos",
}
NARROW = ["wasm32", "cortex-m4"]


def runnable(name):
    """Skips where the emulator is missing, which .ci/run prevents."""
    if obstacle := obstacle_to_running(TARGETS[name]):
        pytest.skip(obstacle)
    return name


class Varied(nn.Module):
    """Layers, a large frame, state, an index that can be wrong, a dynamic size and one from the data."""

    def __init__(self):
        super().__init__()
        self.table, self.mix = nn.Embedding(7, 12), nn.Conv1d(12, 12, 3, padding=1)
        self.register_buffer("total", torch.zeros(12))

    def forward(self, x, ids):
        rows = self.mix((x + self.table(ids)).mT[None]).mT[None].relu()
        y = nn.functional.scaled_dot_product_attention(rows, rows, rows)[0, 0].tanh()
        self.total += y.sum(0)
        return y + self.total, (ids > 2).nonzero()


def varied_inputs(count=9):
    return torch.randn(count, 12), torch.arange(count) * 3 % 7


def varied_model():
    torch.manual_seed(0)
    return Varied().eval().requires_grad_(False)


@cache
def varied_program():
    rows = Dim("rows", min=2, max=20)
    return rushlight.trace(varied_model(), varied_inputs(), ({0: rows}, {0: rows}))


def assert_follows_the_model(library):
    model = varied_model()
    for count in (2, 20, 9):
        inputs = varied_inputs(count)
        assert_close(library(*inputs), model(*inputs))
    with pytest.raises(rushlight.Error, match="index is out of range"):
        library(inputs[0], inputs[1] + 2**32)
    library.reset()
    assert_close(library(*inputs), varied_model()(*inputs))


def made_up(model):
    """The first output on the inputs that the examples make up."""
    return model(((torch.arange(9 * 12) % 7 + 1) / 8).view(9, 12), torch.ones(9, dtype=torch.long))[0].flatten()


def assert_starts_as_the_model(printed):
    numbers = [float(each) for each in re.findall(r"(?<= )-?\d[\d.]*(?:[eE][-+]?\d+)?", printed.splitlines()[0])]
    assert numbers
    assert_close(torch.tensor(numbers), made_up(varied_model())[: len(numbers)])
