"""What a build and a call cost stays in proportion to the model."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from checks import assert_close, check
from product.support import refusal
from torch import nn

import rushlight

PEAK = """
import sys, torch, rushlight
from torch import nn
def peak():
    return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]) * 1024
class Model(nn.Sequential):
    def again(self, x):
        return self(x) * 2
def build(width, mode):
    model = Model(*(each for _ in range(8) for each in (nn.Linear(width, width), nn.BatchNorm1d(width)))).eval()
    rushlight.build(model, torch.randn(2, width), entries={"again": torch.randn(3, width)}, quantize=mode)
    return 8 * width * width * 4
torch.set_num_threads(1)
build(8, "int8")
baseline = peak()
for mode in (None, "int8"):
    weights = build(2048, mode)
print((peak() - baseline) / weights)
"""


@pytest.mark.long
def test_a_build_holds_the_weights_two_and_a_half_times_at_most():
    assert 1 < float(subprocess.check_output([sys.executable, "-c", PEAK], text=True)) < 2.5


def decayed(layer, norm=None, channels=np.s_[::4]):
    layer.weight.data[channels] *= 1e-20 if norm else 1e-38
    if norm:
        norm.weight.data[channels] = 1e-19
    return nn.Sequential(layer, norm or nn.Identity()).eval()


@pytest.mark.parametrize(
    "make",
    [
        lambda: decayed(nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32)),
        lambda: decayed(nn.Conv2d(32, 32, 1), nn.BatchNorm2d(32), np.s_[:]),
        lambda: decayed(nn.Conv2d(32, 32, 3, groups=32), nn.BatchNorm2d(32)),
        lambda: decayed(nn.ConvTranspose2d(32, 8, 2, 2)),
        lambda: decayed(nn.Linear(16, 24)),
        lambda: decayed(nn.LayerNorm(16)),
        lambda: decayed(nn.GroupNorm(4, 32)),
    ],
    ids=["winograd", "all channels", "depthwise", "transposed", "linear", "norm", "group norm"],
)
def test_no_weight_is_subnormal(make, tmp_path):
    check(make(), torch.randn(1, 32, 16, 16), out=tmp_path)
    weights = np.abs(np.fromfile(tmp_path / "model.weights", np.float32)[16:])
    assert not ((weights > 0) & (weights < np.finfo(np.float32).tiny)).any()


def test_weights_that_are_tiny_on_purpose_are_kept():
    normal, subnormal = torch.randn(4, 4) * torch.tensor([1, 1e-34, 1, 1]), torch.randn(4, 4) * 1e-39
    check(lambda x: (((x @ normal).relu() * 1e34)[:, 1], (x * 1e37) @ subnormal), torch.randn(3, 4))
    bell = torch.exp(-(torch.arange(15.0) ** 2) / 2)
    check(lambda x: (x * bell).log(), torch.rand(2, 15) + 0.5)


def test_many_inputs_and_outputs():
    inputs = [*torch.randn(513, 2), torch.empty(0)]
    library = rushlight.build(lambda *tensors: [-x for x in tensors], inputs)
    assert_close(library(*inputs[-2::-1], inputs[-1]), [-x for x in (*inputs[-2::-1], inputs[-1])])


def test_too_many_are_refused(tmp_path):
    assert "the limit is 2,000" in refusal(lambda *tensors: sum(tensors), [*torch.randn(5000, 2)])
    assert "the limit is 1,000" in refusal(lambda x: x.unbind(), torch.randn(1000, 2), target="wasm32", out=tmp_path)
