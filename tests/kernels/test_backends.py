"""Every quantized and sparse kernel, under the sanitizers, on every instruction set that this host can run."""

import re
import subprocess
from pathlib import Path

import pytest
from checks import FLOAT_TARGETS, RUNNABLE_TARGETS, require

from rushlight.kernels.registry import KERNELS, Kernel

from .backend_suites import KINDS, suite
from .sanitized import EMULATED_TARGETS, SAME_FLOATS_AS_ANOTHER
from .threaded import assert_same_on_threads

IS_MOCKED = '\n_Static_assert(RL_LANES >= 8, "the AVX kernels are in use");\n'


@pytest.mark.parametrize(
    ("kind", "target"),
    [
        (kind, each)
        for kind in KINDS
        for each in (RUNNABLE_TARGETS if kind in ("static", "int8", "given") else FLOAT_TARGETS)
    ],
)
@pytest.mark.long(keep=4)
def test_every_instruction_set_gives_the_same_under_sanitizers(kind, target, tmp_path):
    assert suite(kind).wrong_cases(suite(kind).sanitized(target, tmp_path)) == []


@pytest.mark.parametrize(
    ("kind", "target"),
    [
        pytest.param(kind, each, marks=[] if kind == "static" else pytest.mark.long(keep=4))
        for kind in KINDS
        for each in EMULATED_TARGETS
        if kind not in ("float16", "sparse") or each not in SAME_FLOATS_AS_ANOTHER
    ],
)
def test_every_target_gives_the_same_under_its_emulator(kind, target, tmp_path):
    assert suite(kind).wrong_cases(suite(kind).as_shipped(target, tmp_path)) == []


@pytest.mark.parametrize(
    ("kind", "target"),
    [
        ("static", "avx512"),
        *((kind, "avx512vnni") for kind in KINDS),
        ("static", "avxvnni"),
        ("int8", "avxvnni"),
        ("given", "avx512"),
    ],
)
@pytest.mark.long(keep=2)
def test_what_no_emulator_has_gives_the_same_with_its_intrinsics_in_plain_c(kind, target, tmp_path, monkeypatch):
    emit = suite(kind).emit

    def mocked(target, folder):
        source = (path := emit(target, folder)).read_text().replace("defined(__x86_64__)", "1")
        source = source.replace("<immintrin.h>", f'"{Path(__file__).with_name("intrinsics_in_c.h")}"')
        path.write_text(re.sub(r"#pragma clang attribute .*|__asm__.*", "", source) + IS_MOCKED)

    monkeypatch.setattr(suite(kind), "emit", mocked)
    assert suite(kind).wrong_cases(suite(kind).sanitized(target, tmp_path)) == []


@pytest.mark.parametrize(
    ("kind", "limit"), [("static", 0.05), ("int8", 0.05), ("int4", 0.2), ("float16", 0.001), ("given", 0.001)]
)
def test_the_results_are_near_eager_pytorchs(kind, limit):
    """The build's own check would pass a quantized graph that had lost a padding or a residual."""
    for case, found in zip(suite(kind).cases, suite(kind).expected, strict=True):
        exact = case.function(*case.inputs)
        assert (found - exact).norm() <= limit * max(exact.norm(), exact.numel() ** 0.5 / 2), case.description


def test_the_cases_reach_every_kernel():
    reached = {step.kernel for kind in KINDS for step in suite(kind).plan.steps if isinstance(step.kernel, Kernel)}
    assert {each for each in KERNELS.values() if each.backend != "CPU"} <= reached


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.long(keep=2)
def test_gcc_compiles_them_without_warnings(kind, tmp_path):
    command = [
        require("gcc"),
        "-Wall",
        "-Wextra",
        "-Werror",
        "-O2",
        "-c",
        suite(kind).emit(RUNNABLE_TARGETS[0], tmp_path),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("kind", ["static", "int8", "int4", "sparse"])
@pytest.mark.long(keep=2)
def test_threads_give_the_same_bits_and_never_conflict(kind, tmp_path, monkeypatch):
    assert_same_on_threads(suite(kind), tmp_path, monkeypatch)
