"""The sizes that the manual promises for the smallest model. `make targets` measures the larger ones."""

import warnings

import torch
from checks import assert_close
from targets.support import runnable

import rushlight
from benchmarks import zoo
from rushlight.loader.folder import read_manifest


def test_the_keyword_spotter_fits_a_microcontroller(tmp_path):
    (model, examples), x = zoo.load("kws"), torch.randn(8, 1, 1, 49, 10)
    program, target = rushlight.trace(model, examples), runnable("cortex-m4")
    assert_close(rushlight.build(program, out=tmp_path, target=target)(x[0]), model(x[0]))
    assert read_manifest(tmp_path)["code_bytes"] <= 6000

    int8 = {"quantize": "int8", "calibration": [(each,) for each in x[1:]]}
    firmware = rushlight.build(program, out=tmp_path, target=target, max_ram="14KB", **int8)
    assert torch.equal(firmware(x[0]), rushlight.build(program, **int8)(x[0]))
    assert read_manifest(tmp_path)["code_bytes"] <= 5200
    assert read_manifest(tmp_path)["weights_bytes"] <= 28_000
    assert firmware.entry(None).context.guest.stack_used <= read_manifest(tmp_path)["stack_bytes"]


def test_the_keyword_spotter_is_small_with_the_widest_tiles(tmp_path):
    """Few machines that run the tests have AVX-512, whose kernels are the largest."""
    with warnings.catch_warnings(action="ignore"):  # Where it cannot be run, the build says so.
        rushlight.build(*zoo.load("kws"), out=tmp_path, target="linux-x86_64-avx512vnni")
    assert read_manifest(tmp_path)["code_bytes"] <= 16_000
