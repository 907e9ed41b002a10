"""On a microcontroller, results lie over their inputs and layers run in strips. No bit may change for it."""

import json
import math
from random import Random

import pytest
import torch
from targets.support import runnable
from torch import nn

import rushlight
from rushlight.kernels.registry import BACKENDS
from rushlight.loader.folder import read_manifest
from rushlight.lower.microcontroller import strips
from rushlight.model_file import read_header
from rushlight.quantize import modes
from rushlight.runtime.build import build_runtime
from rushlight.runtime.selection.roots import roots_of, selection_of
from rushlight.toolchain.targets import TARGETS


@pytest.fixture(autouse=True)
def all_in_int8(monkeypatch):
    """So that this machine's library has the same layers."""
    monkeypatch.setattr(modes, "_MANY_ROWS", math.inf)
    monkeypatch.setitem(modes._RUINOUS, "int8", math.inf)


def on_a_chip(model, inputs, folder, core="cortex-m4"):
    """The manifest, once the library has given this machine's very bits."""
    program = rushlight.trace(model.eval(), inputs[:1])
    options = {"quantize": "int8", "calibration": [(each,) for each in inputs[:-1]]}
    firmware = rushlight.build(program, out=folder, target=runnable(core), **options)
    assert torch.equal(firmware(inputs[-1]), rushlight.build(program, **options)(inputs[-1]))
    return read_manifest(folder)


class Residual(nn.Sequential):
    def forward(self, x):
        return (super().forward(x) + x).relu()


def random_chain(rng, width):
    layers = []
    for _ in range(rng.randint(2, 4)):
        wide, outputs = rng.choice([5, 24, 70, 130]), rng.choice([3, 8, 17, 66])
        taps, dilation = (rng.choice([1, 2, 3, 5]), rng.choice([1, 3])), rng.choice([1, 1, 2])
        is_residual = rng.random() < 0.4
        stride, padding = (
            (1, "same") if is_residual else (rng.choice([1, 1, 2, (1, 2)]), rng.choice([2 * dilation, (4, 2)]))
        )
        middle = nn.Conv2d(
            wide, wide, taps, stride, padding, dilation, rng.choice([wide, wide, 1 if wide < 70 else wide])
        )
        block = [
            nn.Conv2d(width, wide, 1),
            nn.ReLU6(),
            middle,
            nn.ReLU(),
            nn.Conv2d(wide, width if is_residual else outputs, 1),
        ]
        layers.append((Residual if is_residual else nn.Sequential)(*block))
        width = width if is_residual else outputs
    return nn.Sequential(*layers)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.long(keep=2)
def test_random_chains(seed, tmp_path):
    rng = Random(seed)
    torch.manual_seed(seed)
    shape = rng.choice([1, 1, 1, 2]), rng.choice([1, 3, 9]), rng.randint(12, 30), rng.randint(3, 14)
    head = nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.LazyLinear(9)
    model = nn.Sequential(random_chain(rng, shape[1]), *head)
    inputs = tuple(torch.randn(5, *shape))
    model(inputs[0])
    assert on_a_chip(model, inputs, tmp_path)["memory_bytes"] > 0


def around(*layers, width=8):
    return nn.Sequential(nn.Conv2d(1, width, 1), *layers, nn.AdaptiveAvgPool2d(1), nn.Conv2d(width, 4, 1))


def test_a_depthwise_layer_runs_in_place(cli, tmp_path):
    model = around(nn.ReLU(), nn.Conv2d(32, 32, 3, padding=1, groups=32), nn.ReLU(), width=32)
    assert on_a_chip(model, tuple(torch.randn(5, 1, 1, 24, 24)), tmp_path)["memory_bytes"] < 1.1 * 24 * 24 * 32
    sizes = json.loads(cli("size", tmp_path, "--json").out)
    assert sizes["workspace"]["bytes"] == read_manifest(tmp_path)["memory_bytes"]


def test_a_model_file_has_no_overlaps_since_another_runtime_may_have_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(strips, "_STRIP_COUNTS", ())
    model = around(nn.ReLU(), nn.Conv2d(32, 32, 3, padding=1, groups=32), nn.ReLU(), width=32).eval()
    program = rushlight.trace(model, (x := torch.randn(1, 1, 24, 24),))
    build_runtime(selection_of(roots_of(program)), tmp_path, TARGETS[runnable("cortex-m4")], BACKENDS)
    rushlight.pack(program, runtime=tmp_path, out=tmp_path / "file", quantize="int8", calibration=[x])
    assert read_header(tmp_path / "file").workspace_bytes >= 2 * 24 * 24 * 32


def test_a_wide_tensor_between_two_layers_is_never_whole(tmp_path):
    block = nn.Conv2d(8, 64, 1), nn.ReLU(), nn.Conv2d(64, 64, 3, padding=1, groups=64), nn.ReLU(), nn.Conv2d(64, 8, 1)
    manifest = on_a_chip(around(nn.ReLU(), Residual(*block)), tuple(torch.randn(5, 1, 1, 48, 32)), tmp_path)
    assert manifest["memory_bytes"] < 0.5 * 48 * 32 * 64


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m55"])
def test_results_lie_over_a_residual_whose_rows_fit_no_cache_line(core, tmp_path):
    block = Residual(nn.Conv2d(40, 4, 1), nn.ReLU(), nn.Conv2d(4, 40, 1))
    model = nn.Sequential(nn.Conv2d(1, 40, 1), nn.ReLU(), block, nn.Conv2d(40, 4, 1))
    manifest = on_a_chip(model, tuple(torch.randn(5, 1, 1, 12, 12)), tmp_path, core)
    assert manifest["memory_bytes"] < 1.5 * 12 * 12 * 40


class FromBytes(nn.Module):
    def __init__(self, prepare):
        super().__init__()
        self.prepare, self.layers = prepare, nn.Sequential(nn.Conv2d(3, 4, 3, 4, 1), nn.ReLU(), nn.Conv2d(4, 4, 1))

    def forward(self, x):
        return self.layers(self.prepare(x))


MEAN, DEVIATION = torch.tensor([0.5, 0.4, 0.3]).view(3, 1, 1), torch.tensor([0.2, 0.3, 0.25]).view(3, 1, 1)


@pytest.mark.parametrize(
    ("dtype", "shape", "prepare"),
    [
        (torch.uint8, (1, 3, 40, 48), lambda x: x / 255),
        (torch.int8, (1, 3, 40, 48), lambda x: x.float()),
        (torch.uint8, (1, 40, 48, 3), lambda x: (x.permute(0, 3, 1, 2).float() / 255 - MEAN) / DEVIATION),
        (torch.uint8, (40, 48, 3), lambda x: ((x / 255).permute(2, 0, 1)[None] - MEAN) / DEVIATION),
        (torch.uint8, (3 * 40 * 48,), lambda x: (x * 0.01).view(1, 3, 40, 48)),
        (torch.uint8, (1, 3, 44, 50), lambda x: (x / 255)[..., 3:43, 1:49]),
        (torch.uint8, (1, 48, 3, 40), lambda x: (x / 255 - MEAN[:, 0]).view(1, 3, 40, 48)),
        (torch.uint8, (1, 3, 36, 44), lambda x: nn.functional.pad(x / 255, (2, 2, 2, 2), "reflect")),
        (torch.uint8, (1, 3, 36, 44), lambda x: nn.functional.pad(x / 255, (2, 2, 2, 2), value=0.5)),
        (torch.uint8, (1, 1, 40, 48), lambda x: torch.cat([x / 255] * 3, 1)),
        (torch.float32, (1, 3, 40, 48), lambda x: x),
    ],
)
@pytest.mark.long(keep=4)
def test_an_input_is_never_held_as_floats(dtype, shape, prepare, tmp_path):
    inputs = tuple(torch.randint(0, 256, (5, *shape)).to(dtype))
    assert on_a_chip(FromBytes(prepare), inputs, tmp_path)["memory_bytes"] < 2.2 * 3 * 40 * 48


def test_a_nan_is_refused_where_a_loop_encodes():
    x = torch.randn(1, 3, 8, 8)
    library = rushlight.build(FromBytes(torch.abs), x, target=runnable("cortex-m4"), quantize="int8", calibration=[x])
    with pytest.raises(rushlight.Error, match="NaN"):
        library(x.index_fill(3, torch.tensor(5), math.nan))
