"""Calibration data, modules that stay in float, the report, and the check."""

import math
import re

import numpy as np
import pytest
import torch
from checks import assert_close
from product.support import refusal
from quantized.models import Image, Text, built, images, kernels_of, relative_error, text
from torch import nn

import rushlight
from rushlight import c_source
from rushlight.errors import Note
from rushlight.quantize.ranges import Histogram

X = torch.linspace(-1, 1, 8).reshape(2, 4)
MODEL = """
import torch
class Two(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(4, 8), torch.nn.Linear(8, 3)
    def forward(self, x, shift):
        return self.second(self.first(x + shift).relu())
def two():
    torch.manual_seed(0)
    return Two().eval(), (torch.randn(2, 4), torch.randn(2, 1))
"""


@pytest.fixture
def two(tmp_path):
    (tmp_path / "two.py").write_text(MODEL)
    (tmp_path / "data").mkdir()
    return f"{tmp_path / 'two.py'}:two"


def test_the_command_reports_the_cost_and_the_worst_modules(cli, two, tmp_path):
    x, shift = np.random.default_rng(0).normal(size=(2, 16, 4))
    np.savez(tmp_path / "data" / "named.npz", shift=shift[:, :1], x=x)
    np.savez(tmp_path / "data" / "in order.npz", x[:2], shift[:2, :1])
    (tmp_path / "data" / "._named.npz").write_bytes(b"\0\5\26\7")
    (tmp_path / "data" / "notes.txt").write_text("not data")
    done = cli("build", two, "-o", tmp_path / "out", "--quantize", "INT8", "--calibration", tmp_path / "data")
    assert done.status == 0
    assert "2 in int8 with static scales" in done.out
    assert re.search(r"cost +\d+\.\d\d% error and a cosine of 0\.9\d+ against float32, on 2 held-out samples", done.out)
    assert set(re.findall(r"% in (\w+) \(linear\)", done.out)) == {"first", "second"}


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "has no .npy or .npz file"),
        (lambda path: np.save(path / "a.npy", X), "save each batch with numpy.savez"),
        (lambda path: np.savez(path / "a.npz", x=X, other=X), "a.npz cannot be used"),
        (lambda path: np.savez(path / "a.npz", x=X * math.nan, shift=X[:, :1]), "input 'x' holds NaN"),
        (lambda path: (path / "a.npz").write_bytes(b"PK\3\4"), "a.npz is not a whole file"),
        (lambda path: (path / "a.npy").touch(), "a.npy is not a whole file"),
        (lambda path: np.save(path / "a.npy", np.array([{}])), "a.npy is not a whole file"),
        (lambda path: path.rmdir(), "does not exist"),
    ],
)
def test_a_bad_folder_is_refused_by_name(write, message, cli, two, tmp_path):
    write(tmp_path / "data")
    cli("build", two, "-o", tmp_path / "out", "--quantize", "int8", "--calibration", tmp_path / "data").assert_failed(
        message
    )


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        ([], "is empty"),
        (iter(()), "is empty"),
        ([X[:0]], "batch 0 cannot be used: input 'input' is empty"),
        ([X * 0, X * 0], "is constant"),
        ([torch.ones(2, 4)], "is constant"),
        ([X, X / 0], "batch 1 cannot be used: it brings NaN or infinity to module '0'"),
        ([X * 3e38], "NaN or infinity to module '1'"),
        ([X.T], "must have shape (2, 4)"),
        ([(X, torch.tensor([0, 1]))], "without labels"),
        ({"input": X}, "write [batch]"),
        (5, "batches of inputs or a folder"),
    ],
)
def test_bad_batches_are_refused_by_name(calibration, message):
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 2))
    nn.init.ones_(model[0].weight)
    assert message in refusal(model, X, quantize="int8", calibration=calibration)


def test_batches_may_come_in_any_usual_form(tmp_path):
    layer, samples = nn.Linear(4, 2), torch.randn(6, 4)
    np.save(tmp_path / "samples.npy", samples.double())
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(samples), batch_size=3)
    forms = [samples.split(1), samples, iter(samples), samples[:, None], [{"input": samples.numpy()}], loader, tmp_path]
    results = [rushlight.build(layer, samples[:1], quantize="int8", calibration=each)(X[:1]) for each in forms]
    assert all(torch.equal(each, results[0]) for each in results)


def test_a_short_batch_an_input_without_samples_and_spare_arrays_are_taken(tmp_path):
    layer, samples = nn.Linear(4, 2), torch.randn(5, 4)
    np.savez(tmp_path / "all.npz", x=samples, gain=2.0, labels=np.arange(5))
    inputs, batches = (X, torch.tensor(2.0)), [(each, torch.tensor(2.0)) for each in samples.split(2)]
    for calibration in (batches, tmp_path):
        library = rushlight.build(lambda x, gain: layer(x * gain), inputs, quantize="int8", calibration=calibration)
        assert relative_error(library(samples[3:], inputs[1]), layer(samples[3:] * 2)) < 0.03


def test_a_shared_module_is_kept_by_either_name():
    model = nn.Sequential(*[nn.Linear(4, 4)] * 2, nn.Linear(4, 4))
    layers = rushlight.build(model, X, quantize="int8", keep_float="1").quantization["layers"]
    assert [each["module"] for each in layers] == ["2"]


def test_a_tensor_that_calibration_leaves_at_zero_gets_its_scales_at_run_time(tmp_path):
    first, second = nn.Linear(4, 4, bias=False), nn.Linear(4, 3)
    nn.init.ones_(first.weight)
    model = nn.Sequential(first, nn.ReLU(), second)
    library, manifest = built(
        tmp_path, model, X, quantize="int8", calibration=[X - 2, torch.tensor([[2.0, -3, 0, 0]] * 2)]
    )
    assert [layer["activations"] for layer in manifest["quantization"]["layers"]] == ["static", "dynamic"]
    assert relative_error(library(X), model(X)) < 0.03


def test_a_rare_outlier_is_cut_off():
    histogram = Histogram()
    histogram.add(torch.cat([torch.rand(4_000_000), torch.tensor([30.0])]))
    assert histogram.qparams().zero == 0
    assert 1 <= histogram.qparams().scale * 255 < 10


@pytest.mark.parametrize(
    ("names", "left"),
    [
        (["block"], {"stem.0", "branch", "head"}),
        ("head, stem.0", {"block.0", "block.2", "branch"}),
        (["b*"], {"stem.0", "head"}),
    ],
)
def test_named_modules_stay_in_float(names, left, tmp_path):
    options = {"quantize": "int8", "calibration": images(2), "keep_float": names}
    _, manifest = built(tmp_path, Image().eval(), images(1), **options)
    assert {layer["module"] for layer in manifest["quantization"]["layers"]} == left
    assert any(each.startswith("f32_") for each in kernels_of(manifest))


def test_keeping_everything_gives_the_float_result():
    model, inputs = Text().eval(), text()
    with pytest.warns(Note, match="nothing was quantized"):
        assert_close(rushlight.build(model, inputs, quantize="int4", keep_float="*")(*inputs), model(*inputs))


def test_a_projection_is_kept_by_the_name_of_its_weights(tmp_path):
    _, manifest = built(tmp_path, Text().eval(), text(), quantize="int8", keep_float=["layer.self_attn.out_proj"])
    assert [layer["module"] for layer in manifest["quantization"]["layers"]].count("layer.self_attn") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantize": "int3"}, "choose from int8, int4, float16"),
        ({"quantize": True}, "choose from int8, int4, float16"),
        ({"calibration": [X]}, "needs quantize"),
        ({"max_error": 0.1}, "needs quantize"),
        *(({"quantize": "int8", "max_error": each}, "such as 0.02") for each in (0, 2, -1, math.nan, "2%", True)),
        ({"keep_float": ["head"]}, "needs quantize"),
        ({"quantize": "int8", "keep_float": [nn.ReLU()]}, "names of modules"),
        ({"quantize": "int8", "keep_float": ["haed"]}, "no module 'haed' to keep in float: the nearest are head"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, message):
    assert message in refusal(Image().eval(), images(1), **options)


def test_the_report_is_what_the_library_does_and_names_the_layer_at_fault(tmp_path):
    model, x = nn.Sequential(*(nn.Linear(64, 64, bias=False) for _ in range(3))), torch.randn(50, 64)
    model[0].weight.data[0] = 0
    model[1].weight.data[:, 0] = 100  # It meets only zeros, and takes up the range of the weights that matter.
    library, manifest = built(tmp_path, model, x, quantize="int8")
    assert manifest["quantization"]["error"] == pytest.approx(relative_error(library(x), model(x)), rel=0.01)
    assert [layer["module"] for layer in manifest["quantization"]["widened"]] == ["1"]
    assert relative_error(library(x), model(x)) < 0.03


@pytest.mark.parametrize(
    ("mode", "is_static", "header", "right", "wrong"),
    [
        ("int8", True, "quantized/finish.h", "+ j)) * scale;", "+ j)) * scale + 0.1f;"),
        ("int8", False, "quantized/encode.h", "/ 255 + below", "/ 250 + below"),
        ("int4", False, "quantized/dynamic_product.h", "* scale;", "* scale * 1.001f;"),
    ],
)
def test_the_check_finds_a_fault_far_smaller_than_a_step(mode, is_static, header, right, wrong, monkeypatch):
    read = c_source.read
    assert right in read(f"kernels/{header}")
    monkeypatch.setattr(c_source, "read", lambda path: read(path).replace(right, wrong))
    options = {"quantize": mode, "calibration": images(2) if is_static else None}
    assert "does not match its quantized graph" in refusal(Image().eval(), images(1), **options)


def test_the_trace_is_still_checked_against_pytorch():
    layer = nn.Linear(4, 4)
    message = refusal(lambda x: layer(x) + torch.compiler.is_exporting(), X, quantize="int8")
    assert "does not match PyTorch" in message
