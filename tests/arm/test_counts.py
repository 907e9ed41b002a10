"""Counts under QEMU are exact, so a change that adds instructions fails here. `make arm ARGS=--record` renews them."""

import json
from functools import cache

import pytest
from checks import require
from targets.support import runnable

from benchmarks import arm, tiny

RECORDED = json.loads(arm.RECORD.read_text())
# In millions of instructions, for CMSIS-NN's best build of the same layers.
CMSIS_NN = {"kws": 7.44, "resnet8": 24.73, "wake_words": 23.63, "autoencoder": 0.54}


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    return cache(lambda *case: tmp_path_factory.mktemp("counted"))


@pytest.fixture(scope="module")
def measured(folder_of):
    @cache
    def measure(name, target, mode="int8"):
        found = arm.measure(name, runnable(target), mode, folder_of(name, target, mode))
        assert found["instructions"] <= 1.02 * RECORDED[f"{name} {target} {mode}"]
        return found

    return measure


@pytest.mark.parametrize("name", CMSIS_NN)
@pytest.mark.long(keep=1)
def test_a_cortex_m4_executes_fewer_than_with_cmsis_nn(measured, name):
    assert measured(name, "cortex-m4")["instructions"] * 1.1 <= CMSIS_NN[name] * 1e6
    assert measured(name, "cortex-m4")["code"] <= 8000


def test_wake_words_fits_a_small_chip(measured):
    assert measured("wake_words", "cortex-m4")["memory"] <= 32_000


@pytest.mark.long
def test_odd_channels_are_no_cliff(measured):
    on_m4 = measured("odd_channels", "cortex-m4")
    assert on_m4["instructions"] <= 2.3 * on_m4["multiply_adds"]
    in_int8, in_float = (
        measured("odd_channels", "android-arm64", mode)["instructions"] for mode in ("int8", "float32")
    )
    assert in_int8 < 0.45 * in_float


@pytest.mark.parametrize(
    ("target", "most"),
    [("cortex-m55", 1.7e6), ("android-arm64", 0.55e6), ("android-arm64-neon", 1.25e6), ("android-armv7", 1.9e6)],
)
@pytest.mark.long(keep=2)
def test_the_keyword_spotter(measured, target, most):
    assert measured("kws", target)["instructions"] <= most


def test_one_row_in_int4(measured):
    assert measured("linear", "android-arm64", "int4")["instructions"] <= 0.25 * arm.INT4_WIDTH**2


def test_the_int8_loop_keeps_a_neoverse_n1_busy(measured, folder_of):
    require("llvm-mca")
    measured("kws", "android-arm64-dotprod")
    assert arm.multiply_adds_a_cycle(folder_of("kws", "android-arm64-dotprod", "int8")) >= 27


def test_bench_counts_by_module_and_says_that_it_is_not_time(cli, measured, folder_of):
    total, folder = measured("kws", "cortex-m4")["instructions"], folder_of("kws", "cortex-m4", "int8")
    status, out, _ = cli("bench", folder)
    rows = {
        row[2]: int(row[0].replace(",", "")) for row in map(str.split, out.splitlines()) if row[1:] and "%" in row[1]
    }
    assert status == 0 and f"{total:,} in total" in out and "not time" in out
    assert rows.keys() >= {"0", "3.0", "6.3", "9"} and rows["3.3"] > rows["3.0"] > rows["9"]
    assert sum(rows.values()) == pytest.approx(total, rel=0.002)
    cli("bench", folder, "--threads", "2").assert_failed("one thread")


def test_each_model_has_its_counts_recorded():
    assert {f"{name} {target} int8" for name in tiny.MODELS for target in arm.IN_INT8} <= RECORDED.keys()
