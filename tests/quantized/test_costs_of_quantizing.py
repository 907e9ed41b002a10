"""What keeps a quantized model's answers, and what the report says of them."""

import pytest
import torch
import torch.nn.functional as F
from product.support import refusal
from quantized.models import built, kernels_of, relative_error
from torch import nn

import rushlight
from rushlight.errors import Note


def uneven(activation):
    """The channels into the depthwise layer differ a thousandfold, and its weights undo that."""
    first, second, sizes = nn.Conv2d(8, 24, 1), nn.Conv2d(24, 24, 3, groups=24), torch.logspace(-1.5, 1.5, 24)
    first.weight.data *= sizes[:, None, None, None]
    first.bias.data *= sizes
    second.weight.data /= sizes[:, None, None, None]
    return nn.Sequential(first, activation, second, nn.Conv2d(24, 8, 1))


@pytest.mark.parametrize("activation", [nn.ReLU(), nn.LeakyReLU(0.1), nn.Identity()], ids=str)
def test_each_channel_into_a_depthwise_layer_has_its_own_scale(activation, tmp_path):
    model, (x, *batches) = uneven(activation), torch.randn(9, 1, 8, 12, 12)
    library, manifest = built(tmp_path, model, x, quantize="int8", calibration=batches)
    assert relative_error(library(x), model(x)) < 0.03
    assert "int8_sliding" in kernels_of(manifest)
    assert not library.quantization["widened"]


def test_uneven_channels_that_no_layer_makes_stay_in_floats():
    model, (x, *batches) = uneven(nn.MaxPool2d(2)), torch.randn(9, 1, 8, 12, 12)
    library = rushlight.build(model, x, quantize="int8", calibration=batches)
    assert relative_error(library(x), model(x)) < 0.03
    assert [each["activations"] for each in library.quantization["layers"]] == ["static", "float32", "static"]


class Spectrum(nn.Module):
    """The logarithm makes the errors of quiet bands as large as those of loud ones."""

    def __init__(self):
        super().__init__()
        self.bands, self.out = nn.Linear(32, 8, bias=False), nn.Linear(8, 4)
        self.bands.weight.data = torch.eye(8).repeat_interleave(4, 1)

    def forward(self, x):
        return self.out((self.bands(x.square()) + 1e-6).log())


@pytest.mark.parametrize("is_static", [False, True])
def test_a_layer_that_would_ruin_the_outputs_stays_in_float(is_static):
    model, (x, *batches) = Spectrum(), torch.randn(17, 9, 32) * torch.logspace(-2, 1, 32)
    library = rushlight.build(model, x, quantize="int8", calibration=batches if is_static else None)
    assert relative_error(library(x), model(x)) < 0.03
    assert [(each["module"], each["weights"]) for each in library.quantization["widened"]] == [("bands", "float32")]
    assert [each["module"] for each in library.quantization["layers"]] == ["out"]


def test_so_it_does_in_an_entry_that_has_no_calibration_or_gives_integers():
    model, (x, *batches) = Spectrum(), torch.randn(9, 40, 32) * torch.logspace(-2, 1, 32)
    model.quietest = lambda x: model.bands(x.square()).argmin(-1)
    model.forward = lambda x: model.out(x[:, :8])
    library = rushlight.build(model, x, entries={"quietest": x}, quantize="int8", calibration=batches)
    assert torch.equal(library.entries["quietest"](x), model.quietest(x))


class Branches(nn.Module):
    """The later a layer, the more its errors count."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(64, 64) for _ in range(6))

    def forward(self, x):
        return sum(layer(x) * 2**number for number, layer in enumerate(self.layers))


@pytest.mark.parametrize(("mode", "wider"), [("int8", "float32"), ("int4", "int8")])
def test_a_limit_widens_as_few_layers_as_it_must(mode, wider):
    model, x = Branches(), torch.randn(50, 64)
    unlimited = rushlight.build(model, x, quantize=mode).quantization["error"]
    library = rushlight.build(model, x, quantize=mode, max_error=unlimited * 0.4)
    assert relative_error(library(x), model(x)) <= unlimited * 0.4
    widened = {each["module"]: each["weights"] for each in library.quantization["widened"]}
    assert widened == {"layers.4": wider, "layers.5": wider}
    assert not rushlight.build(model, x, quantize=mode, max_error=unlimited * 1.01).quantization["widened"]


def test_a_limit_that_no_layer_can_meet_is_refused_with_what_was_reached():
    assert "the least that was reached is 0.000" in refusal(
        Branches(), torch.randn(5, 64), quantize="int8", max_error=1e-6
    )


def test_the_report_is_measured_on_samples_that_set_no_range():
    layer, samples = nn.Linear(16, 10), torch.randn(16, 1, 16)
    samples[3::4] *= 5
    with pytest.warns(Note, match="an error of"):
        library = rushlight.build(layer, samples[0], quantize="int8", calibration=list(samples))
    found, exact = (torch.cat([*map(run, samples[3::4])]) for run in (library, layer))
    assert library.quantization["samples"] == 4
    assert library.quantization["error"] == pytest.approx(relative_error(found, exact), rel=0.01)
    assert library.quantization["agreement"] == (found.argmax(1) == exact.argmax(1)).float().mean()


def test_an_image_has_no_top_class():
    assert "agreement" not in rushlight.build(nn.Conv2d(3, 3, 3), torch.randn(1, 3, 8, 8), quantize="int8").quantization


def test_the_bias_makes_up_for_the_average_error_of_the_weights():
    layer, samples = nn.Linear(256, 64), torch.rand(3, 200, 256) + 3
    found = rushlight.build(layer, samples[0], quantize="int8", calibration=list(samples))(samples[0])
    errors = found - layer(samples[0])
    assert errors.mean(0).norm() < 0.3 * errors.std(0).norm()


def test_calibration_lets_int4_make_up_for_its_errors():
    layer, mixing = nn.Linear(128, 64), torch.randn(128, 128) * torch.logspace(0, -3, 128)[:, None]
    x, *batches = torch.randn(5, 100, 128) @ mixing
    plain, calibrated = (rushlight.build(layer, x, quantize="int4", calibration=each) for each in (None, batches))
    assert relative_error(calibrated(x), layer(x)) < 0.6 * relative_error(plain(x), layer(x))


@pytest.mark.parametrize(("spread", "kernel"), [(1, "int4_multiples_product"), (40, "int4_product")])
def test_int4_narrows_its_scales_only_if_no_group_is_lost(spread, kernel, tmp_path):
    layer, x = nn.Linear(256, 32, bias=False), torch.randn(40, 256)
    layer.weight.data[:, 128:] *= spread
    x[:, 128:] = 0
    library, manifest = built(tmp_path, layer, x, quantize="int4")
    assert kernel in kernels_of(manifest)
    assert relative_error(library(x), layer(x)) < 0.1


@pytest.mark.parametrize(("size", "depth", "least"), [(1e-30, 192, -1), (1e30, 192, -1), (1, 16384, 0.5)])
def test_int4_gives_a_row_the_same_bits_alone_and_among_many(size, depth, least):
    """Deep weights of one sign have sums that no float holds."""
    layer, x = nn.Linear(depth, 70, bias=False), torch.randn(50, depth)
    layer.weight.data.uniform_(least, 1).mul_(size)
    layer.weight.data[3] = 0
    rows = [{0: torch.export.Dim("rows", max=50)}]
    library = rushlight.build(layer, x, quantize="int4", dynamic_shapes=rows)
    assert relative_error(library(x) / size, layer(x) / size) < 0.1
    assert all(torch.equal(library(x[:count]), library(x)[:count]) for count in (1, 7, 23, 24))


def test_a_language_models_outliers_do_not_coarsen_its_other_features(tmp_path):
    table, inner, outlier = torch.randn(300, 256), nn.Linear(256, 256), 20 * F.one_hot(torch.tensor(7), 256)

    def model(ids):
        return F.linear(inner(F.embedding(ids, table) + outlier), table)

    ids = torch.arange(100)
    library, manifest = built(tmp_path, model, ids, quantize="int8", calibration=[ids])
    assert relative_error(library(ids), model(ids)) < 0.02
    assert kernels_of(manifest).count("int8_paired_dynamic_product") == 2
    assert "f32_hadamard" in kernels_of(manifest)
