"""Every kernel against eager PyTorch, under the sanitizers and on every target that this host can run or emulate."""

import subprocess
from functools import cache
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from checks import FLOAT_TARGETS

from rushlight.kernels.registry import KERNELS, Kernel
from rushlight.kernels.winograd import WINOGRAD_4X4

from .layer_cases import layer_cases
from .loop_cases import loop_cases
from .sanitized import EMULATED_TARGETS, SAME_FLOATS_AS_ANOTHER, Case, Suite, require
from .threaded import assert_same_on_threads

BAD_INDEX, BAD_DIVISOR = 6, 7


@cache
def suite(cases) -> Suite:
    return Suite(cases(seed=0))


@pytest.mark.parametrize(
    ("cases", "target"),
    [*product([layer_cases, loop_cases], FLOAT_TARGETS), pytest.param(layer_cases, "scalar", marks=pytest.mark.long)],
)
def test_matches_pytorch_under_sanitizers(cases, target, tmp_path):
    assert suite(cases).wrong_cases(suite(cases).sanitized(target, tmp_path)) == []


@pytest.mark.parametrize(
    "target",
    [
        pytest.param(each, marks=[] if each in (FLOAT_TARGETS[0], "neon", "wasm32") else pytest.mark.long(keep=2))
        for each in FLOAT_TARGETS + EMULATED_TARGETS
        if each not in SAME_FLOATS_AS_ANOTHER
    ],
)
@pytest.mark.parametrize("cases", [layer_cases, loop_cases])
def test_matches_pytorch_as_shipped(cases, target, tmp_path):
    assert suite(cases).wrong_cases(suite(cases).as_shipped(target, tmp_path)) == []


def test_cases_reach_every_tuned_kernel():
    reached = {step.kernel for step in suite(layer_cases).plan.steps if isinstance(step.kernel, Kernel)}
    assert {each for each in KERNELS.values() if each.backend == "CPU"} == reached | {WINOGRAD_4X4}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("cases", "target"), [*((layer_cases, target) for target in FLOAT_TARGETS), (loop_cases, FLOAT_TARGETS[0])]
)
@pytest.mark.long(keep=2)
def test_compiles_without_warnings(cases, target, compiler, level, tmp_path):
    command = [require(compiler), "-Wall", "-Wextra", "-Werror", level, "-c", suite(cases).emit(target, tmp_path)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_bad_indices_and_divisors_give_a_status_and_read_nothing(tmp_path):
    table, tied = torch.randn(5, 3), torch.randn(5, 3)
    lookups = [
        lambda index: F.embedding(index, table),
        lambda index: F.linear(F.embedding(index, tied), tied),
        lambda index: table.index_select(0, index),
        lambda index: table.gather(0, index[:, None]),
        lambda index: table[index],
    ]
    good = torch.tensor([4, 1])
    guarded = Suite([Case("", function, [good]) for function in [*lookups, lambda divisor: 7 // divisor]])
    command = guarded.sanitized(FLOAT_TARGETS[0], tmp_path)

    def status(place: int, value: int) -> int:
        inputs = [good] * len(guarded.cases)
        inputs[place] = torch.tensor([4, value])
        return guarded.run(command, inputs)[0]

    for place in range(len(lookups)):
        assert [status(place, index) for index in (5, -6, 2**32, 2**63 - 1, -(2**63))] == [BAD_INDEX] * 5
    assert [status(place, -1) for place in range(len(lookups))] == [BAD_INDEX] * 4 + [0]
    assert status(len(lookups), 0) == BAD_DIVISOR


@pytest.mark.parametrize("cases", [layer_cases, loop_cases])
def test_threads_give_the_same_bits_and_never_conflict(cases, tmp_path, monkeypatch):
    assert_same_on_threads(suite(cases), tmp_path, monkeypatch)


def test_a_sanitizer_build_stops_at_a_broken_precondition(tmp_path):
    weight = torch.randn(5, 3)
    broken = Suite([Case("", lambda x: F.linear(x, weight), [torch.randn(2, 3)])])
    broken.plan.steps[0].arguments["row_block"] = -1
    with pytest.raises(AssertionError, match=r"signal -[45]"):
        broken.wrong_cases(broken.sanitized(FLOAT_TARGETS[0], tmp_path))
