"""However a build ends, its folder holds one whole library, and other people's files are as they were."""

import itertools
import multiprocessing
import os
import shutil
import signal
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from product.support import FILES, Apply, contents, output_of, refusal

import rushlight
from rushlight.check import verdict as checking
from rushlight.driver.publish import check_folder, publish, staging
from rushlight.loader.folder import read_manifest
from rushlight.toolchain.cache import cached_file

# A forked process need not import torch again.
fork = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def run_at_once(*jobs):
    processes = [fork.Process(target=job) for job in jobs]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def publish_copy(built, folder):
    """The end of a build, without the compiling."""
    with staging(folder) as stage:
        shutil.copytree(built.folder, stage, dirs_exist_ok=True)
        publish(stage, folder, read_manifest(built.folder))


def stop_at_rename(patch, number, stop):
    renames, rename = itertools.count(), Path.rename
    patch.setattr(Path, "rename", lambda *paths: stop() if next(renames) == number else rename(*paths))


def interrupt():
    raise KeyboardInterrupt


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_failed_build_leaves_the_previous_output(folder):
    before = contents(folder)
    assert "does not match" in refusal(Apply(lambda x: x + torch.compiler.is_exporting()), torch.ones(2), folder)
    assert contents(folder) == before


@pytest.mark.parametrize("moment", range(2 * len(FILES) + 1))
def test_an_interrupt_while_files_are_replaced_leaves_the_previous_output(folder, retrained, monkeypatch, moment):
    before = contents(folder)
    stop_at_rename(monkeypatch, moment, interrupt)
    with pytest.raises(KeyboardInterrupt):
        publish_copy(retrained, folder)
    assert contents(folder) == before


def test_an_interrupted_first_build_leaves_nothing(scorer, tmp_path, monkeypatch):
    stop_at_rename(monkeypatch, 3, interrupt)
    with pytest.raises(KeyboardInterrupt):
        publish_copy(scorer, tmp_path / "new" / "out")
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("moment", [0, 1, 2, 7, 2 * len(FILES)])
def test_a_kill_while_files_are_replaced_leaves_the_previous_library(scorer, folder, retrained, monkeypatch, moment):
    with monkeypatch.context() as patch:
        stop_at_rename(patch, moment, die)
        assert run_at_once(partial(publish_copy, retrained, folder)) == [-signal.SIGKILL]
    scorer.assert_matches(rushlight.load(folder))
    check_folder(folder, "model")
    publish_copy(retrained, folder)
    assert contents(folder) == contents(retrained.folder)


def test_the_next_build_clears_a_killed_ones_files_and_not_a_running_ones(scorer, retrained, folder, monkeypatch):
    with staging(folder) as running:
        with monkeypatch.context() as patch:
            patch.setattr(checking, "self_check", die)
            assert run_at_once(lambda: rushlight.build(torch.neg, torch.ones(2), folder)) == [-signal.SIGKILL]
        assert len(contents(folder)) == len(FILES) + 2
        scorer.assert_matches(rushlight.load(folder))
        publish_copy(retrained, folder)
        assert set(contents(folder)) == {*FILES, running.name}


@pytest.mark.parametrize("file", sorted(FILES - {"CMakeLists.txt"}))
def test_a_foreign_file_is_not_overwritten(tmp_path, file):
    (tmp_path / file).write_text("{}")
    assert f"holds {file}," in refusal(torch.neg, torch.ones(2), tmp_path)
    assert contents(tmp_path) == {file: b"{}"}


def test_a_folder_in_place_of_a_built_file_is_not_deleted(folder):
    (folder / "example.c").unlink()
    (folder / "example.c" / "mine").mkdir(parents=True)
    assert "holds example.c," in refusal(torch.neg, torch.ones(2), folder)
    assert (folder / "example.c" / "mine").is_dir()


def test_other_files_survive_builds_under_any_name(scorer, folder):
    (folder / "notes.txt").write_text("mine")
    (folder / "taken.h").write_text("mine")
    assert "holds taken.h," in refusal(torch.neg, torch.ones(2), folder, name="taken")
    rushlight.build(torch.neg, torch.ones(2), folder, name="second")
    publish_copy(scorer, folder)
    scorer.assert_matches(rushlight.load(folder))
    assert (folder / "notes.txt").read_text() == (folder / "taken.h").read_text() == "mine"


def test_builds_at_once_share_one_folder_and_a_cold_cache(tmp_path, monkeypatch):
    def build(factor):
        library = rushlight.build(lambda x: x * factor, torch.ones(2), tmp_path / "out")
        assert library([1.0, 1.0]).tolist() == [factor, factor]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert run_at_once(*(partial(build, factor) for factor in (2, 3, 4))) == [0, 0, 0]
    assert set(contents(tmp_path / "out")) == FILES
    assert rushlight.load(tmp_path / "out")([1.0, 1.0])[0] in (2, 3, 4)


def test_a_reader_never_sees_half_of_a_build(scorer, retrained, folder):
    def write():
        for built in [retrained, scorer] * 30:
            publish_copy(built, folder)

    def read():
        for _ in range(100):
            rushlight.load(folder)

    assert run_at_once(write, write, read) == [0, 0, 0]


def test_a_file_that_was_cut_off_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert run_at_once(lambda: cached_file("key", ".txt", lambda path: die(path.write_text("ha")))) == [-signal.SIGKILL]
    assert cached_file("key", ".txt", lambda path: path.write_text("whole")).read_text() == "whole"


def test_builds_are_repeatable_byte_for_byte(cli, tmp_path, monkeypatch):
    source = """
import torch
from torch import nn

class Net(nn.Sequential):
    def forward(self, x):
        return super().forward(x).softmax(1).sin() + x.mean(), x.max(1)

def make():
    torch.manual_seed(0)
    return Net(nn.Conv2d(3, 4, 3), nn.GELU(), nn.MaxPool2d(2), nn.Linear(3, 2)), torch.randn(1, 3, 8, 8)
"""
    here, there = tmp_path / "here", tmp_path / "somewhere else"
    for each in (here, there):
        each.mkdir()
        (each / "net.py").write_text(source)
    assert cli("build", here / "net.py:make", "-o", here / "out").status == 0
    monkeypatch.setenv("PYTHONHASHSEED", "12345")
    output_of(sys.executable, "-m", "rushlight", "build", "net.py:make", "-o", "out", folder=there)
    assert contents(here / "out") == contents(there / "out")
