"""Quantized and sparse models on a shared runtime."""

import pytest
import torch
from checks import assert_close
from quantized.models import Image, Text, images, text
from runtime import exact_bounds
from torch import nn
from torch.nn.utils import prune

import rushlight
from rushlight.kernels.registry import BACKENDS
from rushlight.loader.folder import read_manifest
from rushlight.quantize.options import Quantization
from rushlight.runtime.exact import build_exact_runtime
from rushlight.toolchain.targets import find_target

PRUNED = """
import torch
from torch.nn.utils import prune
def layer():
    return torch.nn.Sequential(prune.l1_unstructured(torch.nn.Linear(99, 64), "weight", 0.9)).eval(), torch.randn(1, 99)
def dense():
    return torch.nn.Linear(99, 64), torch.randn(1, 99)
"""


@pytest.mark.parametrize("mode", ["static", "int4", "float16"])
def test_a_packed_model_gives_what_its_own_library_does(mode, exact_runtime, monkeypatch, tmp_path):
    exact_bounds.patch_packing(monkeypatch)
    model, inputs = (Image().eval(), images(1)) if mode == "static" else (Text().eval(), text())
    options = {"quantize": "int8", "calibration": images(2)} if mode == "static" else {"quantize": mode}
    packed = rushlight.pack(model, inputs, runtime=exact_runtime, out=tmp_path / "model", **options)
    assert_close(packed(*inputs), rushlight.build(model, inputs, **options)(*inputs))


def test_an_exact_runtime_multiplies_any_int4_weights_as_integers(tmp_path):
    layer, x, quantization = nn.Linear(256, 64), torch.randn(3, 256), Quantization("int4")
    build_exact_runtime(
        {"layer": rushlight.trace(layer, x)}, tmp_path, find_target("native"), BACKENDS, False, quantization
    )
    for spread in (1, 40):
        layer.weight.data[:, 128:] *= spread
        packed = rushlight.pack(layer, x, runtime=tmp_path, out=tmp_path / "model", quantize="int4")
        assert [each["activations"] for each in packed.quantization["layers"]] == ["dynamic"]


def test_a_runtime_holds_a_backend_only_if_it_is_asked_for_or_needed(cli, tmp_path):
    (tmp_path / "m.py").write_text(PRUNED)

    def runtime(model, *more):
        assert cli("runtime", f"{tmp_path}/m.py:{model}", "-o", tmp_path / "runtime", *more).status == 0
        return read_manifest(tmp_path / "runtime")["runtime"]["backends"]

    def pack(model, *more):
        return cli(
            "pack", f"{tmp_path}/m.py:{model}", "--runtime", tmp_path / "runtime", "-o", tmp_path / "model", *more
        )

    assert runtime("dense") == ["CPU"]
    pack("dense", "--quantize", "int8").assert_failed("aten::linear: it needs the backend QuantizedCPU")
    assert runtime("layer") == ["CPU", "SparseCPU"]
    assert "sparse     0" in pack("layer").out
    assert runtime("dense", "--backends", "CPU,QuantizedCPU") == ["CPU", "QuantizedCPU"]
    assert "1 in int8 with run-time scales" in pack("dense", "--quantize", "int8").out


def test_without_the_sparse_backend_a_pruned_model_packs_dense(cli, tmp_path):
    layer, x = prune.l1_unstructured(nn.Linear(99, 64), "weight", 0.9), torch.randn(1, 99)
    assert cli("runtime", "--ops", "aten::linear,aten::mul,aten::to", "-o", tmp_path / "runtime").status == 0
    assert_close(rushlight.pack(layer, x, runtime=tmp_path / "runtime", out=tmp_path / "model")(x), layer(x))
