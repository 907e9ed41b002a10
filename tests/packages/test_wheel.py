"""A wheel installs beside NumPy alone, and gives what `rushlight.load` gives."""

import base64
import csv
import hashlib
import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from checks import assert_close
from product.support import output_of
from targets.support import varied_inputs, varied_model, varied_program
from tasks import repositories

import rushlight
from rushlight import host

pytestmark = pytest.mark.filterwarnings("ignore::rushlight.errors.Note")


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds é")
    for name, target in {"here": "portable", "windows": "windows-x86_64-sse2"}.items():
        rushlight.build(varied_program(), out=folder / name, name="My_Net", target=target)
    return folder


def wheel_of(cli, out, *folders):
    outcome = cli("package", *folders, "--as", "wheel", "-o", out)
    assert outcome.status == 0, outcome.err
    (wheel,) = out.iterdir()
    return wheel


def run_installed(wheel, folder, program):
    """In an environment that has only the wheel and NumPy."""
    site = folder / "site"
    output_of(sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--target", site, wheel)
    for each in Path(np.__file__).parents[1].glob("numpy*"):
        (site / each.name).symlink_to(each)
    return output_of(sys.executable, "-IS", "-c", f"import sys; sys.path.append('site')\n{program}", folder=folder)


def test_an_installed_wheel_runs_on_two_threads_and_pickles(cli, builds, tmp_path):
    wheel = wheel_of(cli, tmp_path / "dist", builds / "here", builds / "windows")
    np.savez(tmp_path / "inputs", *(inputs := varied_inputs(13)))
    program = """
import pickle, numpy as np, My_Net
model, inputs = My_Net.load(threads=2), [*np.load("inputs.npz").values()]
first = model(*inputs)
np.savez("outputs", *first, *pickle.loads(pickle.dumps(model))(*inputs), *My_Net.load(mapped=True)(*inputs))
try:
    model(inputs[0], inputs[1] + 7)
except My_Net.Error as error:
    print(error)
"""
    assert "index is out of range" in run_installed(wheel, tmp_path, program)
    model = varied_model()
    expected = [*model(*inputs), *model(*inputs), *varied_model()(*inputs)]
    assert_close([*map(torch.from_numpy, np.load(tmp_path / "outputs.npz").values())], expected)


def test_several_wheels_and_a_folder_keep_their_own_code_in_one_process(cli, tmp_path):
    models, x = [torch.nn.Linear(8, 4) for _ in range(3)], torch.ones(8)
    for number, (model, name) in enumerate(zip(models, ("first_net", "second_net", "first_net"), strict=True)):
        rushlight.build(model, x, tmp_path / str(number), name=name, embed_weights=True)
    for number in "01":
        shutil.unpack_archive(wheel_of(cli, tmp_path / f"dist{number}", tmp_path / number), tmp_path, "zip")
    program = """
import first_net, second_net, rushlight, numpy
models = [first_net.load(threads=2), second_net.load(threads=2), rushlight.load("2", threads=2)]
print([each(numpy.ones(8, "f")).tolist() for each in models])
"""
    found = json.loads(output_of(sys.executable, "-c", program, folder=tmp_path))
    assert_close([*torch.tensor(found)], [each(x) for each in models])


def test_a_task_comes_through(cli, tmp_path):
    repositories.sentence_encoder(repository := tmp_path / "repository")
    library = rushlight.build(f"hf:{repository}", task="embed", out=tmp_path / "built", embed_weights=True)
    wheel = wheel_of(cli, tmp_path / "dist", tmp_path / "built")
    printed = run_installed(wheel, tmp_path, "import model; print(model.load().embed(['a café', 'the']).tolist())")
    assert json.loads(printed) == library.embed(["a café", "the"]).tolist()


def test_its_tags_and_record_are_right_and_it_is_repeatable(cli, builds, tmp_path):
    wheel = wheel_of(cli, tmp_path / "dist", builds / "here", builds / "windows")
    tags = [f"manylinux2014_{host.ARCHITECTURE}", f"manylinux_2_17_{host.ARCHITECTURE}", "win_amd64"]
    assert wheel.name == f"my_net-1.0.0-py3-none-{'.'.join(tags)}.whl"
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    rows = {name: rest for name, *rest in csv.reader(files.pop("my_net-1.0.0.dist-info/RECORD").decode().splitlines())}
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        assert rows[name] == [f"sha256={digest}", str(len(content))]
    assert sum(name.endswith(".weights") for name in files) == 1
    assert not any(os.fsencode(Path(__file__).parents[2]) in each or b"support.py" in each for each in files.values())
    before = wheel.read_bytes()
    assert wheel_of(cli, tmp_path / "dist", builds / "here", builds / "windows").read_bytes() == before


def edit_manifest(folder, **fields):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | fields))


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: edit_manifest(folder, name="other"), "one is named 'other' and the other 'My_Net'"),
        (lambda folder: edit_manifest(folder, fingerprint="00" * 16), "their weights differ"),
        (lambda folder: edit_manifest(folder, embeds_weights=True), "only one embeds its weights"),
        (lambda folder: flip(folder / "My_Net.weights"), "My_Net.weights is damaged"),
        (lambda folder: flip(folder / "libMy_Net.so"), "libMy_Net.so is damaged"),
        (lambda folder: shutil.rmtree(folder), "is not a folder"),
    ],
)
def test_builds_that_do_not_belong_together_are_refused(cli, builds, tmp_path, spoil, message):
    spoil(copy := shutil.copytree(builds / "here", tmp_path / "copy"))
    cli("package", copy, builds / "windows", "--as", "wheel", "-o", tmp_path / "dist").assert_failed(message)
    assert not [*tmp_path.glob("dist/*")]


def test_what_cannot_be_a_wheel_is_refused(cli, builds, full_runtime, tmp_path):
    def refused(message, *arguments, kind="wheel"):
        cli("package", *arguments, "--as", kind, "-o", tmp_path / "dist").assert_failed(message)

    refused("same system and architecture", builds / "here", shutil.copytree(builds / "here", tmp_path / "copy"))
    refused("is a shared runtime", full_runtime)
    refused("three numbers", builds / "here", "--version", "1.0\nName: x")
    (tmp_path / "file").touch()
    cli("package", builds / "here", "--as", "wheel", "-o", tmp_path / "file/in").assert_failed("cannot write to")
    refused("no kind of package 'egg'", builds / "here", kind="egg")
    rushlight.build(torch.neg, torch.ones(2), tmp_path / "json", name="json")
    refused("Python has that name already", tmp_path / "json")
    rushlight.build(torch.neg, torch.ones(2), tmp_path / "web", name="My_Net", target="wasm32")
    refused("a wheel holds builds for Linux, macOS and Windows", tmp_path / "web")
    refused("entries, shapes or tasks differ", builds / "here", tmp_path / "web")
