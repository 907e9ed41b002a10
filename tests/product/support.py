"""What the product tests share."""

import inspect
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from checks import assert_close
from torch import nn

import rushlight

FILES = {
    "manifest.json",
    "model.h",
    "model.c",
    "model.weights",
    "libmodel.a",
    "libmodel.so",
    "example.c",
    "rushlight_pool.h",
    "rushlight_pool.bin",
}
FILES |= {"modelConfig.cmake", "CMakeLists.txt"}


class Built(NamedTuple):
    folder: Path
    model: nn.Module
    inputs: tuple[torch.Tensor, ...]

    def assert_matches(self, library):
        assert_close(library(*self.inputs), self.model(*self.inputs))


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def assert_failed(self, message):
        assert self.status != 0
        assert message in self.err
        assert "Traceback" not in self.err


class Apply(nn.Module):
    """A function as a module."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def refusal(*arguments, **options):
    """The message of a build that must fail."""
    with pytest.raises(rushlight.Error) as caught:
        rushlight.build(*arguments, **options)
    return str(caught.value)


def place(code, text):
    """As "file:line", the first line of a class or function that holds `text`."""
    lines, first = inspect.getsourcelines(code)
    return f"{inspect.getfile(code)}:{first + next(number for number, line in enumerate(lines) if text in line)}"


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def output_of(*command, folder=None):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout
