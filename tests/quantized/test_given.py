"""Models that come quantized, against themselves in eager PyTorch."""

import subprocess
import sys
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from checks import RUNNABLE_TARGETS, assert_close
from product.support import refusal
from quantized.flows import FLOWS, engine, image, made_by, mlp, rows
from quantized.models import built, kernels_of, relative_error
from runtime import exact_bounds
from torch import nn
from torch.ao import quantization as ao
from torch.export import Dim

import rushlight
from rushlight.errors import Note
from rushlight.ops.quantized import levels

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


def assert_mostly_equal(library, model, make):
    """A value midway between two levels may round either way, which is rare in so small a model."""
    with torch.no_grad():
        errors = sorted(relative_error(library(x), model(x)) for x in (make() for _ in range(9)))
    assert errors[2] < 1e-5
    assert errors[-1] < 0.03


@pytest.mark.parametrize("flow", FLOWS)
@pytest.mark.long(keep=5)
def test_each_flow_runs_on_the_integer_kernels(flow, tmp_path):
    model, make = made_by(flow)
    library, manifest = built(tmp_path, model, make())
    assert_mostly_equal(library, model, make)
    assert FLOWS[flow] <= set(kernels_of(manifest))
    assert not {"f32_matmul", "f32_convolution"} & set(kernels_of(manifest))
    assert library.quantization["mode"] == "given"


@pytest.mark.parametrize("kind", [nn.Conv2d, nn.Conv3d])
def test_a_relu_that_was_not_fused_stays_on_integers(kind, tmp_path):
    def make():
        return torch.randn(1, 3, *[6] * (2 if kind is nn.Conv2d else 3))

    model = nn.Sequential(ao.QuantStub(), kind(3, 16, 3), nn.ReLU(), kind(16, 5, 3), ao.DeQuantStub()).eval()
    model.qconfig = ao.get_default_qconfig(engine())
    ao.prepare(model, inplace=True)(make())
    library, _ = built(tmp_path, ao.convert(model, inplace=True), make())
    assert_mostly_equal(library, model, make)
    assert [each["activations"] for each in library.quantization["layers"]] == ["static"] * 2


@pytest.mark.parametrize("has_vnni", [False, True])
def test_torchao_spells_its_product_to_suit_the_processor(has_vnni, tmp_path, monkeypatch):
    model, make = made_by("int8 dynamic")
    monkeypatch.setattr("torchao.kernel.intmm._cpu_is_vnni_supported", lambda: has_vnni)
    monkeypatch.setattr("torchao.kernel.intmm._cpu_is_amx_tile_supported", lambda: False)
    library, manifest = built(tmp_path, model, make())
    assert_mostly_equal(library, model, make)
    assert "int8_full_product" in kernels_of(manifest)


@pytest.mark.parametrize("flow", ["convert", "PT2E x86 dynamic", "int4 weights", "int4 dynamic"])
def test_they_pack_for_a_shared_runtime(flow, exact_runtime, monkeypatch, tmp_path):
    exact_bounds.patch_packing(monkeypatch)
    model, make = made_by(flow)
    library = rushlight.pack(model, make(), runtime=exact_runtime, out=tmp_path / "model")
    assert_mostly_equal(library, model, make)
    assert all(each["weights"] != "float32" for each in library.quantization["layers"])


@pytest.mark.long
def test_an_archive_builds_and_packs_in_a_process_that_knows_nothing_of_it(tmp_path):
    model, make = made_by("PT2E XNNPACK")
    torch.export.save(torch.export.export(model, (make(),)), tmp_path / "m.pt2")
    commands = [["runtime", "m.pt2", "-o", "runtime"], ["pack", "m.pt2", "--runtime", "runtime", "-o", "model"]]
    for command in commands:
        done = subprocess.run(
            [sys.executable, "-m", "rushlight", *command], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    assert "4 in int8 with static scales" in done.stdout
    assert_mostly_equal(rushlight.load(tmp_path / "runtime", model=tmp_path / "model"), model, make)


@pytest.mark.parametrize("target", RUNNABLE_TARGETS)
def test_the_ends_of_the_range_are_exact(target):
    weight = torch.tensor([[127] * 4, [-128] * 4, [127, -128] * 2]).repeat(1, 64).float()

    def model(x):
        on_levels = torch.fake_quantize_per_tensor_affine(weight, 1.0, 0, -128, 127)
        return F.linear(torch.fake_quantize_per_tensor_affine(x, 1.0, 0, 0, 255), on_levels)

    x = torch.full((5, 256), 255.0)
    assert torch.equal(rushlight.build(model, x, target=target)(x), model(x))


def test_a_scheme_with_no_kernel_is_computed_in_float_and_reported(cli, tmp_path):
    (tmp_path / "m.py").write_text(
        "import torch\n"
        "def make():\n"
        "    weight = torch.fake_quantize_per_tensor_affine\n"
        "    layer = torch.nn.Linear(8, 4)\n"
        "    return lambda x: x @ weight(layer.weight, 1e-4, 0, -32768, 32767).T, torch.randn(2, 8)\n"
    )
    assert "no integer kernel takes its scheme" in cli("build", f"{tmp_path}/m.py:make", "-o", tmp_path / "out").out


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.long(keep=1)
def test_dynamic_recurrent_layers(kind):
    model = ao.quantize_dynamic(nn.Sequential(kind(8, 8, 2, bidirectional=True, batch_first=True)))
    library = rushlight.build(model, torch.randn(2, 3, 8))
    assert_mostly_equal(lambda x: library(x)[0], lambda x: model(x)[0], lambda: torch.randn(2, 3, 8))


def test_dynamic_sizes():
    model, _ = made_by("quantize_dynamic")
    library = rushlight.build(model, rows(), dynamic_shapes=[{1: Dim("length", max=9)}])
    assert_mostly_equal(library, model, lambda: torch.randn(2, 7, 64))


def test_float16_weights_of_the_dynamic_flow():
    if torch.backends.quantized.engine == "qnnpack":
        pytest.skip("PyTorch has no such kernel here")
    model = ao.quantize_dynamic(mlp(), dtype=torch.float16)
    assert_close(rushlight.build(model, rows())(x := rows()), model(x))


def test_what_cannot_be_followed_is_refused_with_advice():
    model, _ = made_by("training with fused observers")
    assert "disable_observer" in refusal(model.apply(ao.enable_observer), image())
    assert "DeQuantStub" in refusal(lambda x: torch.quantize_per_tensor(x, 0.1, 3, torch.quint8), rows())
    assert "sort cannot" in refusal(lambda x: torch.quantize_per_tensor(x, 0.1, 3, torch.quint8).sort(), rows())


def test_the_check_against_the_model_finds_a_misread_scale(monkeypatch):
    right = levels.Stepped
    monkeypatch.setattr(levels, "Stepped", lambda integers, steps, sources: right(integers, steps * 1.05, sources))
    model, make = made_by("PT2E x86")
    assert "does not match PyTorch" in refusal(model, make())


def test_an_integer_output_does_not_blind_the_check():
    quantized, make = made_by("convert")

    def model(x):
        y = quantized(x) * (1 if torch.compiler.is_exporting() else -5)
        return y, y.argmax(1), (y * 50).int()

    message = refusal(model, make())
    assert "does not match PyTorch" in message


@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_dynamic_cells(kind):
    model = ao.quantize_dynamic(nn.Sequential(kind(16, 16)))
    library = rushlight.build(model, torch.randn(2, 16))
    assert_mostly_equal(lambda x: library(x)[0], lambda x: model(x)[0], lambda: torch.randn(2, 16))


@pytest.mark.parametrize("activation", [nn.LeakyReLU(), nn.ELU(), nn.GELU(), nn.Tanh(), nn.LayerNorm(24)], ids=str)
def test_other_modules_between_stubs(activation):
    model = nn.Sequential(ao.QuantStub(), nn.Linear(64, 24), activation, ao.DeQuantStub()).eval()
    model.qconfig = ao.get_default_qconfig(engine())
    (prepared := ao.prepare(model))(rows() * 2)
    assert_mostly_equal(rushlight.build(model := ao.convert(prepared), rows()), model, rows)


@pytest.mark.parametrize("kind", [nn.Embedding, partial(nn.EmbeddingBag, mode="sum", include_last_offset=True)])
def test_a_quantized_table_keeps_its_bytes(kind, tmp_path):
    table = kind(1000, 64)
    table.qconfig = ao.float_qparams_weight_only_qconfig
    model = getattr(torch.ao.nn.quantized, type(table).__name__).from_float(table)
    inputs = (torch.randint(1000, (6,)), *[torch.tensor([0, 2, 6])] * (kind is not nn.Embedding))
    library, manifest = built(tmp_path, model, inputs)
    assert_close(library(*inputs), model(*inputs))
    assert manifest["weights_bytes"] < 1000 * 64 * 1.3


def test_quantizing_it_again_gets_a_note():
    with pytest.warns(Note, match="already quantized"):
        rushlight.build(made_by("quantize_dynamic")[0], rows(), quantize="float16")
