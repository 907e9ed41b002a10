"""What the release stored still opens, and gives the same answers. make_fixtures.py wrote the files in stored/."""

import json
import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from checks import assert_close, require
from product.support import output_of
from released.models import net, pruned, wide_convolution
from released.support import unpacked
from targets.support import runnable
from torch import nn
from torch.export import Dim

import rushlight

HERE = Path(__file__).parent
FOLDERS = {"levels": "linux-x86_64", "int8": "linux-x86_64", "wasm32": "wasm32"}
# The furthest from eager PyTorch that each may be, as a share of the largest output.
QUANTIZED = {"static": 0.03, "int8": 0.03, "int4": 0.15, "float16": 0.001}
TEXTS = ["trace", "freeze", "decompose", "fold-batch-norm", "fuse-layers", "fuse-loops"]


class StoredCall(NamedTuple):
    entry: str
    inputs: list[np.ndarray]
    eager: list[np.ndarray]
    released: list[np.ndarray]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return unpacked(tmp_path_factory.mktemp("released"))


def calls_of(path):
    calls = defaultdict(lambda: defaultdict(list))
    for name, array in np.load(path.with_suffix(".npz")).items():
        number, entry, kind, _ = name.split(".")
        calls[number, entry][kind].append(array)
    assert calls
    return [StoredCall(entry, each["in"], each["eager"], each["released"]) for (_, entry), each in calls.items()]


def assert_answers(outputs, call, tolerance=None):
    """A quantized model is only near eager PyTorch, so it is held to the release's own outputs too."""
    assert_close(outputs, call.released if tolerance else call.eager)
    for found, eager in zip(outputs, call.eager, strict=True) if tolerance else ():
        assert np.abs(found - eager).max() <= tolerance * np.abs(eager).max()


def assert_replays(library, path):
    for call in calls_of(path):
        assert_answers(library.entries[call.entry].run(call.inputs), call, QUANTIZED.get(path.name))


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_loads_and_runs(name, stored, cli, tmp_path):
    runnable(FOLDERS[name])
    folder = stored / "folders" / name
    library = rushlight.load(folder)
    for _ in range(2):
        assert_replays(library, folder)
        library.reset()
    first = calls_of(folder)[0]
    np.save(tmp_path / "x.npy", *first.inputs)
    assert cli("run", folder, tmp_path / "x.npy", "-o", tmp_path / "y.npz").status == 0
    assert_answers(list(np.load(tmp_path / "y.npz").values()), first, QUANTIZED.get(name))


@pytest.mark.parametrize("name", FOLDERS)
def test_size_and_why_read_a_folder(name, stored, cli):
    folder = stored / "folders" / name
    manifest, report = (
        json.loads((folder / "manifest.json").read_bytes()),
        json.loads(cli("size", folder, "--json").out),
    )
    assert (report["code"]["bytes"], report["weights"]["bytes"]) == (manifest["code_bytes"], manifest["weights_bytes"])
    kernel = "rl_int8_product" if name == "int8" else "rl_f32_matmul"
    assert kernel in report["code"]["kernels"]
    reason = cli("why", "aten::linear", folder).out
    assert "module 'head' (models.py:" in reason
    assert kernel in reason


def test_size_and_why_read_a_runtime(stored, cli):
    report = json.loads(cli("size", stored / "runtime", "--json").out)
    assert report["code"]["bytes"] == (stored / "runtime/librushlight.so").stat().st_size
    assert "rl_f32_matmul" in cli("why", "aten::linear", stored / "runtime").out


@pytest.mark.parametrize("mode", ["float", "static", "int8", "int4", "float16"])
def test_pack_writes_files_for_a_released_runtime(mode, stored, tmp_path):
    """It has none of the kernels that came later. `pack` checks a quantized file against its quantized graph."""
    runnable("linux-x86_64-sse2")
    layers = [nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3, groups=32), nn.Conv2d(32, 32, 3, padding=1)]
    model = nn.Sequential(*layers, nn.Conv2d(32, 3, 1), nn.Flatten(), nn.Linear(768, 20)).eval()
    x = torch.randn(2, 3, 20, 20)
    options = {"float": {}, "static": {"quantize": "int8", "calibration": [x]}}.get(mode, {"quantize": mode})
    rushlight.pack(model, x, runtime=stored / "runtime", out=tmp_path / "model", **options)
    found, eager = rushlight.load(stored / "runtime", model=tmp_path / "model")(x), model(x)
    assert (found - eager).abs().max() <= 2 * QUANTIZED.get(mode, 5e-5) * eager.abs().max()


def test_pack_writes_sparse_and_winograd_layers_for_a_released_runtime(stored, tmp_path):
    runnable("linux-x86_64-sse2")
    options = {"runtime": stored / "runtime", "out": tmp_path / "model"}
    library = rushlight.pack(model := pruned(), torch.randn(2, 90), dynamic_shapes=[{0: Dim("n", max=20)}], **options)
    assert names("rl_sparse_rows", tmp_path / "model")
    assert_close(library(x := torch.randn(17, 90)), model(x))
    library = rushlight.pack(model := wide_convolution(), torch.randn(1, 32, 7, 7), **options)
    assert_close(library(x := torch.randn(1, 32, 7, 7)), model(x))


def names(kernel, model_file):
    return zlib.crc32(kernel.encode()).to_bytes(8, "little") in model_file.read_bytes()


def test_the_model_files_name_every_kernel_of_the_release(stored):
    files = [*stored.glob("models/*.model"), *HERE.glob("earlier/*.model")]
    kernels = (HERE / "stored/kernels.txt").read_text().split()
    assert kernels
    assert [kernel for kernel in kernels if not any(names(kernel, file) for file in files)] == []


@pytest.mark.parametrize("name", [*QUANTIZED, "sparse", "winograd_2x2"])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_model_file_runs_on_a_new_runtime(name, threads, stored, full_runtime):
    library = rushlight.load(full_runtime, threads, model=stored / f"models/{name}.model")
    assert_replays(library, stored / "models" / name)


def test_a_model_file_calls_its_bound_function(stored, full_runtime, tmp_path):
    sources = [HERE / "bound.c", full_runtime / "librushlight.a"]
    output_of(require("gcc"), f"-I{full_runtime}", *sources, "-o", tmp_path / "program")
    assert output_of(tmp_path / "program", folder=stored / "models") == "1.5 1.5 2.5 4.5\n"


@pytest.mark.parametrize("name", TEXTS)
def test_program_text_parses_and_builds(name, stored):
    weights = {key: torch.from_numpy(each) for key, each in np.load(stored / "texts/weights.npz").items()}
    program = rushlight.parse((stored / f"texts/{name}.txt").read_text(encoding="utf-8"), weights)
    (call,) = calls_of(stored / "texts/net")
    assert_close(program(x := torch.from_numpy(call.inputs[0])), call.eager)
    assert_close(rushlight.build(program, x[:2])(x), call.eager)


def test_an_operator_list_makes_a_runtime_for_its_model(cli, tmp_path):
    assert cli("runtime", "--ops", HERE / "stored/selected_operators.yaml", "-o", tmp_path / "runtime").status == 0
    model, x = net()
    assert_close(rushlight.pack(model, x, runtime=tmp_path / "runtime", out=tmp_path / "model")(x), model(x))
