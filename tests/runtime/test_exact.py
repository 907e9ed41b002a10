"""`runtime --exact`: it holds what its models' steps use, and refuses whatever else by name."""

import json
import runpy
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close, require
from product.support import output_of
from runtime.tour import quantized_tour, tour, with_bound_function
from torch import nn
from torch.export import Dim

import rushlight
from rushlight import c_source
from rushlight.cli.main import app
from rushlight.kernels.registry import BACKENDS
from rushlight.loader.folder import read_manifest
from rushlight.quantize.options import quantization_of
from rushlight.runtime.emit.numbering import number_of
from rushlight.runtime.emit.parts import PARTS
from rushlight.runtime.exact import build_exact_runtime
from rushlight.toolchain.targets import find_target

DIGITS = Path(__file__).parents[2] / "examples/digits.py"
MOST_BYTES = 40_000


def exact_for(folder, *programs, **options):
    models = {f"model {number}": each for number, each in enumerate(programs)}
    return build_exact_runtime(models, folder, find_target("native"), BACKENDS, **options)


def unused_kernels(runtime, *files):
    contents = b"".join(each.read_bytes() for each in files)
    held = read_manifest(runtime)["runtime"]["kernels"]
    return [name for name in held if number_of(name).to_bytes(8, "little") not in contents]


def retrained(model):
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(*((0.5, 2) if name.endswith("var") else (-0.2, 0.2)))
    return model


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    with pytest.raises(SystemExit, match="0"):
        app(["runtime", f"{DIGITS}:digits", "--exact", "-o", str(folder)])
    return folder


def test_it_is_small_and_serves_the_model_retrained_and_resized(digits, tmp_path):
    assert (digits / "librushlight.so").stat().st_size <= MOST_BYTES
    model, (x,) = runpy.run_path(DIGITS)["digits"]()
    library = rushlight.pack(retrained(model), x, runtime=digits, out=tmp_path / "model")
    assert_close(library(x := torch.randn_like(x)), model(x))
    assert unused_kernels(digits, tmp_path / "model") == []

    shapes = [{0: Dim("batch", max=3)}]
    library = rushlight.pack(model, torch.randn(2, 1, 9, 41), runtime=digits, out=tmp_path / "m", dynamic_shapes=shapes)
    for x in (torch.randn(batch, 1, 9, 41) for batch in (1, 3)):
        assert_close(library(x), model(x))


def test_tiles_that_it_lacks_only_cost_time(digits, tmp_path):
    assert "RL_ONE_ROW_TILE" not in read_manifest(digits)["runtime"]["tile_shapes"]
    layer, x = nn.Linear(20, 150), torch.randn(1, 20)
    assert_close(rushlight.pack(layer, x, runtime=digits, out=tmp_path / "model")(x), layer(x))


def test_size_and_why_read_it(digits, cli):
    code = json.loads(cli("size", digits, "--json").out)["code"]
    assert sum(code["operators"].values()) == (digits / "librushlight.so").stat().st_size
    assert {name for name in code["operators"] if "::" in name} == {"aten::conv2d", "aten::linear", "aten::mean"}
    assert "rl_f32_depthwise_3x3" in cli("why", "aten::conv2d", digits).out


LAYER = nn.Linear(8, 32)
# Each needs the part that it is named for.
NEEDING = {
    "loops": lambda x: x.flip(0),
    "fused_activations": lambda x: LAYER(x).tanh(),
    "other_dtypes": lambda x: x > 0,
    "indexing": lambda x: x.gather(1, x.argmax(1, True)),
    "positions": lambda x: x.tril(),
    "float_sums": lambda x: x.sum(1),
    "reductions": lambda x: x.cumsum(1),
}


def test_python_and_c_have_the_same_parts():
    assert [*c_source.enumeration("runtime/c/parts.h", "rl_part")] == [*PARTS] == [*NEEDING]


@pytest.mark.parametrize("part", PARTS)
def test_a_part_of_the_interpreter_is_held_only_if_it_is_used(part, monkeypatch, tmp_path):
    """Without that part alone, `pack` and the runtime itself both refuse the model."""
    model, x, file = NEEDING[part], torch.randn(5, 8), tmp_path / "model"
    exact_for(tmp_path / "with", program := rushlight.trace(model, x))
    assert_close(rushlight.pack(program, runtime=tmp_path / "with", out=file)(x), model(x))

    parts_for = rushlight.runtime.holdings.parts_for
    monkeypatch.setattr("rushlight.runtime.holdings.parts_for", lambda step: parts_for(step) - {part})
    exact_for(tmp_path / "without", program)
    with pytest.raises(rushlight.Error, match=f"it needs {PARTS[part]}\n +in the top module .*test_exact.py"):
        rushlight.pack(program, runtime=tmp_path / "without", out=file)
    with pytest.raises(rushlight.Error, match="has no kernel for"):
        rushlight.load(tmp_path / "without", model=file)


@pytest.mark.parametrize(
    ("held", "other", "kernel", "operator", "lack"),
    [
        (nn.MaxPool2d(2), nn.AvgPool2d(2), "rl_f32_planar_pool", "avg_pool2d", "averages"),
        (nn.Softmax(-1), nn.LogSoftmax(-1), "rl_f32_softmax", "log_softmax", "logarithms"),
    ],
    ids=["pool", "softmax"],
)
def test_a_kernel_refuses_what_it_was_built_without(held, other, kernel, operator, lack, full_runtime, tmp_path):
    x, runtime = torch.randn(1, 2, 32, 32), tmp_path / "runtime"
    assert exact_for(runtime, rushlight.trace(held, x))["runtime"]["kernels"] == [kernel]
    with pytest.raises(rushlight.Error, match=rf"(?s){operator}[.a-z]*: it needs {kernel} for {lack}.*It is exact"):
        rushlight.pack(other, x, runtime=runtime, out=tmp_path / "model")
    rushlight.pack(other, x, runtime=full_runtime, out=tmp_path / "model")
    with pytest.raises(rushlight.Error, match=f"no kernel for aten::{operator}"):
        rushlight.load(runtime, model=tmp_path / "model")
    assert output_of(require("gcc"), "-Wall", "-Wextra", "-Werror", "-fsyntax-only", runtime / "rushlight.c") == ""


def test_several_models_share_one(tmp_path):
    def attend(q, k):
        return (q @ k.mT).softmax(-1) @ k

    cases = {
        "attention": (attend, (torch.randn(1, 2, 1, 8), torch.randn(1, 2, 9, 8))),
        "silu": (nn.Sequential(nn.Linear(4, 20), nn.SiLU()), (torch.randn(3, 4),)),
    }
    programs = {name: rushlight.trace(*case) for name, case in cases.items()}
    exact_for(runtime := tmp_path / "runtime", *programs.values())
    for name, (model, inputs) in cases.items():
        assert_close(rushlight.pack(programs[name], runtime=runtime, out=tmp_path / name)(*inputs), model(*inputs))
    assert unused_kernels(runtime, *(tmp_path / name for name in cases)) == []


def test_it_is_quantized_as_its_models_will_be(cli, digits, tmp_path):
    (tmp_path / "m.py").write_text("import torch\ndef make():\n    return torch.nn.Linear(64, 40), torch.randn(3, 64)")
    model, runtime = f"{tmp_path}/m.py:make", tmp_path / "runtime"
    pack = ["pack", model, "--quantize", "int8", "-o", tmp_path / "model", "--runtime"]
    cli(*pack, digits).assert_failed("of the backend QuantizedCPU")
    assert "backends   QuantizedCPU" in cli("runtime", model, "--exact", "--quantize", "int8", "-o", runtime).out
    assert "1 in int8" in cli(*pack, runtime).out
    assert unused_kernels(runtime, tmp_path / "model") == []


def test_the_check_of_a_quantized_model_may_need_more_than_its_steps(tmp_path):
    def model(x):
        weight = torch.fake_quantize_per_tensor_affine(LAYER.weight, 0.01, 0, -128, 127)
        return F.linear(torch.fake_quantize_per_tensor_affine(x, 0.02, 128, 0, 255), weight)

    program = rushlight.trace(model, x := torch.randn(3, 8))
    assert "other_dtypes" not in exact_for(tmp_path / "runtime", program)["runtime"]["interpreter"]
    assert_close(rushlight.pack(program, runtime=tmp_path / "runtime", out=tmp_path / "model")(x), model(x))


def test_a_bound_function_needs_dynamic_dispatch(tmp_path):
    with pytest.raises(rushlight.Error, match="--dispatch dynamic"):
        exact_for(tmp_path, with_bound_function())


@pytest.mark.apps
def test_mobilenet_v2_takes_at_most_40_kb(tmp_path):
    from benchmarks.zoo import load

    model, (x,) = load("mobilenet_v2")
    program = rushlight.trace(model, x)
    assert exact_for(tmp_path / "runtime", program)["code_bytes"] <= MOST_BYTES
    library = rushlight.pack(program, runtime=tmp_path / "runtime", out=tmp_path / "model")
    assert_close(library(x := torch.randn_like(x)), model(x))


@pytest.mark.apps
def test_each_model_of_the_tour_packs_for_its_own(tmp_path):
    floats = {name: (model, inputs, {"dynamic_shapes": shapes}) for name, (model, inputs, shapes) in tour().items()}
    for name, (model, inputs, options) in (floats | quantized_tour()).items():
        program = rushlight.trace(model, inputs, options.pop("dynamic_shapes", None))
        quantization = quantization_of(options.get("quantize"), options.get("calibration"), None)
        exact_for(tmp_path / "runtime", program, quantization=quantization)
        rushlight.pack(program, runtime=tmp_path / "runtime", out=tmp_path / name, **options)
        assert unused_kernels(tmp_path / "runtime", tmp_path / name) == [], name
