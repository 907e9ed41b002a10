"""A folder is loaded only if its files are whole and belong together."""

import json
import os
import shutil

import numpy as np
import pytest
from product.support import output_of

import rushlight


def with_version_2(weights):
    return weights[:8] + b"\2" + weights[9:]


def changed(**fields):
    return lambda manifest: json.dumps(json.loads(manifest) | fields).encode()


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("model.weights", lambda data: data[:-1], "model.weights is cut short"),
        ("model.weights", lambda data: data[:20], "model.weights is cut short"),
        ("model.weights", lambda data: b"", "model.weights is cut short"),
        ("model.weights", lambda data: b"version https://git-lfs", "not a rushlight weights file"),
        ("model.weights", with_version_2, "format version 2"),
        ("libmodel.so", lambda data: data[: len(data) // 2], "libmodel.so is cut short"),
        ("libmodel.so", lambda data: b"", "libmodel.so is cut short"),
        ("libmodel.so", lambda data: bytes(len(data)), "cannot load"),
        ("libmodel.so", lambda data: data.replace(b"model_init", b"other_init"), "not the library of 'model'"),
        ("manifest.json", lambda data: data[:-9], "manifest.json is damaged"),
        ("manifest.json", lambda data: data.replace(b'"entries"', b'"exits"'), "lacks entries"),
        ("manifest.json", lambda data: b"[]", "not written by rushlight"),
        ("manifest.json", changed(version=2), "upgrade rushlight"),
        ("manifest.json", changed(memory_bytes=1), "the manifest is not this library's"),
        ("manifest.json", changed(target={"architecture": "sparc", "isa": "portable"}), "built for sparc"),
    ],
)
def test_a_spoiled_file_is_refused(folder, file, spoil, message):
    (folder / file).write_bytes(spoil((folder / file).read_bytes()))
    with pytest.raises(rushlight.Error, match=message):
        rushlight.load(folder)


@pytest.mark.parametrize("file", ["model.weights", "libmodel.so", "manifest.json"])
def test_a_missing_file_is_named(folder, file):
    (folder / file).unlink()
    with pytest.raises(rushlight.Error, match=file):
        rushlight.load(folder)


@pytest.mark.parametrize(("file", "message"), [("model.weights", "another model"), ("libmodel.so", "several builds")])
def test_a_file_of_another_model_is_refused(folder, retrained, file, message):
    shutil.copy(retrained.folder / file, folder)
    with pytest.raises(rushlight.Error, match=message):
        rushlight.load(folder)


def test_a_library_that_finds_the_processor_lacking_is_refused(folder):
    source = (folder / "model.c").read_text().replace("if (!RL_CPU_CAN_RUN)", "if (1)")
    (folder / "model.c").write_text(source)
    output_of("cc", "-shared", "-fPIC", "model.c", "-o", "libmodel.so", folder=folder)
    with pytest.raises(rushlight.Error, match="which this processor lacks"):
        rushlight.load(folder)


def test_a_rebuild_is_picked_up_while_the_old_library_goes_on_working(scorer, folder):
    old = rushlight.load(folder)
    rushlight.build(lambda x: -x, np.ones(2, np.float32), folder)
    new = rushlight.load(os.fspath(folder))
    shutil.rmtree(folder)
    assert new([1.0, 2.0]).tolist() == [-1, -2]
    scorer.assert_matches(old)
