"""`rushlight show`."""

import re

import pytest
from typer.testing import CliRunner

import rushlight
from rushlight.cli.main import app
from rushlight.passes.order import OPTIMIZE, STRUCTURE

SOURCE = """
import torch
from torch import nn

def tiny():
    return nn.Sequential(nn.Sequential(nn.Linear(4, 8)), nn.ReLU()).eval(), (torch.randn(2, 4),)
"""


@pytest.fixture
def show(tmp_path):
    (tmp_path / "shown.py").write_text(SOURCE)
    runner = CliRunner()
    return lambda *options: (
        runner.invoke(app, ["show", f"{tmp_path}/shown.py:tiny", *options], catch_exceptions=False).stdout
    )


def test_it_prints_text_that_parses(show):
    text = show()
    assert str(rushlight.parse(text)) == text
    assert rushlight.parse(text).methods() == {path: ["forward"] for path in ("", "0", "0.0", "1")}


def test_the_table_has_layers_as_leaves(show):
    rows = [line.split()[0:3:2] for line in show("--table").splitlines()[2:]]
    assert rows == [["placeholder", "input"], ["call_module", "0.0"], ["call_module", "1"], ["output", "output"]]


@pytest.mark.parametrize("name", ["capture", *STRUCTURE, *OPTIMIZE])
def test_it_stops_after_any_pass(show, name):
    text = show("--after", name)
    assert ("reference(path='0.0.weight')" in text) == (name == "capture")
    assert ("fn @0.0.forward" in text) == (name in list(STRUCTURE)[list(STRUCTURE).index("register-methods") :])
    assert show("--after", name, "--table").splitlines()[-1].startswith("output")


def test_a_wrong_name_lists_the_passes(show):
    with pytest.raises(rushlight.Error, match="choose from capture, explicit-self"):
        show("--after", "lift")


def test_it_writes_a_page(show, tmp_path):
    assert show("--html", str(tmp_path / "page.html")) == ""
    assert "shown.py:tiny</title>" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_axes_vary_by_a_flag(show):
    assert "dim n0 = 2 in (1, 8)" in show("--dynamic", "0=8")


def test_after_lower_it_prints_each_steps_kernel_buffers_and_cost(show):
    text = show("--after", "lower", "--target", "cortex-m4")
    assert "arm with scalar" in text
    assert re.search(r"rl_f32_matmul  # aten.linear in 0.0, 1 unit, ~[\d,]+ cycles\n +x = in0: f32\[1,2,4\]", text)
    assert "rl_int8_dynamic_product" in show("--after", "lower", "--quantize", "int8")
    assert "dequantize" in show("--after", "quantize", "--quantize", "int8")
