"""`rushlight run` and `rushlight bench`."""

import re
import sys

import numpy as np
import pytest
import torch
from checks import assert_close
from product.support import output_of

import rushlight
from rushlight.cli import bench
from rushlight.loader.folder import read_manifest
from rushlight.report.hot_spots import TimedStep


@pytest.fixture
def inputs(scorer, tmp_path):
    paths = [tmp_path / "features.npy", tmp_path / "ids.npy"]
    for path, tensor in zip(paths, scorer.inputs, strict=True):
        np.save(path, tensor.numpy())
    return paths


def test_run_takes_inputs_and_saves_outputs_in_order(cli, scorer, inputs, tmp_path):
    assert cli("run", scorer.folder, *inputs, "-o", tmp_path / "results").status == 0
    with np.load(tmp_path / "results") as results:
        assert_close(list(results.values()), scorer.model(*scorer.inputs))


def test_run_keeps_the_order_of_more_than_ten_outputs(cli, tmp_path):
    rushlight.build(lambda: {f"{99 - number}": torch.tensor(number) for number in range(12)}, (), tmp_path)
    assert cli("run", tmp_path, "-o", tmp_path / "out.npz").status == 0
    with np.load(tmp_path / "out.npz") as results:
        assert list(results.values()) == list(range(12))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(b""), "not a whole .npy file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "not a whole .npy file"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"}", b" ")), "not a whole .npy file"),
        (lambda path: path.write_text("1,2,3,4\n"), "not a whole .npy file"),
        (lambda path: np.save(path, np.array([{}])), "not a whole .npy file"),
        (lambda path: np.save(path, np.zeros(3)), "input 'features' must have shape (2, 4), not (3,)"),
    ],
)
def test_run_refuses_a_bad_input_file_and_keeps_the_last_results(cli, scorer, inputs, tmp_path, spoil, message):
    (tmp_path / "out.npz").write_text("last results")
    spoil(inputs[0])
    cli("run", scorer.folder, *inputs, "-o", tmp_path / "out.npz").assert_failed(message)
    assert (tmp_path / "out.npz").read_text() == "last results"


def test_run_names_the_inputs_that_it_wants(cli, scorer, inputs, tmp_path):
    cli("run", scorer.folder, inputs[0], "-o", tmp_path / "out.npz").assert_failed("2 inputs (features, ids), not 1")


def test_run_refuses_an_unwritable_output(cli, scorer, inputs, tmp_path):
    cli("run", scorer.folder, *inputs, "-o", tmp_path / "absent" / "out.npz").assert_failed("cannot write")


def test_bench_gives_the_latency_in_total_and_by_module(cli, scorer, monkeypatch):
    monkeypatch.setattr(bench, "_SECONDS", 0)
    status, out, _ = cli("bench", scorer.folder, "--threads", 2)
    assert status == 0
    assert re.search(r"[um]s +[\d.]+% +[\d.]+ G(B|FLOP)/s +\d+% +head +linear", out)
    assert re.search(r"Peak of a core: \d+ GFLOP/s", out)
    assert re.search(r"Latency: [\d.]+ [um]s", out)


def test_bench_lists_the_slowest_modules_first_and_totals_by_operator(cli, tmp_path, monkeypatch):
    model = torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(20)))
    rushlight.build(model, torch.randn(3, 4), tmp_path)
    steps = read_manifest(tmp_path)["entries"]["forward"]["steps"]
    assert {(step["flops"], step["bytes"]) for step in steps} == {(2 * 3 * 4 * 4, 4 * (12 + 4 * 16 + 4 + 12))}
    timed = [TimedStep.of(step, (place + 1) * 1e-6, 1) for place, step in enumerate(steps)]
    monkeypatch.setattr(bench, "step_times", lambda *_: timed)
    monkeypatch.setattr(bench, "_SECONDS", 0)
    brief, whole = (cli("bench", tmp_path, *flags).out for flags in ([], ["--all"]))
    assert re.findall(r"% +(\d+) +linear", whole) == [str(place) for place in range(19, -1, -1)]
    assert re.search(r"15.0 us .* 5 more", brief)
    assert re.search(r"210.0 us +100.0% .* linear +20", brief)


def test_bench_refuses_what_it_cannot_measure(cli, folder):
    cli("bench", folder, "--threads", 0).assert_failed("threads must be a whole number")
    cli("bench", folder / "model.h").assert_failed("is not a folder")
    cli("bench", folder.parent).assert_failed("has no manifest.json")
    (folder / "model.c").unlink()
    cli("bench", folder).assert_failed("model.c is missing")


def test_loading_and_running_never_import_torch(scorer):
    script = """
import sys, numpy, rushlight, rushlight.cli.main
scores, doubled = rushlight.load(sys.argv[1])(numpy.zeros((2, 4)), [1, 2])
print(*doubled, "torch" in sys.modules, "sympy" in sys.modules)
"""
    assert output_of(sys.executable, "-c", script, scorer.folder) == "2 4 False False\n"
