"""The tutorial, run as a reader would: each program is saved, and each command is run in order."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from checks import require
from product.support import output_of
from tasks import repositories

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
PUBLISHED = "sentence-transformers/all-MiniLM-L6-v2"


def follow(text, cli):
    """Gives what each block of commands printed last. Steps that import torch run in this process, which has it."""
    printed = []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language != "sh":
            Path(block.split()[1]).write_text(block, encoding="utf-8")
            continue
        for line in block.splitlines():
            program, *arguments = shlex.split(line)
            if program == "rushlight":
                status, said, errors = cli(*arguments)
                assert status == 0, errors
            elif line == "python compile.py":
                said = f"{runpy.run_path(*arguments)['difference'].abs().max()}"
            else:
                said = output_of("sh", "-c", line)
        printed.append(said.strip())
    return printed


@pytest.mark.parametrize("is_published", [False, pytest.param(True, marks=pytest.mark.pretrained)])
def test_the_tutorial_ends_in_three_apps(is_published, cli, tmp_path, monkeypatch):
    require("cc"), require("node"), require("npm")
    monkeypatch.chdir(tmp_path)
    text = PAGE.read_text(encoding="utf-8")
    if not is_published:
        repositories.sentence_encoder(tmp_path / "tiny")
        text = text.replace(PUBLISHED, str(tmp_path / "tiny"))
    difference, *_, in_c, in_python, in_node = follow(text, cli)
    assert float(difference) < 1e-4
    if is_published:
        assert [in_c, in_python, in_node] == re.findall(r"It prints `(.*?)`", text)
    else:  # Its weights are random, so any of the answers will do.
        assert all(f'"{each}"' in text for each in (in_c, in_python, in_node))
