"""The shared runtime from C."""

import shutil
from pathlib import Path

import pytest
import torch
from checks import assert_close, require
from product.support import output_of
from runtime.tour import with_bound_function
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.kernels.registry import KERNELS
from rushlight.loader.folder import read_manifest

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


@pytest.mark.parametrize("compiler", [["gcc", "-std=c99"], ["g++", "-xc++", "-std=c++11"]])
def test_a_kernel_is_overridden_with_the_header_alone(full_runtime, compiler, tmp_path):
    layer = nn.Sequential(nn.Linear(7, 20), nn.ReLU())
    rushlight.pack(layer, torch.ones(5, 7), runtime=full_runtime, out=tmp_path / "linear")
    shutil.copy(full_runtime / "rushlight.h", tmp_path)
    sources = [Path(__file__).with_name("override.c"), "-xnone", full_runtime / "librushlight.a"]
    output_of(require(compiler[0]), *compiler[1:], *STRICT, "-pedantic", "-I.", *sources, "-o", "a", folder=tmp_path)
    calls, *results = output_of(tmp_path / "a", folder=tmp_path).split()
    assert calls == "1"
    assert_close(torch.tensor([*map(float, results)]).view(5, 20), layer(torch.arange(35.0).view(5, 7) / 8 - 2))


def test_the_header_has_every_kernels_arguments_and_goes_with_the_source(full_runtime, tmp_path):
    kernels = [KERNELS[name] for name in read_manifest(full_runtime)["runtime"]["kernels"]]
    words = [f'_Static_assert(sizeof({k.name}_args) == {len(k.fields)} * sizeof(void *), "");' for k in kernels]
    (tmp_path / "a.c").write_text("\n".join(['#include "rushlight.h"', *words, '#include "rushlight.c"', ""]))
    assert output_of(require("gcc"), *STRICT, f"-I{full_runtime}", "-fsyntax-only", tmp_path / "a.c") == ""


def test_verify_passes_whole_files_and_refuses_any_flipped_bit(full_runtime, released, tmp_path):
    rushlight.pack(nn.Linear(3, 2), torch.ones(3), runtime=full_runtime, out=tmp_path / "model")
    verify = linked(Path(__file__).with_name("verify.c"), full_runtime, tmp_path)
    assert output_of(verify, tmp_path / "model", "flip") == "whole: passed, cut short: refused, flips that passed: 0\n"
    earlier = [*released.glob("models/*.model"), *Path(__file__).parents[1].glob("released/earlier/*.model")]
    assert {output_of(verify, each) for each in earlier} == {"whole: passed, cut short: refused\n"}


def test_the_example_runs_several_models(full_runtime, models, tmp_path):
    example = linked(full_runtime / "example.c", full_runtime, tmp_path)
    first, second = output_of(example, "softmax", "picking", folder=models).splitlines()
    assert first == "softmax: output[4] starts with 0.25"
    assert second.startswith("picking: output[0]")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_source_compiles_without_a_warning(full_runtime, compiler, tmp_path):
    assert output_of(require(compiler), *STRICT, "-c", full_runtime / "rushlight.c", folder=tmp_path) == ""
    assert output_of(compiler, *STRICT, "-xc++", "-fsyntax-only", full_runtime / "rushlight.h") == ""
