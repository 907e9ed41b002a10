"""Threads from Python and from C."""

import gc
import os
import platform
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from checks import require
from product.support import output_of
from torch import nn

import rushlight

X = torch.linspace(-3, 3, 32 * 24 * 24).sin().reshape(1, 32, 24, 24).numpy()


@pytest.fixture(scope="module")
def model():
    layers = [nn.Conv2d(32, 64, 3, padding=1), nn.GELU(), nn.Conv2d(64, 64, 3, padding=1, groups=64), nn.Softmax(1)]
    return nn.Sequential(*layers, nn.Conv2d(64, 8, 1), nn.GroupNorm(2, 8)).eval()


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    rushlight.build(model, X, folder := tmp_path_factory.mktemp("threads"))
    return folder


def tasks():
    return set(Path("/proc/self/task").iterdir())


@pytest.mark.parametrize("threads", [2, 3, 16])
def test_any_number_of_threads_gives_the_same_bits(folder, threads):
    library, expected = rushlight.load(folder, threads), rushlight.load(folder)(X)
    assert all(np.array_equal(library(X), expected) for _ in range(20))


def test_threads_flush_subnormals_when_the_caller_does(tmp_path):
    faint = np.full(2_000_000, 2e-38, np.float32)
    rushlight.build(lambda x: x * 0.5, torch.randn(faint.size), tmp_path)
    library = rushlight.load(tmp_path, 3)
    assert torch.set_flush_denormal(True)
    try:
        flushed = [library(faint) for _ in range(10)]
    finally:
        torch.set_flush_denormal(False)
    assert not np.any(flushed)
    assert np.all([library(faint) for _ in range(10)])


def test_a_model_file_gives_the_same_bits(model, full_runtime, tmp_path):
    expected = rushlight.pack(model, X, runtime=full_runtime, out=tmp_path / "model")(X)
    library = rushlight.load(full_runtime, 3, tmp_path / "model")
    assert all(np.array_equal(library(X), expected) for _ in range(20))


def test_instances_run_at_once(folder):
    libraries, expected = [rushlight.load(folder, 2) for _ in range(3)], rushlight.load(folder)(X)
    with ThreadPoolExecutor(3) as callers:
        assert all(np.array_equal(y, expected) for y in callers.map(lambda library: library(X), libraries * 10))


def test_idle_threads_sleep_and_go_with_their_library(folder):
    before, library = tasks(), rushlight.load(folder, 3)
    library(X)
    helpers = tasks() - before

    def eventually(condition):
        return any(condition() or time.sleep(0.01) for _ in range(1000))

    assert len(helpers) == 2
    assert eventually(lambda: all((each / "stat").read_text().rpartition(")")[2].split()[0] == "S" for each in helpers))
    del library
    gc.collect()
    assert eventually(lambda: not helpers & tasks())


def test_a_forked_child_goes_on_alone(folder):
    library = rushlight.load(folder, 2)
    expected = library(X)
    if not (child := os.fork()):
        os._exit(0 if all(np.array_equal(library(X), expected) for _ in range(5)) else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_a_failure_on_any_thread_is_reported(tmp_path):
    table, ids = nn.Embedding(9, 512), np.ones(512, np.int64)
    rushlight.build(table, ids, tmp_path)
    for place in (0, 300, 511):
        with pytest.raises(rushlight.Error, match="out of range"):
            rushlight.load(tmp_path, 2)(np.where(np.arange(512) == place, 9, ids))


@pytest.mark.parametrize("threads", [0, -1, 1.5, True, "2", 5000])
def test_a_count_that_makes_no_sense_is_refused(folder, threads):
    with pytest.raises(rushlight.Error, match="threads must be a whole number"):
        rushlight.load(folder, threads)


def test_the_pool_is_clean_under_thread_sanitizer(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    sources = [Path(__file__).with_name("threads.c"), "model.c"]
    output_of(
        require("clang"), "-Wall", "-Wextra", "-Werror", "-O1", "-fsanitize=thread", "-I.", *sources, folder=tmp_path
    )
    assert output_of("setarch", platform.machine(), "-R", "./a.out", folder=tmp_path) == ""


def test_the_pools_header_is_valid_cpp(folder):
    assert output_of(require("g++"), "-Wall", "-Werror", "-fsyntax-only", "-xc++", folder / "rushlight_pool.h") == ""
