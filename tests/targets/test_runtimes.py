"""Shared runtimes for other targets."""

import re

import pytest
import torch
from checks import assert_close
from runtime.tour import quantized_tour, tour
from targets.support import NARROW, runnable, varied_inputs, varied_model, varied_program

import rushlight
from rushlight.kernels.registry import BACKENDS
from rushlight.loader.folder import read_manifest
from rushlight.runtime.build import build_runtime
from rushlight.runtime.selection.lists import read_selection
from rushlight.runtime.selection.roots import roots_of, selection_of
from rushlight.toolchain.bitcode import ir_with_flags
from rushlight.toolchain.compiler import target_flags
from rushlight.toolchain.targets import TARGETS


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Every operator, on each target with 32-bit sizes."""
    folders = {name: tmp_path_factory.mktemp(name) for name in NARROW}
    for name, folder in folders.items():
        build_runtime(read_selection("all"), folder, TARGETS[runnable(name)], BACKENDS, is_dynamic=name == "cortex-m4")
    return folders


@pytest.fixture(scope="module")
def model_file(whole, tmp_path_factory):
    path = tmp_path_factory.mktemp("file") / "varied.model"
    rushlight.pack(varied_program(), runtime=whole["wasm32"], out=path)
    return path


@pytest.mark.long(keep=1)
@pytest.mark.parametrize("quarter", range(4))
def test_every_kernel_runs_from_a_file_with_32_bit_sizes(whole, quarter, tmp_path):
    stated = read_manifest(whole["cortex-m4"])["stack_bytes"]
    floats = {name: (model, inputs, {"dynamic_shapes": shapes}) for name, (model, inputs, shapes) in tour().items()}
    for name, (model, inputs, options) in [*(floats | quantized_tour()).items()][quarter::4]:
        expected = rushlight.pack(model, inputs, runtime=whole["wasm32"], out=tmp_path / name, **options)(*inputs)
        firmware = rushlight.load(whole["cortex-m4"], model=tmp_path / name)
        assert_close(firmware(*inputs), expected)
        assert firmware.entry(None).context.guest.stack_used <= stated


@pytest.mark.parametrize("target", ["linux-x86_64", "android-arm64"])
@pytest.mark.long(keep=1)
def test_one_file_runs_on_the_runtime_of_any_target(model_file, target, tmp_path):
    build_runtime(selection_of(roots_of(varied_program())), tmp_path, TARGETS[runnable(target)], is_dynamic=True)
    inputs = varied_inputs(5)
    assert_close(rushlight.load(tmp_path, model=model_file)(*inputs), varied_model()(*inputs))


def test_a_missing_kernel_is_named_under_an_emulator(model_file, tmp_path):
    build_runtime(read_selection("aten::add"), tmp_path, TARGETS[runnable("cortex-m4")])
    with pytest.raises(rushlight.Error, match="no kernel for aten::conv1d on the backend CPU"):
        rushlight.load(tmp_path, model=model_file)


def test_a_runtime_for_windows_is_built_and_its_files_go_unchecked(cli, tmp_path):
    torch.export.save(
        torch.export.export(torch.nn.Linear(3, 2).eval(), (torch.ones(1, 3),)), model := tmp_path / "m.pt2"
    )
    assert "not run" in cli("runtime", model, "-o", tmp_path / "out", "--target", "windows-x86_64-avx2").out
    assert (tmp_path / "out" / "rushlight.dll").read_bytes().startswith(b"MZ")
    assert "not run" in cli("pack", model, "--runtime", tmp_path / "out", "-o", tmp_path / "m.model").out


def test_no_check_multiplies_or_cuts_in_32_bits(whole):
    """A product that overflows there could pass a step that reaches outside its buffers."""
    text = ir_with_flags(whole["wasm32"] / "rushlight.c", ["-ffreestanding", *target_flags(TARGETS["wasm32"]), "-O0"])
    checks = dict(re.findall(r"^define [^@]*@(rl_\w+_check)\((.*?)^}", text, re.MULTILINE | re.DOTALL))
    assert len(checks) > 40
    assert [name for name, body in checks.items() if re.search(r"mul nsw i32|trunc i64 \S+ to i32", body)] == []
