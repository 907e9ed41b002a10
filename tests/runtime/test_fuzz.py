"""Every kernel runs from a model file, and no model file makes the runtime touch what it should not."""

import re
import shutil
import subprocess
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch
from checks import assert_close, require
from runtime.tour import quantized_tour, tour, with_bound_function

import rushlight
from rushlight.c_source import ROOT
from rushlight.kernels.registry import KERNELS
from rushlight.kernels.strips import STRIPS
from rushlight.loader.folder import read_manifest
from rushlight.runtime.emit.numbering import PLACES, STATEMENTS, number_of

# Kernels step pointers past their buffers, without reading there.
SANITIZE = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize=pointer-overflow", "-fno-sanitize-recover=all"]
NARROW = ["-m32", "-msse2", "-fwrapv", "-fno-sanitize=signed-integer-overflow"]
WORKSPACE_BYTES = 3  # the word of the header


@pytest.fixture(scope="module")
def seeds(full_runtime, tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    for name, (model, inputs, shapes) in tour().items():
        rushlight.pack(model, inputs, runtime=full_runtime, out=folder / name, dynamic_shapes=shapes)
    for name, (model, inputs, options) in quantized_tour().items():
        rushlight.pack(model, inputs, runtime=full_runtime, out=folder / name, **options)
    rushlight.pack(with_bound_function(), runtime=full_runtime, out=folder / "bound")
    shutil.copy(Path(__file__).parents[1] / "released/earlier/winograd_4x4.model", folder)
    return folder


@pytest.fixture(scope="module")
def fuzzer(full_runtime, tmp_path_factory, request):
    program, level = tmp_path_factory.mktemp("fuzzer") / "fuzz", int(bool(request.config.getoption("--fuzz-seconds")))
    sources = [full_runtime / "rushlight.c", Path(__file__).with_name("fuzz.c")]
    flags = [*SANITIZE, f"-O{level}", "-gline-tables-only", f"-I{full_runtime}"]
    flags += NARROW * request.config.getoption("--fuzz-32-bit")
    subprocess.run([require("clang"), *flags, *sources, "-o", program], check=True)
    return program


def test_the_files_are_right_on_other_inputs(seeds, full_runtime):
    for name, (model, inputs, _) in tour().items():
        others = [each * 0.75 if each.is_floating_point() else each.flip(0) for each in inputs]
        with torch.no_grad():
            assert_close(rushlight.load(full_runtime, model=seeds / name)(*others), model(*others))


def test_the_files_reach_every_kernel(seeds, full_runtime):
    contents = b"".join(path.read_bytes() for path in seeds.iterdir())
    held = read_manifest(full_runtime)["runtime"]["kernels"]
    sources = "".join(path.read_text() for path in ROOT.glob("kernels/*/*.h"))
    assert {*held, STRIPS.name} == KERNELS.keys() == {*re.findall(r"} (\w+)_args;", sources)}
    assert [name for name in held if number_of(name).to_bytes(8, "little") not in contents] == []


def arguments_of_steps(words):
    def records(index, size):
        return range(index + 1, index + 1 + size * words[index], size)

    for entry in records(words[6], 4):
        for statement in records(words[entry + 3], 6):
            if words[statement] == STATEMENTS["step"]:
                yield records(words[statement + 4], 2)


def run_each_file(fuzzer, folder):
    done = subprocess.run([fuzzer, "-runs=0", "."], cwd=folder, stderr=subprocess.PIPE, errors="replace")
    assert done.returncode == 0, done.stderr[-4000:]
    return int(re.search(r"(\d+) files found", done.stderr)[1])


def test_an_address_never_passes_for_a_number(seeds, fuzzer, tmp_path):
    """`init` has no tensors, so it takes them to start at 0. Each number in turn becomes an offset into one."""
    for path in seeds.iterdir():
        words = np.fromfile(path, np.int64)
        for place in (each for step in arguments_of_steps(words) for each in step if words[each] == PLACES["number"]):
            changed = words.copy()
            changed[place] = PLACES["in_tensor"]
            changed.tofile(tmp_path / f"{path.name}-{place}")
    assert run_each_file(fuzzer, tmp_path) > 1000


def test_a_kernel_may_be_given_one_buffer_twice(seeds, fuzzer, tmp_path):
    """A kernel that keeps offsets in its scratch must not write its results over them."""
    for path in seeds.iterdir():
        words = np.fromfile(path, np.int64)
        words[WORKSPACE_BYTES] *= 2
        for step in arguments_of_steps(words):
            buffers = [place for place in step if words[place] >= PLACES["in_workspace"]]
            for moved, other in permutations(buffers, 2):
                if words[other] == PLACES["in_workspace"]:
                    changed = words.copy()
                    changed[moved : moved + 2] = words[other : other + 2]
                    changed.tofile(tmp_path / f"{path.name}-{moved}-{other}")
    assert run_each_file(fuzzer, tmp_path) > 100


def test_fuzzing_finds_nothing(seeds, fuzzer, tmp_path, request):
    seconds = request.config.getoption("--fuzz-seconds")
    (tmp_path / "found").mkdir()
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=5000"]
    done = subprocess.run([fuzzer, *length, "found", seeds], cwd=tmp_path, stderr=subprocess.PIPE, errors="replace")
    print(done.stderr[-4000:])
    assert done.returncode == 0
    assert len(list((tmp_path / "found").iterdir())) > 50
