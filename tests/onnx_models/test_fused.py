"""What exporters spell out, what ONNX Runtime fuses, and quantized layers."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from checks import assert_close, plan_of
from onnx_models.support import check, check_traced, expected, floats, ints, saved, session_of
from torch import nn
from torch.export import Dim

import rushlight
from rushlight import accuracy
from rushlight.loader.folder import read_manifest

pytestmark = pytest.mark.filterwarnings("ignore")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(8, 16, 3, padding=1), nn.GroupNorm(4, 16), nn.SiLU())
        self.norm, self.qkv, self.wide, self.out = (
            nn.LayerNorm(16),
            nn.Linear(16, 48),
            nn.Linear(16, 32),
            nn.Linear(32, 8),
        )
        for each in self.parameters():
            nn.init.normal_(each, std=0.2)

    def forward(self, x):
        x = self.norm(self.stem(x).flatten(2).transpose(1, 2))
        q, k, v = self.qkv(x).unflatten(2, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        x = x + F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        return F.gelu(self.out(F.gelu(self.wide(x))), approximate="tanh")


@pytest.fixture
def exported(tmp_path):
    model, x, axes = Block().eval(), torch.randn(2, 8, 6, 6), {"x": {0: "batch"}}
    torch.onnx.export(
        model,
        (x,),
        path := tmp_path / "block.onnx",
        dynamo=False,
        opset_version=14,
        input_names=["x"],
        dynamic_axes=axes,
    )
    return model, x, path


def test_an_exported_model_has_the_steps_of_the_original(exported):
    model, x, path = exported
    theirs, ours = ([getattr(step.kernel, "name", "loop") for step in plan_of(each, x).steps] for each in (model, path))
    assert ours == theirs
    library = rushlight.build(path, x, dynamic_shapes={"batch": Dim("batch", max=3)})
    assert_close(list(library(other := torch.randn(3, 8, 6, 6)).values()), [model(other)])


def test_what_onnx_runtime_optimizes_builds(exported, tmp_path):
    _, x, path = exported
    session_of(path, "ORT_ENABLE_EXTENDED", saves_to=(fused := tmp_path / "fused.onnx"))
    assert b"com.microsoft" in fused.read_bytes()
    check_traced(fused, [x])


def test_fused_transformer_operators(tmp_path):
    nodes = """
        x, lengths = com.microsoft.EmbedLayerNormalization(ids, , words, positions, , g, b, mask)
        y1 = com.microsoft.Attention<num_heads=2>(x, w, wb, lengths)
        y2, y3 = com.microsoft.Attention<num_heads=2, unidirectional=1>(x, w, wb, mask)
        y4 = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.3>(x, y1, y2, wb, mask)
        y5, "", "", y6 = com.microsoft.SkipLayerNormalization(x, y1, g, b, g)
        y7 = com.microsoft.SkipSimplifiedLayerNormalization(x, y1, g)
        y8 = SimplifiedLayerNormalization(x, g) y9 = com.microsoft.FastGelu(x, b) y10 = com.microsoft.QuickGelu(x)
        y11 = com.microsoft.RotaryEmbedding<interleaved=1>(x, start, cos, sin)
        k, v = Split<axis=2, num_outputs=2>(y1)
        y12, y13, y14 = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, do_rotary=1>(
            x, k, v, past, past, last, total, cos, sin)
    """
    shapes = {"words": (9, 32), "positions": (8, 32), "g": (32,), "b": (32,), "w": (32, 96), "wb": (96,)}
    shapes |= {"cos": (12, 8), "sin": (12, 8), "past": (1, 1, 3, 16)}
    weights = {name: floats(*shape) / 2 for name, shape in shapes.items()}
    weights |= {"start": ints(2), "last": np.int32([7]), "total": np.int32(8)}
    path = saved(tmp_path, "int32[1, 5] ids, int32[1, 5] mask", nodes, **weights)
    check(path, [np.int32([[3, 1, 4, 8, 0]]), np.int32([[1, 1, 1, 0, 0]])])


class Samples(list):
    def get_next(self):
        return self.pop() if self else None


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic QInt8", "dynamic QUInt8"])
def test_quantized_layers_run_on_integers(tmp_path, form):
    from onnxruntime import quantization

    layers = nn.Conv2d(8, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 16, 1), nn.Flatten(), nn.Linear(256, 32)
    model = nn.Sequential(*layers) if "dynamic" not in form else nn.Sequential(nn.Linear(10, 64), nn.Linear(64, 32))
    x, source, path = torch.randn(1, 8, 10, 10), tmp_path / "float.onnx", tmp_path / "quantized.onnx"
    torch.onnx.export(model.eval(), (x,), source, dynamo=False, input_names=["x"])
    if "dynamic" in form:
        quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType[form.split()[1]])
    else:
        samples = Samples({"x": floats(*x.shape)} for _ in range(4))
        quantization.quantize_static(
            source,
            path,
            samples,
            quantization.QuantFormat[form],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    library = rushlight.build(path, x, tmp_path / "built")
    rows = read_manifest(tmp_path / "built")["quantization"]["layers"]
    assert [each["activations"] for each in rows] == (["dynamic"] * 2 if "dynamic" in form else ["static"] * 3)
    # A value midway between two levels may go to either.
    other = [floats(*x.shape)]
    level = "ORT_DISABLE_ALL" if form == "QDQ" else "ORT_ENABLE_EXTENDED"  # Only that keeps its products exact on AVX2.
    assert accuracy.error(*library(*other).values(), *expected(path, other, level)) < 2 / 255


@pytest.mark.parametrize(("kind", "largest"), [("uint8", 255), ("int8", 127)])
@pytest.mark.parametrize("zero", ["", ", , z"])
def test_the_check_survives_products_that_overflow_16_bits(tmp_path, kind, largest, zero):
    x, w = np.full((3, 64), largest, kind), np.full((64, 16), 127, np.int8)
    path = saved(tmp_path, f"{kind}[3, 64] x", f"y = MatMulInteger(x, w{zero})", w=w, z=np.int8(-1))
    assert (rushlight.build(path, x)(x)["y"] == 64 * largest * (127 + bool(zero))).all()


@pytest.mark.parametrize("zeros", ["", ", zeros"])
def test_narrow_weights_stay_narrow(tmp_path, zeros):
    chance = np.random.default_rng(0)
    weights = {"q": chance.integers(0, 256, (1500, 3, 16), np.uint8), "zeros": chance.integers(0, 256, 3000, np.uint8)}
    nodes = f"y = com.microsoft.MatMulNBits<K=90, N=1500, bits=4, block_size=32>(x, q, scales{zeros})"
    check(
        saved(tmp_path, "float[3, 90] x", nodes, scales=floats(4500), **weights),
        [floats(3, 90)],
        out=tmp_path / "built",
    )
    assert read_manifest(tmp_path / "built")["weights_bytes"] < 90 * 1500
