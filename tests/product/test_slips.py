"""Common slips in using the interface get an Error that says what to do."""

import tomllib
from pathlib import Path

import pytest
import torch
from product.support import refusal
from torch import nn

import rushlight
from rushlight import ir

X = torch.ones(3)


@pytest.mark.parametrize("kind", [rushlight.Error, KeyError])
def test_an_unknown_entry(scorer, kind):
    with pytest.raises(kind, match=r"^the library has no entry 'typo': choose from forward$"):
        rushlight.load(scorer.folder).entries["typo"]


def test_something_else_for_a_state_dict_or_a_pattern():
    model = nn.Linear(3, 3)
    program = rushlight.trace(model, X)
    for slip, message in [
        (lambda: rushlight.parse(str(program), model), r"model.state_dict\(\)"),
        (lambda: rushlight.parse(str(program), {"weight": None, "bias": "0"}), r"\$weight"),
        (lambda: ir.group(program, torch.relu, "relu"), "as its pattern.*rushlight.trace"),
        (lambda: ir.group(model, program, "relu"), "as its program"),
    ]:
        with pytest.raises(rushlight.Error, match=message):
            slip()


@pytest.mark.parametrize(
    ("model", "inputs"), [(lambda batch: batch["a"] + 1, {"a": X}), (lambda pair: pair[0] + pair[1], [X, X])]
)
def test_one_container_that_is_taken_for_several_inputs(model, inputs):
    for each in (model, rushlight.trace(model, (inputs,))):
        assert "write (inputs,)" in refusal(each, inputs)


def test_the_version(cli):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert cli("--version")[:2] == (0, f"rushlight {project['version']}\n")
