"""`rushlight runtime` and `pack`: what packs runs, and the rest is refused by name."""

import copy
import re
import runpy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from checks import assert_close
from product.support import Apply, place
from runtime import exact_bounds
from runtime.tour import Cache, tour, with_bound_function
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.cli.main import app
from rushlight.ops.registry import POINTWISE
from rushlight.runtime.build import build_runtime
from rushlight.runtime.selection import needs_of
from rushlight.toolchain.targets import find_target

SMALL = """
from torch import nn, ones

def make():
    return nn.Sequential(nn.Conv2d(2, 3, 1), nn.ReLU(), nn.Flatten(), nn.Linear(12, 2)), ones(1, 2, 2, 2)
"""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A static runtime from one small model."""
    folder = tmp_path_factory.mktemp("small")
    (folder / "small.py").write_text(SMALL)
    command = ["runtime", f"{folder / 'small.py'}:make", "-o", folder / "runtime"]
    with pytest.raises(SystemExit, match="0"):
        app([*map(str, command)])
    return folder / "runtime"


def refusal(model, inputs, runtime, folder):
    with pytest.raises(rushlight.Error) as caught:
        rushlight.pack(model, inputs, runtime=runtime, out=folder / "model")
    assert not (folder / "model").exists()
    return str(caught.value)


def symbols(folder):
    return subprocess.check_output(["nm", folder / "librushlight.a"], text=True)


def test_the_commands_from_model_to_outputs(cli, small, tmp_path):
    torch.manual_seed(3)
    status, out, _ = cli("pack", f"{small.parent / 'small.py'}:make", "--runtime", small, "-o", tmp_path / "a" / "é m")
    assert status == 0
    assert re.search(r"error +\d\.\de[-+]\d\d", out)
    np.save(tmp_path / "x.npy", x := torch.randn(1, 2, 2, 2).numpy())
    assert (
        cli("run", small, tmp_path / "x.npy", "-o", tmp_path / "y.npz", "--model", tmp_path / "a" / "é m").status == 0
    )
    torch.manual_seed(3)
    model, _ = runpy.run_path(small.parent / "small.py")["make"]()
    assert_close(np.load(tmp_path / "y.npz")["arr_0"], model(torch.from_numpy(x)))
    cli("run", small, tmp_path / "x.npy", "-o", tmp_path / "y.npz").assert_failed("is a shared runtime")
    assert "Latency" in cli("bench", small, "--model", tmp_path / "a" / "é m").out


def test_run_overwrites_nothing_that_it_reads(cli, small, tmp_path):
    model, x = tmp_path / "model", tmp_path / "x.npy"
    rushlight.pack(nn.ReLU(), torch.ones(2), runtime=small, out=model)
    np.save(x, np.ones(2))
    for path in (model, x, small / "librushlight.so", small / "manifest.json"):
        cli("run", small, x, "-o", path, "--model", model).assert_failed("would be overwritten")


def test_a_model_of_pytorchs_layers_alone_gets_the_line_that_made_it(small, tmp_path):
    (tmp_path / "plain.py").write_text(SMALL.replace("ReLU", "Tanh"))
    command = [sys.executable, "-m", "rushlight", "pack", "plain.py:make", "--runtime", small, "-o", "model"]
    message = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert re.search(r"in module '1' \(.*plain\.py:\d+\)", message), message


@pytest.mark.filterwarnings("ignore:`torch.jit.trace")
def test_the_list_of_a_traced_file_serves_the_module_that_it_came_from(cli, tmp_path):
    layers = nn.Conv2d(2, 3, 1), nn.Conv2d(3, 3, 3, padding="same"), nn.ConvTranspose2d(3, 1, 2)
    model, x = nn.Sequential(*layers), torch.randn(1, 2, 4, 4)
    torch.jit.trace(model, x).save(tmp_path / "traced.pt")
    assert cli("ops", tmp_path / "traced.pt", "-o", tmp_path / "ops.yaml").status == 0
    assert cli("runtime", "--ops", tmp_path / "ops.yaml", "-o", tmp_path / "runtime").status == 0
    assert_close(rushlight.pack(model, x, runtime=tmp_path / "runtime", out=tmp_path / "model")(x), model(x))


def test_other_depths_shapes_and_kinds_of_layer_need_nothing_more(small, tmp_path):
    layers = [nn.Conv2d(3, 32, 5, 2), nn.Conv2d(32, 32, 3, padding=1), nn.Conv2d(32, 32, 3, groups=32)]
    layers += [nn.Conv2d(32, 32, 2, groups=32), nn.Conv2d(32, 6, 3, padding="same", dilation=2, groups=2)]
    model = nn.Sequential(*(part for each in layers for part in (each, nn.ReLU())), nn.Flatten(), nn.Linear(294, 5))
    shapes = [{0: Dim("batch", max=4)}]
    library = rushlight.pack(model, torch.randn(2, 3, 23, 23), runtime=small, out=tmp_path / "m", dynamic_shapes=shapes)
    for x in (torch.randn(batch, 3, 23, 23) for batch in (1, 4)):
        assert_close(library(x), model(x))


def test_the_general_kernel_stands_in_for_a_faster_one_that_is_absent(monkeypatch, tmp_path):
    faster = {"rl_f32_winograd", "rl_f32_depthwise_3x3", "rl_f32_row_attention"}
    selection = dict.fromkeys(["aten::conv2d", "aten::scaled_dot_product_attention"], (torch.float32,))
    needs = needs_of(selection)
    assert faster < {each.name for each in needs.kernels}
    older = replace(needs, kernels={each for each in needs.kernels if each.name not in faster})
    monkeypatch.setattr("rushlight.runtime.build.needs_of", lambda *_: older)
    build_runtime(selection, tmp_path, find_target("native"))

    convolutions = nn.Sequential(nn.Conv2d(32, 32, 3), nn.Conv2d(32, 32, 3, groups=32)), [(1, 32, 16, 16)]
    attention = F.scaled_dot_product_attention, [(1, 2, 1, 8), (1, 2, 9, 8), (1, 2, 9, 8)]
    for model, shapes in (convolutions, attention):
        examples, others = (tuple(map(torch.randn, shapes)) for _ in range(2))
        assert_close(rushlight.pack(model, examples, runtime=tmp_path, out=tmp_path / "m")(*others), model(*others))


@pytest.mark.parametrize(
    ("model", "shape"),
    [(nn.Conv1d(1, 8, 10, 5), (1, 1, 400)), (nn.Conv2d(1, 4, 3), (1, 1, 6, 6)), (lambda x: x.topk(5), (1, 1000))],
)
def test_a_step_may_reach_the_very_end_of_its_buffer(model, shape, full_runtime, tmp_path):
    library = rushlight.pack(model, torch.randn(shape), runtime=full_runtime, out=tmp_path / "model")
    assert_close(library(x := torch.randn(shape)), model(x))


def test_no_check_overstates_its_kernels_reach(exact_runtime, monkeypatch, tmp_path):
    exact_bounds.patch_packing(monkeypatch)
    for name, (model, inputs, shapes) in tour().items():
        library = rushlight.pack(model, inputs, runtime=exact_runtime, out=tmp_path / name, dynamic_shapes=shapes)
        assert_close(library(*inputs), model(*inputs))


def test_a_runtime_holds_only_what_its_operators_reach(small, full_runtime):
    for name in ("rl_sort", "rl_f32_attention", "rl_f32_softmax", "rl_lanes_tanh_float32", "rl_lanes_exp_float64"):
        assert f" {name}\n" in symbols(full_runtime)
        assert f" {name}\n" not in symbols(small)
    for folder in (small, full_runtime):
        assert subprocess.check_output(["nm", "-D", "--undefined-only", folder / "librushlight.so"]) == b""


def test_each_missing_operator_is_listed_with_its_module_and_line(small, tmp_path):
    culprits = {
        "tanh": lambda x: x.tanh(),
        "softmax": lambda x: F.softmax(x, 1),
    }
    message = refusal(nn.Sequential(nn.Linear(2, 2), *map(Apply, culprits.values())), torch.ones(1, 2), small, tmp_path)
    for number, (name, function) in enumerate(culprits.items(), 1):
        where = f"in module '{number}' ({place(function, 'lambda')})"
        assert re.search(f"aten::{name}.*\n +{re.escape(where)}", message), message
    assert "linear" not in message


def test_within_a_fused_step_the_operator_that_lacks_something_is_named(small, tmp_path):
    model = nn.Sequential(Apply(torch.sin), Apply(torch.abs), Apply(torch.erf), Apply(lambda x: x.sum(0)))
    message = refusal(model, torch.ones(3, 2), small, tmp_path)
    assert re.findall(r"aten::(\w+).*\n +in module '(\d)'", message) == [("erf", "2"), ("sin", "0")]


class Unlisted(nn.Module):
    """Of its operators, a runtime for conv2d, linear, relu and flatten lists none."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv1d(2, 4, 3), nn.ReLU6(), nn.Dropout(), nn.Hardswish(), nn.Conv1d(4, 2, 1))

    def forward(self, x):
        return torch.cat([self.layers(x), x], 2).mean(1)


def test_operators_that_are_not_listed_pack_if_their_steps_can_run(small, released, tmp_path):
    model, x = Unlisted().eval(), torch.randn(2, 2, 9) * 9
    for runtime in (small, released / "runtime"):
        if library := rushlight.pack(model, x, runtime=runtime, out=tmp_path / "model"):
            assert_close(library(other := torch.randn(2, 2, 9) * 9), model(other))
        message = refusal(nn.Sequential(nn.Linear(2, 2), nn.Tanh()), torch.ones(2), runtime, tmp_path / "other")
        assert re.search(r"aten::tanh: it needs rl_lanes_tanh_float32\n +in module '1'", message), message


def test_an_operator_that_no_list_can_hold_packs_if_it_folds_away(full_runtime, tmp_path):
    def model(x):
        return x * torch.linalg.eigvals(torch.eye(2) * 3).real

    assert rushlight.pack(model, torch.ones(2), runtime=full_runtime, out=tmp_path / "m")([1.0, 2.0]).tolist() == [3, 6]
    message = refusal(torch.linalg.eigvals, torch.eye(2), full_runtime, tmp_path)
    assert "eig" in message
    assert "Build a runtime" not in message


def test_operators_are_selected_by_dtype(tmp_path):
    build_runtime({"aten::tanh": [torch.float32]}, tmp_path / "runtime", find_target("native"))
    message = refusal(torch.tanh, torch.ones(2).double(), tmp_path / "runtime", tmp_path)
    assert "aten::tanh: it needs rl_lanes_tanh_float64" in message


def test_a_wrong_step_of_a_packed_model_is_named(full_runtime, monkeypatch, tmp_path):
    monkeypatch.setitem(POINTWISE, torch.ops.aten.sin.default, POINTWISE[torch.ops.aten.cos.default])
    model = nn.Sequential(nn.Softmax(0), Apply(torch.sin), nn.Softmax(1))
    assert "first diverges in module '1'" in refusal(model, torch.randn(2, 2), full_runtime, tmp_path)


def test_a_backend_that_was_left_out_is_named(cli, small, tmp_path):
    runtime = tmp_path / "runtime"
    assert cli("runtime", "--ops", "aten::linear", "--backends", "QuantizedCPU,SparseCPU", "-o", runtime).status == 0
    assert "aten::linear: it needs the backend CPU" in refusal(nn.Linear(2, 2), torch.ones(2), runtime, tmp_path)
    rushlight.pack(nn.Linear(2, 2), torch.ones(2), runtime=small, out=tmp_path / "model")
    with pytest.raises(rushlight.Error, match="no kernel for aten::linear on the backend CPU"):
        rushlight.load(runtime, model=tmp_path / "model")


def test_backends_must_run_one_of_the_models(cli, tmp_path):
    (tmp_path / "m.py").write_text(SMALL + "\ndef layer():\n    return nn.Linear(40, 40), ones(1, 40)\n")
    runtime, make, layer = tmp_path / "runtime", f"{tmp_path}/m.py:make", f"{tmp_path}/m.py:layer"
    for more in (["SparseCPU"], ["QuantizedCPU"], ["SparseCPU", "--exact"]):
        cli("runtime", make, "-o", runtime, "--backends", *more).assert_failed("it needs the backend CPU")
    assert not runtime.exists()
    assert cli("runtime", layer, "-o", runtime, "--backends", "QuantizedCPU").status == 0
    assert cli("pack", layer, "--runtime", runtime, "-o", tmp_path / "model", "--quantize", "int8").status == 0


def test_a_file_for_a_larger_runtime_is_refused_as_it_loads(small, full_runtime, tmp_path):
    rushlight.pack(torch.sin, torch.ones(2), runtime=full_runtime, out=tmp_path / "model")
    with pytest.raises(rushlight.Error, match="no kernel for aten::sin"):
        rushlight.load(small, model=tmp_path / "model")


def test_static_dispatch_cannot_call_a_bound_function(small, tmp_path):
    assert "--dispatch dynamic" in refusal(with_bound_function(), None, small, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give models, or --ops"),
        (["--ops", "aten::conv2"], "aten::conv2d"),
        (["--ops", "all,aten::add"], "aten::all"),
        (["--ops", "aten::add", "--backends", "CUDA"], "QuantizedCPU"),
        (["--ops", "aten::relu", "--backends", "SparseCPU"], "could run nothing"),
        (["--ops", "aten::add,aten::max_pool2d", "--backends", "QuantizedCPU"], "could run nothing"),
        (["--exact"], "give models, and no --ops"),
        (["model.pt2", "--ops", "aten::add", "--exact"], "give models, and no --ops"),
        (["model.pt2", "--quantize", "int8"], "--quantize needs --exact"),
    ],
)
def test_bad_options_are_refused(cli, tmp_path, arguments, message):
    cli("runtime", *arguments, "-o", tmp_path / "runtime").assert_failed(message)
    assert not (tmp_path / "runtime").exists()


@pytest.mark.parametrize("width", [1, 3, 8, 17, 64, 259, 1030])
def test_loops_on_blocks_of_whole_and_partial_vectors(width, full_runtime, tmp_path):
    def loops(x, row):
        scans = x.cummax(0).values, x.cummin(1).values, x.cumsum(0), x.cumsum(1)
        return *scans, x.amax(0), x.amin(1), (x * row).sum(1), torch.maximum(x, row) - x[:, :1]

    inputs = torch.randn(37, width), torch.randn(width)
    assert_close(rushlight.pack(loops, inputs, runtime=full_runtime, out=tmp_path / "m")(*inputs), loops(*inputs))


def test_entries_and_state(full_runtime, tmp_path):
    model, entries = Cache(), {"many": torch.ones(3, 3), "one": torch.ones(1, 3)}
    options = {"entries": entries, "dynamic_shapes": {"many": [{0: Dim("rows", max=5)}]}}
    library = rushlight.pack(model, runtime=full_runtime, out=tmp_path / "model", **options)
    for _ in range(2):
        eager = copy.deepcopy(model)
        for entry, rows in (("many", 5), ("one", 1), ("many", 2)):
            assert_close(library.entries[entry](x := torch.randn(rows, 3)), eager(x))
        library.reset()


def test_faults_in_the_data_are_errors(full_runtime, tmp_path):
    def model(x, i, n):
        return x[i], i // n

    x, i, n = torch.ones(3), torch.tensor([1]), torch.tensor([1])
    library = rushlight.pack(model, (x, i, n), runtime=full_runtime, out=tmp_path / "model")
    for inputs, message in (((x, i + 2, n), "out of range"), ((x, i, n - 1), "divided by zero")):
        with pytest.raises(rushlight.Error, match=message):
            library(*inputs)


def test_pack_overwrites_only_model_files(small, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(rushlight.Error, match="will not be overwritten"):
        rushlight.pack(nn.ReLU(), torch.ones(2), runtime=small, out=tmp_path / "notes")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-8], "cut short"),
        (lambda data: data[:20], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: b"PK" + data[2:], "not a model file"),
        (lambda data: data[:8] + b"\2" + data[9:], "version 2"),
        (lambda data: data[:48] + b"\xff" * 8 + data[56:], "damaged"),
        (lambda data: data.replace(b'"float32"', b'"object" '), "damaged"),
        (lambda data: data.replace(b'"dimensions"', b'"dimension_"'), "damaged"),
    ],
)
def test_a_damaged_file_is_refused(small, tmp_path, damage, message):
    rushlight.pack(nn.ReLU(), torch.ones(2), runtime=small, out=tmp_path / "model")
    (tmp_path / "model").write_bytes(damage((tmp_path / "model").read_bytes()))
    with pytest.raises(rushlight.Error, match=message):
        rushlight.load(small, model=tmp_path / "model")
