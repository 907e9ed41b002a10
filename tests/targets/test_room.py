"""What does not fit is refused at build time."""

import pytest
import torch
from checks import check
from product.support import contents, refusal
from targets.support import NARROW, runnable
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.loader.folder import read_manifest

X = torch.ones(50, 10)


def layers():
    return nn.Sequential(nn.Linear(10, 100), nn.Linear(100, 200), nn.Linear(200, 3))


def test_a_budget_counts_all_ram_and_names_what_is_alive_at_the_peak(tmp_path):
    rushlight.build(layers(), X, tmp_path, target=runnable("cortex-m4"))
    manifest, before = read_manifest(tmp_path), contents(tmp_path)
    needed = manifest["memory_bytes"] + 4 * 50 * (10 + 3) + manifest["stack_bytes"]
    rushlight.build(layers(), X, target="cortex-m4", max_ram=needed)
    head, _, *tensors = refusal(layers(), X, tmp_path, target="cortex-m4", max_ram=needed - 1).splitlines()
    assert f"budget of {needed - 1:,} bytes: it needs {needed:,}" in head
    assert [line.split(None, 2) for line in tensors] == [
        ["40.0", "KB", "made by aten.linear in module '1'"],
        ["20.0", "KB", "made by aten.linear in module '0'"],
        ["2.0", "KB", "input 'input'"],
        ["600", "B", "output 'output'"],
    ]
    assert contents(tmp_path) == before


def test_a_budget_is_given_as_people_write_it(cli, tmp_path):
    torch.export.save(torch.export.export(layers().eval(), (X,)), model := tmp_path / "model.pt2")
    cli("build", model, "-o", tmp_path / "out", "--max-ram", "20 kB").assert_failed("RAM budget of 20,000 bytes")
    cli("build", model, "-o", tmp_path / "out", "--max-ram", "lots").assert_failed("not a size")
    assert cli("build", model, "-o", tmp_path / "out", "--max-ram", "64KiB").status == 0
    for nonsense in (-1, True, float("nan"), [20]):
        assert "max_ram must be" in refusal(torch.neg, X, max_ram=nonsense)


@pytest.mark.parametrize("target", NARROW)
def test_tensors_beyond_the_address_space_are_refused(target, tmp_path):
    shapes = ({0: Dim("rows", min=2, max=2**23)},)
    message = refusal(layers(), X, tmp_path / "out", target=target, dynamic_shapes=shapes)
    assert f"too large for {target}" in message
    assert "module '1'" in message
    assert not (tmp_path / "out").exists()


def test_firmware_spends_no_memory_on_a_faster_convolution(tmp_path):
    layer, x = nn.Conv2d(32, 32, 3, padding=1), torch.randn(1, 32, 16, 16)
    check(layer, x, out=tmp_path, target=runnable("cortex-m4"), max_ram=4 * x.nbytes + 2000)
    assert read_manifest(tmp_path)["weights_bytes"] < 1.02 * layer.weight.nbytes


def test_weights_beyond_the_flash_are_refused(tmp_path):
    message = refusal(nn.Linear(2048, 2048), torch.ones(1, 2048), tmp_path, target="cortex-m4")
    assert "too large for cortex-m4: its weights take 16,78" in message


def test_a_count_beyond_32_bits_is_refused(tmp_path):
    message = refusal(lambda x: x.expand(2**32).sum(), torch.ones(1), tmp_path, target="wasm32")
    assert "counts to 4,294,967,296" in message


def test_a_dynamic_size_that_may_pass_32_bits_is_refused():
    options = {"target": "wasm32", "dynamic_shapes": ({0: Dim("n", max=47_000)},)}
    with pytest.raises(rushlight.Error, match="counts to 2,209,000,000"):
        rushlight.build(lambda x: x.expand(x.shape[0], -1).mean(), torch.rand(5), **options)
