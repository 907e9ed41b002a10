"""`rushlight build`."""

import re
import signal

import numpy as np
import pytest
import torch
import transformers
from checks import assert_close
from product.support import FILES, contents
from torch import nn

import rushlight
from rushlight.check import verdict as checking
from rushlight.driver import build as driver
from rushlight.toolchain.targets import Target

MODEL_FILE = """
import torch

def make():
    return torch.nn.Softmax(1), torch.ones(2, 4)
"""


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "1 [bold]é model.py"
    path.write_text(MODEL_FILE)
    return f"{path}:make"


def test_a_python_file_builds_with_progress_and_four_figures(cli, model, tmp_path):
    folder = tmp_path / "new" / "[red]*\\ 'é\""
    status, out, err = cli("build", model, "-o", folder)
    assert status == 0
    assert re.search("Tracing.*Compiling.*Checking", err, re.DOTALL)
    assert str(folder) in out
    assert f"code size  {(folder / 'libmodel.so').stat().st_size / 1000:.1f} KB" in out
    assert re.search(r"weights +\d+ B\n +workspace +\d+ B\n +error +\d\.\de[-+]\d\d", out)
    assert set(contents(folder)) == FILES


def test_an_archive_builds(cli, scorer, tmp_path):
    torch.export.save(torch.export.export(scorer.model, scorer.inputs), tmp_path / "scorer.pt2")
    folder = tmp_path / "out"
    assert cli("build", tmp_path / "scorer.pt2", "-o", folder, "--name", "scorer", "--target", "portable").status == 0
    assert (folder / "libscorer.a").is_file()
    scorer.assert_matches(rushlight.load(folder))


def test_a_hugging_face_model_builds_at_the_given_shape(cli, tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    bert = transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=20, **sizes)).eval()
    bert.save_pretrained(tmp_path / "bert")
    assert cli("build", f"hf:{tmp_path / 'bert'}", "-o", tmp_path / "out", "--shape", "input_ids=2x3").status == 0
    ids, mask = torch.randint(20, (2, 3)), torch.tensor([[1, 1, 1], [1, 1, 0]])
    assert_close(rushlight.load(tmp_path / "out")(input_ids=ids, attention_mask=mask), bert(ids, mask).logits)


def test_an_archive_in_training_mode_is_refused(cli, tmp_path):
    torch.export.save(torch.export.export(nn.Dropout(), (torch.ones(3),)), tmp_path / "model.pt2")
    cli("build", tmp_path / "model.pt2", "-o", tmp_path / "out").assert_failed("model.eval()")


def test_a_library_that_cannot_run_here_is_built_and_said_to_be_unchecked(cli, model, tmp_path, monkeypatch):
    monkeypatch.setattr(Target, "runs_here", lambda target: False)
    status, out, _ = cli("build", model, "-o", tmp_path / "out", "--target", "portable")
    assert status == 0
    assert "not checked" in out
    assert_close(rushlight.load(tmp_path / "out")(np.zeros((2, 4))), np.full((2, 4), 0.25, np.float32))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--name", "2fast"], "cannot start a C identifier"),
        (["--name", "a/b"], "cannot start a C identifier"),
        (["--name", "example"], "is taken"),
        (["--name", "rl_run"], "is taken"),
        (["--target", "z80"], "choose from native"),
        (["--shape", "x=1x2"], "only to hf: models"),
    ],
)
def test_bad_options_are_refused(cli, model, tmp_path, options, message):
    cli("build", model, "-o", tmp_path / "out", *options).assert_failed(message)
    assert not (tmp_path / "out").exists()


def test_a_missing_model_is_named(cli, tmp_path):
    cli("build", tmp_path / "absent.pt2", "-o", tmp_path / "out").assert_failed("absent.pt2")


@pytest.mark.parametrize(
    ("output", "message"),
    [("file", "must be a folder"), ("file/out", "cannot write to"), ("x" * 300, "cannot write to")],
)
def test_an_unwritable_output_is_refused(cli, model, tmp_path, output, message):
    (tmp_path / "file").write_text("mine")
    cli("build", model, "-o", tmp_path / output).assert_failed(message)
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_build_and_leaves_the_folder_as_it_was(cli, model, folder, monkeypatch, stop):
    before = contents(folder)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell has background jobs ignore it.
    monkeypatch.setattr(checking, "self_check", lambda *_: signal.raise_signal(stop))
    outcome = cli("build", model, "-o", folder)
    outcome.assert_failed(f"interrupted by {stop.name}")
    assert outcome.status == 128 + stop
    assert contents(folder) == before


def test_even_a_fault_in_the_compiler_gives_no_traceback(cli, model, tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "compile_plans", lambda *_: 1 / 0)
    cli("build", model, "-o", tmp_path / "new" / "out").assert_failed("ZeroDivisionError")
    assert not (tmp_path / "new").exists()


PAIR_FILE = """
def make():
    import torch
    return lambda x, more: x * more["scale"][torch.arange(x.shape[0])], (torch.ones(1, 4), {"scale": torch.ones(1, 1)})
"""


@pytest.fixture
def pair(tmp_path):
    (tmp_path / "pair.py").write_text(PAIR_FILE)
    return f"{tmp_path / 'pair.py'}:make"


def test_axes_vary_by_a_flag(cli, pair, tmp_path):
    outcome = cli("build", pair, "-o", tmp_path / "out", "--dynamic", "0=6", "--dynamic", "x: -1 = 3..9")
    assert outcome.status == 0
    for line in ("n0 from 1 to 6 (axis 0 of x, axis 0 of more.scale)", "n1 from 3 to 9", "against PyTorch"):
        assert line in outcome.out
    library = rushlight.load(tmp_path / "out")
    for rows, columns in ((1, 3), (6, 9)):
        x, scale = torch.randn(rows, columns), torch.randn(rows, 1)
        assert_close(library(x, {"scale": scale}), x * scale)
    with pytest.raises(rushlight.Error, match="1 to 6, 3 to 9"):
        library(torch.ones(7, 4), {"scale": torch.ones(7, 1)})


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("batch", "write INPUT:AXIS=MAX"),
        ("0=5..2", "write INPUT:AXIS=MAX"),
        ("y:0=4", "only x, more.scale"),
        ("2=4", "no axis 2"),
        ("x:1=3", "has size 4"),
    ],
)
def test_a_bad_axis_is_refused(cli, pair, tmp_path, flag, message):
    cli("build", pair, "-o", tmp_path / "out", "--dynamic", flag).assert_failed(message)


def test_the_summary_of_an_archive_names_its_graph_as_the_oracle(cli, tmp_path):
    torch.export.save(torch.export.export(torch.nn.ReLU(), (torch.ones(2),)), tmp_path / "model.pt2")
    assert "against the model's graph" in cli("build", tmp_path / "model.pt2", "-o", tmp_path / "out").out
