"""The shared runtime from C."""

from pathlib import Path

import pytest
import torch
from checks import require
from product.support import output_of
from runtime.tour import with_bound_function
from torch.export import Dim

import rushlight

STRICT = ["-Wall", "-Wextra", "-Werror"]


@pytest.fixture(scope="module")
def models(full_runtime, tmp_path_factory):
    folder, x, sizes = tmp_path_factory.mktemp("models"), torch.ones(4), [{0: Dim("n", max=8)}]
    rushlight.pack(lambda x: x.softmax(0), x, runtime=full_runtime, out=folder / "softmax")
    rushlight.pack(lambda x: x[x > 0], x, runtime=full_runtime, out=folder / "picking", dynamic_shapes=sizes)
    assert rushlight.pack(with_bound_function(), runtime=full_runtime, out=folder / "bound") is None
    return folder


def linked(source, runtime, folder):
    output_of(require("gcc"), *STRICT, f"-I{runtime}", source, runtime / "librushlight.a", "-o", folder / "program")
    return folder / "program"


def test_statuses_shapes_and_the_applications_kernels(full_runtime, models, tmp_path):
    assert output_of(linked(Path(__file__).with_name("calls.c"), full_runtime, tmp_path), folder=models) == "done\n"


def test_the_example_runs_several_models(full_runtime, models, tmp_path):
    example = linked(full_runtime / "example.c", full_runtime, tmp_path)
    first, second = output_of(example, "softmax", "picking", folder=models).splitlines()
    assert first == "softmax: output[4] starts with 0.25"
    assert second.startswith("picking: output[0]")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_source_compiles_without_a_warning(full_runtime, compiler, tmp_path):
    assert output_of(require(compiler), *STRICT, "-c", full_runtime / "rushlight.c", folder=tmp_path) == ""
    assert output_of(compiler, *STRICT, "-xc++", "-fsyntax-only", full_runtime / "rushlight.h") == ""
