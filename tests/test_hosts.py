"""Every command, with nothing but what pip installs. The workflow runs these on macOS and Windows."""

import copy
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from checks import assert_close
from product.support import output_of
from torch import nn

import rushlight
from rushlight.toolchain.targets import PLATFORMS

pytestmark = [pytest.mark.hosts, pytest.mark.filterwarnings("ignore::rushlight.errors.Note")]
X = torch.linspace(-2, 2, 16 * 20 * 20).sin().reshape(1, 16, 20, 20)


def network(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Conv2d(16, 64, 3), nn.GELU(), nn.Conv2d(64, 16, 1), nn.Softmax(1)).eval()


@pytest.fixture(scope="module")
def program():
    return rushlight.trace(network(0), X)


@pytest.fixture(scope="module")
def folder(program, tmp_path_factory):
    rushlight.build(program, out=(folder := tmp_path_factory.mktemp("é 模型")), name="net")
    return folder


def succeeded(outcome):
    assert outcome.status == 0, outcome.err
    return outcome.out


def test_a_library_runs_on_threads_is_copied_and_outlives_a_rebuild(program, tmp_path):
    rushlight.build(program, out=tmp_path)
    library = rushlight.load(tmp_path, threads=3)
    rushlight.build(network(1), X, tmp_path)
    for each in (library, copy.copy(library), pickle.loads(pickle.dumps(library))):
        assert_close(each(X), network(0)(X))
    assert_close(rushlight.load(tmp_path, mapped=True)(X), network(1)(X))
    assert not [*tmp_path.glob(".*")]


def test_a_quantized_library_is_close(program):
    assert torch.allclose(rushlight.build(program, quantize="int8")(X), network(0)(X), atol=0.01)


def test_run(cli, folder, tmp_path):
    np.save(tmp_path / "x.npy", X)
    for _ in range(2):
        succeeded(cli("run", folder, tmp_path / "x.npy", "-o", tmp_path / "y.npz", "--threads", 2))
    with np.load(tmp_path / "y.npz") as outputs:
        assert_close(outputs["arr_0"], network(0)(X))


def test_the_reports(cli, folder, tmp_path):
    assert "Latency" in succeeded(cli("bench", folder))
    assert "conv" in succeeded(cli("size", folder, "--html", tmp_path / "size.html"))
    assert "gelu" in succeeded(cli("why", "aten::gelu", folder))
    assert "runs on this processor" in succeeded(cli("targets"))


def test_a_pipe_takes_any_character(folder):
    ran = subprocess.run([sys.executable, "-m", "rushlight", "size", folder / "absent"], capture_output=True)
    assert folder.name in ran.stderr.decode()


def test_a_shared_runtime(cli, program, tmp_path):
    succeeded(cli("runtime", "--ops", "aten::conv2d,aten::gelu,aten::softmax", "-o", tmp_path / "runtime"))
    rushlight.pack(program, runtime=tmp_path / "runtime", out=tmp_path / "net.model")
    assert_close(rushlight.load(tmp_path / "runtime", 2, tmp_path / "net.model")(X), network(0)(X))


def test_a_wheel(cli, folder, tmp_path):
    succeeded(cli("package", folder, "--as", "wheel", "-o", tmp_path))
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    np.save(tmp_path / "x.npy", X)
    call = "import net, numpy; numpy.save('y.npy', net.load(threads=2)(numpy.load('x.npy')))"
    output_of(sys.executable, "-c", call, folder=tmp_path)
    assert_close(np.load(tmp_path / "y.npy"), network(0)(X))


@pytest.mark.parametrize("target", {each.system.name: each.name for each in PLATFORMS}.values())
def test_each_system_is_built_for(program, tmp_path, target):
    rushlight.build(program, out=tmp_path, target=target)
    assert 1000 < json.loads((tmp_path / "manifest.json").read_bytes())["code_bytes"] < 200_000
    assert b"\r" not in (tmp_path / "model.c").read_bytes()
