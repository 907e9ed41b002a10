"""Every kernel runs from a model file, and no model file makes the runtime touch what it should not."""

import re
import subprocess
from pathlib import Path

import pytest
import torch
from checks import assert_close, require
from runtime.tour import tour, with_bound_function

import rushlight
from rushlight import kernels
from rushlight.emit.shared.codes import number_of
from rushlight.loader.folder import read_manifest

# Kernels step pointers past their buffers, without reading there.
SANITIZE = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize=pointer-overflow", "-fno-sanitize-recover=all"]


@pytest.fixture(scope="module")
def seeds(full_runtime, tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    for name, (model, inputs, shapes) in tour().items():
        rushlight.pack(model, inputs, runtime=full_runtime, out=folder / name, dynamic_shapes=shapes)
    rushlight.pack(with_bound_function(), runtime=full_runtime, out=folder / "bound")
    return folder


def test_the_files_are_right_on_other_inputs(seeds, full_runtime):
    for name, (model, inputs, _) in tour().items():
        others = [each * 0.75 if each.is_floating_point() else each.flip(0) for each in inputs]
        with torch.no_grad():
            assert_close(rushlight.load(full_runtime, model=seeds / name)(*others), model(*others))


def test_the_files_reach_every_kernel(seeds, full_runtime):
    contents = b"".join(path.read_bytes() for path in seeds.iterdir())
    held = read_manifest(full_runtime)["runtime"]["kernels"]
    sources = "".join(path.read_text() for path in Path(kernels.__file__).with_name("cpu").iterdir())
    assert {*held} == {*re.findall(r"} (\w+)_args;", sources)}
    assert [name for name in held if number_of(name).to_bytes(8, "little") not in contents] == []


def test_fuzzing_finds_nothing(seeds, full_runtime, tmp_path, request):
    seconds = request.config.getoption("--fuzz-seconds")
    sources = [full_runtime / "rushlight.c", Path(__file__).with_name("fuzz.c")]
    flags = [*SANITIZE, "-O1" if seconds else "-O0", "-gline-tables-only", f"-I{full_runtime}"]
    subprocess.run([require("clang"), *flags, *sources, "-o", tmp_path / "fuzz"], check=True)
    (tmp_path / "found").mkdir()
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=5000"]
    done = subprocess.run(["./fuzz", *length, "found", seeds], cwd=tmp_path, stderr=subprocess.PIPE, errors="replace")
    print(done.stderr[-4000:])
    assert done.returncode == 0
    assert len(list((tmp_path / "found").iterdir())) > 50
