"""What each mode stores and computes, against eager PyTorch."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F
from checks import RUNNABLE_TARGETS, assert_close
from hypothesis import given
from hypothesis import strategies as st
from quantized.models import Image, Text, built, images, kernels_of, relative_error, text
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.errors import Note
from rushlight.quantize.rounding import to_fours, to_int4, to_pairs


@pytest.mark.parametrize(
    ("mode", "smaller", "limit"), [("int8", 3.5, 0.02), ("int4", 5, 0.12), ("float16", 1.95, 5e-4)]
)
@pytest.mark.long(keep=1)
def test_a_language_model_shrinks_and_stays_close(mode, smaller, limit, tmp_path):
    model, shapes = Text().eval(), [{1: Dim("length", max=20)}] * 2
    library, manifest = built(tmp_path, model, text(), quantize=mode, dynamic_shapes=shapes)
    assert 4 * sum(each.numel() for each in model.parameters()) / manifest["weights_bytes"] > smaller
    for inputs in map(text, (1, 3, 20)):
        assert 0 < relative_error(library(*inputs), model(*inputs)) < limit


def test_with_calibration_tensors_stay_int8_from_input_to_output(tmp_path):
    model, (x,) = Image().eval(), images(1)
    library, manifest = built(tmp_path, model, images(1), quantize="int8", calibration=images(8))
    tuned = [each.removeprefix("int8_") for each in kernels_of(manifest) if not each.startswith("loop")]
    assert " ".join(tuned) == "encode product pool sliding product add product add add pool product"
    assert relative_error(library(x), model(x)) < 0.03


def test_a_float_build_has_nothing_of_the_other_backends(tmp_path):
    _, manifest = built(tmp_path, Image().eval(), images(1))
    assert "quantization" not in manifest
    assert not any(word in (tmp_path / "model.c").read_text() for word in ("rl_int8", "rl_sparse", "rl_float16"))


def test_float16_is_the_model_with_its_weights_rounded():
    model = nn.Sequential(nn.Embedding(9, 40), nn.Linear(40, 20)).eval()
    for layer in model:
        layer.weight.data[0] *= 1e-5  # subnormal in float16
    rounded, ids = copy.deepcopy(model), torch.arange(9)
    for layer in rounded:
        layer.weight.data = layer.weight.half().float()
    for target in RUNNABLE_TARGETS:
        library = rushlight.build(lambda ids: (model[0](ids), model(ids)), ids, quantize="float16", target=target)
        assert torch.equal(library(ids)[0], rounded[0](ids))
        assert_close(library(ids)[1], rounded(ids))


@pytest.mark.parametrize(("mode", "weight"), [("float16", 1e5), ("int8", math.inf), ("int4", math.nan)])
def test_weights_that_a_mode_cannot_hold_stay_in_float(mode, weight):
    layer, x = nn.Linear(4, 3), torch.rand(2, 4)
    layer.weight.data[0, 0] = weight
    with pytest.warns(Note, match="nothing was quantized"):
        assert_close(rushlight.build(layer, x, quantize=mode)(x), layer(x))


@pytest.mark.parametrize("target", RUNNABLE_TARGETS)
@pytest.mark.parametrize("is_static", [False, True])
def test_the_largest_products_do_not_saturate(target, is_static):
    weight = torch.tensor([[1, 1, 1, 1], [-1, -1, -1, -1], [1, 1, -1, -1], [1, 0, 0, 0.0]]).repeat(1, 1024)
    x = torch.cat([torch.ones(1, 4096), torch.arange(4096)[None] % 4 // 2])
    options = {"quantize": "int8", "calibration": [x] if is_static else None, "target": target}
    found = rushlight.build(lambda x: F.linear(x, weight), x, **options)(x)
    assert torch.allclose(found, F.linear(x, weight), rtol=0.017, atol=0)  # 126 / 4 is rounded to 32.
    assert found[0, 0] == -found[0, 1]


@given(st.integers(0, 2**32), st.integers(1, 40), st.sampled_from([1e-30, 1, 1e30]), st.sampled_from([0, 3]))
def test_no_four_weights_can_overflow_sixteen_bits(seed, depth, scale, offset):
    weight = (torch.randn(5, depth, 3, generator=torch.Generator().manual_seed(seed)) + offset) * scale
    rounded = to_fours(weight, depth)
    lanes = F.pad(rounded.qvalues.mT.int(), (0, -depth % 8)).reshape(-1, 2, 2, 2)
    assert max(255 * each.clamp(min=0).sum((1, 3)).max() for each in (lanes, -lanes)) < 2**15
    assert ((rounded.tensor - weight).abs() <= rounded.scales[:, None, None] * 0.5001).all()


@given(st.integers(0, 2**32), st.integers(1, 40), st.sampled_from([0, 3]))
def test_no_two_weights_can_overflow_sixteen_bits(seed, depth, offset):
    weight = torch.randn(5, depth, generator=torch.Generator().manual_seed(seed)) + offset
    pairs = F.pad(to_pairs(weight).qvalues.int(), (0, depth % 2)).reshape(-1, 2)
    assert max(255 * each.clamp(min=0).sum(1).max() for each in (pairs, -pairs)) < 2**15


def test_int4_fits_better_than_the_range_alone():
    weight = torch.randn(64, 256)
    low, high = weight.reshape(-1, 32).aminmax(dim=1, keepdim=True)
    plain = ((weight.reshape(-1, 32) - low) / (high - low) * 15).round() * (high - low) / 15 + low
    assert (to_int4(weight).tensor - weight).norm() < 0.97 * (plain.reshape(64, 256) - weight).norm()


def test_each_row_has_its_own_scale_and_one_that_is_not_finite_spoils_no_other():
    layer, x = nn.Linear(64, 8, bias=False), torch.randn(6, 64) * torch.tensor([1e-20, 1, 1e20, 0, 1, 1])[:, None]
    library = rushlight.build(layer, torch.randn(6, 64), quantize="int8")
    x[4, 0], x[5, 63] = math.nan, math.inf
    found = library(x)
    assert all(relative_error(found[row].double(), layer(x)[row].double()) < 0.03 for row in range(3))
    assert (found[3] == 0).all()
    assert found[4:].isnan().all()


def test_whole_vectors_saturate_from_any_distance_and_show_a_single_nan():
    layer, x = nn.Linear(150, 20), torch.rand(1, 150) * 2 - 1
    library = rushlight.build(layer, x, quantize="int8", calibration=[x])
    for far in (1e3, 1e30, math.inf):
        assert torch.equal(library(x.sign() * far), library(x.sign() * 2))
    for place in range(150):
        with pytest.raises(rushlight.Error):
            library((x.sign() * math.inf).index_fill(1, torch.tensor(place), math.nan))


def test_a_fixed_grid_saturates_and_refuses_nan():
    layer, x = nn.Linear(1, 1), torch.tensor([[0.0], [1.0]])
    library = rushlight.build(layer, x, quantize="int8", calibration=[x])
    assert torch.equal(library(torch.tensor([[-5], [math.inf]])), library(x))
    with pytest.raises(rushlight.Error, match="fails one of the model's checks"):
        library(x * math.nan)


def test_a_large_bias_beside_tiny_weights_survives():
    layer, x = nn.Linear(8, 2), torch.randn(4, 8)
    layer.weight.data[0] *= 1e-12
    found = rushlight.build(layer, x, quantize="int8", calibration=[x])(x)
    assert_close(found[:, 0], layer(x)[:, 0])


class Streaming(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.out = nn.GRU(16, 32), nn.Linear(32, 16)
        self.register_buffer("hidden", torch.zeros(1, 32))

    def forward(self, x):
        y, self.hidden = self.cell(x, self.hidden)
        return self.out(y)

    def peek(self, x):
        return self.out(self.hidden + x.mean())


@pytest.mark.parametrize("is_static", [False, True])
def test_state_loops_and_entries(is_static):
    model, calls = Streaming().eval(), torch.randn(9, 5, 16)
    calibration = {"forward": list(calls), "peek": list(calls * 9)} if is_static else None
    library = rushlight.build(model, calls[0], entries={"peek": calls[0]}, quantize="int8", calibration=calibration)
    with torch.no_grad():
        for x in calls:
            assert relative_error(library(x), model(x)) < 0.04
        assert relative_error(library.entries["peek"](x), model.peek(x)) < 0.04


def test_a_bad_index_is_still_reported():
    library = rushlight.build(nn.Embedding(5, 8), torch.tensor([1]), quantize="int4")
    with pytest.raises(rushlight.Error, match="out of range"):
        library(torch.tensor([5]))


def test_operators_with_kernels_of_their_own_can_be_interpreted():
    layer = nn.Linear(8, 8)

    def model(x):
        y, pooled = layer(x), F.max_pool1d_with_indices(x, 3, 2, ceil_mode=True)
        spectra = torch.fft.irfft(torch.fft.rfft(x), 5), torch.fft.ifft(torch.fft.fft(x, 6)), torch.fft.hfft(x)
        return y, pooled, spectra, x.topk(2), x.kthvalue(3), x.round().mode()[0], F.adaptive_max_pool1d(x, 3, True)

    x = torch.randn(3, 8)
    assert_close(rushlight.build(model, x, quantize="int8")(x)[1:], model(x)[1:])


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.first, self.second = (nn.Linear(16, 16) for _ in range(3))
        self.register_buffer("memory", torch.zeros(4, 16))

    def encode(self, x):
        self.memory.copy_(self.encoder(x) * 50)

    def forward(self, x):
        return self.second(self.first(self.memory + x).relu())


def test_what_another_entry_feeds_gets_no_fixed_grid():
    model, (x, *batches) = Remembering().eval(), torch.randn(9, 4, 16)
    calibration = {"encode": batches, "forward": batches}
    library = rushlight.build(model, x, entries={"encode": x}, quantize="int8", calibration=calibration)
    library.entries["encode"](x)
    with torch.no_grad():
        model.encode(x)
    assert relative_error(library(x), model(x)) < 0.04
    assert [each["activations"] for each in library.quantization["layers"]] == ["dynamic", "dynamic", "static"]


@pytest.mark.parametrize("factor", [1.7, 4, 100])
def test_a_slice_of_codes_keeps_its_precision_and_its_layers_bias(factor):
    first, second, x = nn.Linear(16, 32), nn.Linear(16, 8), torch.randn(64, 16)
    first.weight.data[16:] *= factor

    def model(x):
        return second(first(x)[:, :16])

    assert relative_error(rushlight.build(model, x, quantize="int8", calibration=[x])(x), model(x)) < 0.03


@pytest.mark.parametrize("product", [lambda w, x: torch.einsum("bi,oi->bo", x, w), lambda w, x: w @ x[0]])
def test_other_spellings_of_a_linear_layer_are_quantized(product):
    weight, x = torch.randn(24, 16), torch.randn(3, 16)
    library = rushlight.build(lambda x: product(weight, x), x, quantize="int8")
    assert 0 < relative_error(library(x), product(weight, x)) < 0.03


@pytest.mark.parametrize(("columns", "width", "is_quantized"), [(8, 40, True), (8, 41, False), (2, 40, False)])
def test_a_calibrated_thin_layer_is_quantized_if_runs_of_its_pixels_fill_a_tile(columns, width, is_quantized):
    model = nn.Sequential(nn.Conv2d(64, 32, 5, padding=2), nn.Conv2d(32, columns, 3, padding=1))
    x = torch.randn(1, 64, 32, width)
    library = rushlight.build(model, x, quantize="int8", calibration=[x])
    assert len(library.quantization["layers"]) == 1 + is_quantized
    assert relative_error(library(x), model(x)) < 0.05


def test_a_thin_last_layer_stays_in_float_where_that_is_quicker():
    model = nn.Sequential(nn.Conv2d(32, 32, 3), nn.Conv2d(32, 1, 3))
    for side, quantized in ((40, ["0"]), (8, ["0", "1"])):
        layers = rushlight.build(model, torch.randn(1, 32, side, side), quantize="int8").quantization["layers"]
        assert [each["module"] for each in layers] == quantized
