"""Windows libraries, linked by MinGW and run under Wine."""

import os
import shutil
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from checks import assert_close, require
from product.support import output_of
from targets.support import assert_starts_as_the_model
from torch import nn

import rushlight
from rushlight import host
from rushlight.errors import Note

pytestmark = [pytest.mark.apps, pytest.mark.skipif(host.ARCHITECTURE != "x86_64", reason="needs an x86-64 processor")]

GCC = ["x86_64-w64-mingw32-gcc", "-O2", "-Wall", "-Werror", "-I."]
X = torch.linspace(-9, 9, 16 * 40 * 40).sin().reshape(1, 16, 40, 40)
WAYS = {
    "archive": ["libmodel.a"],
    "dll": ["model.lib"],
    "source": ["-Wa,-muse-unaligned-vector-move", "model.c"],
}


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    require("wine"), require(GCC[0])
    quiet = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}  # It would offer to download those two.
    environment = os.environ | quiet | {"WINEPREFIX": str(tmp_path_factory.mktemp("wine"))}

    def run(folder, *sources):
        output_of(*GCC, *sources, "-o", "a.exe", folder=folder)
        ran = subprocess.run(["wine", "a.exe"], cwd=folder, env=environment, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    yield run
    subprocess.run(["wineserver", "--kill"], env=environment)


@pytest.fixture(scope="module", params=[None, "int8"])
def layers(request, tmp_path_factory):
    """The folder, and its answer. In int8, every target gives the bits that this machine does."""
    torch.manual_seed(0)
    model, folder = nn.Sequential(nn.Conv2d(16, 32, 3), nn.ReLU()).eval(), tmp_path_factory.mktemp("layers")
    options = {"quantize": "int8", "calibration": [X]} if request.param else {}
    with warnings.catch_warnings(action="ignore", category=Note):
        rushlight.build(model, X, folder, target="windows-x86_64", **options)
    X.numpy().tofile(folder / "x.bin")
    return folder, (rushlight.build(model, X, **options) if options else model)(X)


@pytest.mark.parametrize("library", ["libnet.a", "net.lib"])
def test_the_example_runs(wine, built, library, tmp_path):
    shutil.copytree(built("windows-x86_64"), tmp_path, dirs_exist_ok=True)
    assert_starts_as_the_model(wine(tmp_path, "example.c", library))


@pytest.mark.parametrize("way", WAYS)
def test_a_call_runs_on_the_pool_and_its_stack_can_be_walked(wine, layers, way):
    folder, expected = layers
    walks, whole_walks = map(int, wine(folder, Path(__file__).with_name("windows.c"), *WAYS[way]).split())
    assert walks == whole_walks > 0
    assert_close(np.fromfile(folder / "y.bin", np.float32).reshape(expected.shape), expected)
