"""`size` on a model file."""

import json

import pytest
import torch
from runtime.tour import Cache
from torch import nn

import rushlight
from rushlight.model_file import read_header


@pytest.fixture(scope="module")
def file(full_runtime, tmp_path_factory):
    model, path = nn.Sequential(nn.Linear(100, 32), nn.Tanh(), nn.Linear(32, 16)), tmp_path_factory.mktemp("f") / "m"
    rushlight.pack(model, torch.ones(8, 100), runtime=full_runtime, out=path)
    return path


def report_of(cli, file):
    report = json.loads(cli("size", file, "--json").out)
    for view in ("kernels", "operators", "modules"):
        sums = {name: sum(account[view].values()) for name, account in report.items()}
        assert (sums["code"], sums["weights"]) == (0, file.stat().st_size)
        assert sums["workspace"] + sums["state"] == read_header(file).workspace_bytes
    return report


def test_each_layer_pays_for_its_weights_and_its_step(cli, file):
    report = report_of(cli, file)
    rows = {(each["module"], each["symbol"]): each for each in report["weights"]["charges"]}
    assert (rows["0", ""]["bytes"], rows["2", ""]["bytes"]) == (4 * 101 * 32, 4 * 33 * 16)
    assert (rows["0", ""]["kernel"], rows["0", ""]["operator"]) == ("rl_f32_matmul", "aten::linear")
    assert rows["0", "(steps)"]["bytes"] > rows["2", "(steps)"]["bytes"] > 0  # The first has an activation.
    assert report["workspace"]["modules"] == {"0": 4 * 8 * 32}


def test_state_counts_apart(cli, full_runtime, tmp_path):
    rushlight.pack(model := Cache(), torch.ones(2, 3), runtime=full_runtime, out=tmp_path / "m")
    assert report_of(cli, tmp_path / "m")["state"]["bytes"] == sum(each.nbytes for each in model.buffers())


def test_released_files_have_kernels_and_operators(cli, released):
    reports = {each.stem: report_of(cli, each) for each in released.glob("models/*.model")}
    assert reports["winograd_2x2"]["weights"]["kernels"]["rl_f32_winograd_2x2"] > 0.95 * 264_808
    assert reports["static"]["weights"]["operators"].keys() >= {"aten::conv2d", "aten::linear"}
    assert "rl_bound_function" in reports["bound"]["weights"]["kernels"]


def test_budgets_diffs_and_the_page(cli, file, released, tmp_path):
    size, old = file.stat().st_size, released / "models/int8.model"
    assert cli("size", file, "--max", size, "--html", tmp_path / "size.html").status == 0
    assert "aten::linear" in (tmp_path / "size.html").read_text(encoding="utf-8")
    assert "1 over the budget" in cli("size", file, "--max", size - 1).err
    assert f"{size - old.stat().st_size:+,} from" in cli("size", file, "--diff", old).out
    cli("size", file, "--html", file).assert_failed("write the page elsewhere")


def test_a_runtime_and_a_file_count_together(cli, file, released):
    report = json.loads(cli("size", released / "runtime", "--model", file, "--json").out)
    assert report["code"]["bytes"] == (released / "runtime/librushlight.so").stat().st_size
    assert report["weights"]["bytes"] == file.stat().st_size
    cli("size", released / "folders/int8", "--model", file).assert_failed("takes no model file")


def test_what_is_not_a_whole_model_file_is_refused(cli, file, released, tmp_path):
    data, unsealed = file.read_bytes(), (released / "models/int8.model").read_bytes()
    for contents, message in [
        (data[:-8], "cut short"),
        (b"notes", "not a model file"),
        (data[:500] + bytes([data[500] ^ 1]) + data[501:], "does not match its checksum"),
        (unsealed[:48] + b"\xff" * 8 + unsealed[56:], "is damaged"),
    ]:
        (tmp_path / "m").write_bytes(contents)
        cli("size", tmp_path / "m").assert_failed(message)
