"""A library under a server's habits: few packages, no place to write, files that change, forks and copies."""

import copy
import json
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
import zlib
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from product.support import output_of
from torch import nn

import rushlight
from rushlight import c_source, host, large_files
from rushlight.loader import api
from rushlight.loader import folder as folders
from rushlight.loader.folder import PREVIOUS, _generation
from rushlight.toolchain.cache import cached_file

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
X = np.linspace(-1, 1, 256 * 256, dtype=np.float32).reshape(256, 256)


class Counter(nn.Module):
    """Its two counts agree, except in the middle of a call."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(256, 256)
        self.register_buffer("begun", torch.zeros(1))
        self.register_buffer("ended", torch.zeros(1))

    def forward(self, x):
        self.begun += 1
        y = self.layer(self.layer(x * self.begun.sign()))
        self.ended += y.abs().sum().sign()
        return y, self.begun + 0, self.ended + 0


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    rushlight.build(Counter(), X, folder := tmp_path_factory.mktemp("counter"))
    return folder


@pytest.fixture(scope="module")
def packed_counter(full_runtime, tmp_path_factory):
    rushlight.pack(Counter(), X, runtime=full_runtime, out=(file := tmp_path_factory.mktemp("packed") / "model"))
    return file


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :]


def test_the_numbers_of_the_api_are_those_of_the_c():
    in_c = c_source.constants("runtime/c/rushlight.h")
    statuses = {name: number for name, number in vars(api).items() if name.startswith("BAD_")}
    assert len(statuses) == 9
    assert statuses == {name: in_c[f"rushlight_{name}"] for name in statuses}
    assert c_source.ALIGNMENT == api.ALIGNMENT
    assert c_source.constants("kernels/threads.h")["RL_MOST_THREADS"] == api.MOST_THREADS


def test_loading_needs_numpy_alone_and_writes_and_starts_nothing(counter, packed_counter, full_runtime):
    program = f"""
import sys
class OnlyNumPy:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in {{"numpy", "rushlight", *sys.stdlib_module_names}} - {{"fcntl"}}:
            raise ModuleNotFoundError(name)
def forbid(event, arguments):
    writes = event == "open" and isinstance(arguments[0], str) and arguments[2] & 3
    assert not writes and event not in ("subprocess.Popen", "os.mkdir"), (event, arguments)
sys.dont_write_bytecode = True
sys.meta_path.insert(0, OnlyNumPy())
sys.addaudithook(forbid)
import numpy as np, rushlight
for library in rushlight.load({str(counter)!r}, 2), rushlight.load({str(full_runtime)!r}, 2, {str(packed_counter)!r}):
    print(library(np.ones((256, 256)))[1])
"""
    assert output_of(sys.executable, "-c", program).split() == ["[1.]", "[1.]"]


def test_where_memory_cannot_be_loaded_a_temporary_copy_is(scorer, monkeypatch, tmp_path):
    monkeypatch.setattr(host, "_open_from_memory", lambda *_: None)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    scorer.assert_matches(rushlight.load(scorer.folder))
    assert not [*tmp_path.iterdir()]


def test_a_folder_with_no_compiled_pool_still_has_threads(scorer, folder):
    (folder / "rushlight_pool.bin").unlink()
    scorer.assert_matches(rushlight.load(folder, threads=2))


def test_writing_over_the_files_leaves_a_loaded_library_as_it_was(scorer, retrained, folder):
    library, mapped = rushlight.load(folder, threads=2), rushlight.load(folder, mapped=True)
    scorer.assert_matches(mapped)
    shutil.copyfile(retrained.folder / "model.weights", folder / "model.weights")
    retrained.assert_matches(mapped)
    for file in folder.iterdir():
        file.write_bytes(b"")
    scorer.assert_matches(library)


@pytest.mark.parametrize("file", ["model.weights", "libmodel.so", "rushlight_pool.bin"])
def test_a_flipped_bit_or_half_a_download_is_refused(folder, file):
    whole = (folder / file).read_bytes()
    half = whole[: len(whole) // 2].ljust(len(whole), b"\0")
    resumed = [whole[: len(whole) // 2] + whole[start:] for start in (0, len(whole) // 2 - 512)]
    shifted = [each for each in (*resumed, whole.replace(b"\0", b"\r\0", 1)) if not each.startswith(whole)]
    for content in (half, *shifted, *(flipped(whole, place) for place in range(0, len(whole), len(whole) // 60))):
        (folder / file).write_bytes(content)
        with pytest.raises(rushlight.Error, match=file):
            rushlight.load(folder, threads=2)


def test_a_flipped_bit_in_a_model_file_is_refused(full_runtime, packed_counter, tmp_path):
    whole, file = packed_counter.read_bytes(), tmp_path / "model"
    for place in (*range(130), *range(130, len(whole), len(whole) // 20), len(whole) - 1):
        file.write_bytes(flipped(whole, place))
        with pytest.raises(rushlight.Error, match="model"):
            rushlight.load(full_runtime, model=file)


@pytest.mark.parametrize("has_threads", [True, False])
@pytest.mark.parametrize("size", [0, 1, 100, 101, 300, 1234])
def test_a_file_is_read_and_summed_in_pieces_as_it_is_whole(size, has_threads, monkeypatch, tmp_path):
    monkeypatch.setattr(large_files, "PIECE_BYTES", 100)
    if not has_threads:
        monkeypatch.setattr(threading.Thread, "start", Mock(side_effect=RuntimeError("can't start new thread")))
    (tmp_path / "file").write_bytes(content := np.random.default_rng(size).bytes(size))
    with (tmp_path / "file").open("rb") as file:
        assert large_files.read_into(room := memoryview(bytearray(size + 250)), file) == size
    assert room[:size] == content
    assert large_files.crc32(room[:size], 77) == zlib.crc32(content, 77)


def test_a_manifest_that_is_missed_in_two_builds_does_not_pass_for_one(folder):
    """A reader may look just as a build moves it, and again just as the next build does."""
    (folder / "manifest.json").unlink()
    os.utime(folder, ns=(0, 0))
    during_one = _generation(folder)
    assert _generation(folder) == during_one
    (folder / "model.weights").rename(folder / "moved")
    assert _generation(folder) != during_one


def test_a_build_that_starts_during_one_look_at_the_folder_and_ends_before_the_next_is_noticed(folder, monkeypatch):
    previous, identity = folder / PREVIOUS, folders._identity

    def look_and_build(path):
        found = identity(path)
        if path.parent == previous:
            previous.mkdir()
            shutil.copy((folder / "manifest.json").rename(previous / "manifest.json"), folder)
        return found

    with monkeypatch.context() as patch:
        patch.setattr(folders, "_identity", look_and_build)
        before = _generation(folder)
    shutil.rmtree(previous)
    assert _generation(folder) != before


def test_c_verifies_the_weights(folder):
    (folder / "verify.c").write_text("""
        #include <stdio.h>
        #include "model.h"
        int main(void) {
            static unsigned char weights[model_WEIGHTS_BYTES];
            size_t bytes = fread(weights, 1, sizeof weights, fopen("model.weights", "rb")), missed = 0;
            for (size_t bit = 0; bit < 8 * bytes; bit++) {
                weights[bit / 8] ^= 1 << bit % 8;
                missed += model_verify_weights(weights, bytes) != model_BAD_WEIGHTS;
                weights[bit / 8] ^= 1 << bit % 8;
            }
            printf("%d %d %zu", model_verify_weights(weights, bytes), model_verify_weights(weights, bytes - 1), missed);
        }""")
    output_of("cc", "-Wall", "-Wextra", "-Werror", "verify.c", folder=folder)
    assert output_of("./a.out", folder=folder) == "0 2 0"


def spoiled(value):
    """It, with each field or item in turn left out or of another type."""
    for key in value if isinstance(value, dict) else range(min(len(value), 1)):
        for other in (None, "x", -1, *(spoiled(value[key]) if isinstance(value[key], dict | list) else ())):
            (changed := value.copy())[key] = other
            yield changed
        (changed := value.copy()).pop(key)
        yield changed


@pytest.mark.parametrize("has_checksum", [True, False])
def test_a_damaged_manifest_is_refused_or_does_no_harm(scorer, folder, has_checksum):
    manifest, refused = json.loads((folder / "manifest.json").read_text()), 0
    for field in ("buffers", "operators", *["interface_crc32"] * (not has_checksum)):
        del manifest[field]
    for each in spoiled(manifest):
        (folder / "manifest.json").write_text(json.dumps(each))
        try:
            library = rushlight.load(folder)
        except rushlight.Error:
            refused += 1
            continue
        if has_checksum:
            scorer.assert_matches(library)
    assert refused > 50


@pytest.mark.parametrize("command", ["size", "bench"])
def test_a_command_names_a_damaged_manifest(cli, folder, command):
    (folder / "manifest.json").write_text((folder / "manifest.json").read_text().replace('"steps"', '"stops"'))
    cli(command, folder).assert_failed("manifest.json is damaged: it lacks a field 'steps'")


def test_a_damaged_file_in_the_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for damaged in ("wh", "whale", ""):
        path = cached_file("key", ".txt", lambda path: path.write_text("whole"))
        assert path.read_text() == "whole"
        path.write_text(damaged)


def test_a_fork_during_a_call_gives_the_child_a_whole_state_and_threads(counter):
    library, stop = rushlight.load(counter, threads=2), threading.Event()
    expected = library(X)[0]

    def call():
        while not stop.is_set():
            library(X)

    (caller := threading.Thread(target=call)).start()
    try:
        for _ in range(10):
            if not (child := os.fork()):
                signal.alarm(60)
                y, begun, ended = library(X)
                has_threads = len([*Path("/proc/self/task").iterdir()]) == 2
                os._exit(0 if np.array_equal(y, expected) and begun == ended and has_threads else 1)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        caller.join()


def test_a_fork_does_not_wait_for_a_call_that_has_no_state(scorer):
    library, entered, leave = rushlight.load(scorer.folder), threading.Event(), threading.Event()

    def in_a_call():
        with library.entry(None).context._turn:
            entered.set()
            leave.wait()

    threading.Thread(target=in_a_call, daemon=True).start()
    entered.wait()
    (child := multiprocessing.get_context("fork").Process(target=scorer.assert_matches, args=[library])).start()
    child.join(60)
    leave.set()
    assert child.exitcode == 0


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
@pytest.mark.parametrize("is_packed", [False, True])
def test_a_copy_goes_on_from_the_same_state_by_itself(counter, full_runtime, packed_counter, clone, is_packed):
    library = rushlight.load(full_runtime, 2, packed_counter) if is_packed else rushlight.load(counter, 2, mapped=True)
    expected, _ = library(X)[0], library(X)
    other = clone(library)
    assert [other(X)[1], other(X)[1], library(X)[1]] == [3, 4, 3]
    del library
    other.reset()
    assert other(X)[1] == 1
    assert np.array_equal(other(X)[0], expected)


def test_copies_share_the_code_which_may_hold_the_weights():
    library = rushlight.build(nn.Linear(2, 2), torch.ones(2), embed_weights=True)
    assert copy.copy(library).entry(None).context.library is library.entry(None).context.library


def test_a_pickle_holds_the_whole_library_and_its_noise():
    library = rushlight.build(lambda x: x + torch.rand(2), torch.zeros(2))
    library.seed(5)
    first = library([0.0, 0.0])
    other, entry = pickle.loads(pickle.dumps(library)), pickle.loads(pickle.dumps(library.entries["forward"]))
    assert other([0.0, 0.0]).tolist() == entry([0.0, 0.0]).tolist() == library([0.0, 0.0]).tolist() != first.tolist()
    other.reset()
    assert other([0.0, 0.0]).tolist() == first.tolist()


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    """It counts up to its input, one at a time."""

    def count(limit):
        return torch.while_loop(lambda done: done < limit, lambda done: (done + 1,), (torch.tensor(0),))[0]

    rushlight.build(count, torch.tensor(3), folder := tmp_path_factory.mktemp("endless"))
    return folder


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_run_stops_inside_a_long_call_and_keeps_the_previous_output(endless, tmp_path, stop):
    np.save(tmp_path / "limit.npy", np.array(2**62))
    (tmp_path / "out.npz").write_text("previous")
    command = [sys.executable, "-m", "rushlight", "run", endless, "limit.npy", "-o", "out.npz"]
    allow = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=allow, env=one_thread) as run:
        try:
            while run.poll() is None and len([*Path(f"/proc/{run.pid}/task").iterdir()]) < 2:
                time.sleep(0.05)
            time.sleep(0.2)
            run.send_signal(stop)
            assert run.communicate(timeout=60)[1].decode() == f"error: interrupted by {stop.name}\n"
        finally:
            run.kill()
    assert run.returncode == 128 + stop
    assert (tmp_path / "out.npz").read_text() == "previous"


def test_named_results_can_leave_a_worker_process():
    results = pickle.loads(pickle.dumps(rushlight.build(lambda x: x.max(0), torch.ones(2))(torch.tensor([1.0, 3]))))
    assert (results.values, results.indices) == (3, 1)


def test_a_failed_write_keeps_the_previous_output(cli, counter, tmp_path, monkeypatch):
    def fill_the_disk(file, *arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    np.save(tmp_path / "x.npy", X)
    (tmp_path / "out.npz").write_text("previous")
    monkeypatch.setattr(np, "savez", fill_the_disk)
    cli("run", counter, tmp_path / "x.npy", "-o", tmp_path / "out.npz").assert_failed("No space left")
    assert {each.name for each in tmp_path.iterdir()} == {"x.npy", "out.npz"}
    assert (tmp_path / "out.npz").read_text() == "previous"
