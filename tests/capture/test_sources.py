import sys
import traceback
from collections import UserDict
from pathlib import Path

import numpy as np
import pytest
import torch

from rushlight.capture.sources import open_source, parse_shapes, split_inputs
from rushlight.errors import Error

SCALED = """\
import torch
from scale import SCALE

def make():
    return (lambda x: x * SCALE + {offset}), torch.ones(1)
"""


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def run(spec):
    source = open_source(spec)
    return source.model(*source.args, **source.kwargs).item()


def test_a_sequence_is_positional_a_mapping_is_keywords_and_the_rest_is_one_input():
    x = torch.ones(2)
    assert split_inputs((x, 3)) == split_inputs([x, 3]) == ((x, 3), {})
    assert split_inputs({"x": x}) == split_inputs(UserDict(x=x)) == ((), {"x": x})
    assert split_inputs(x) == ((x,), {})


def test_arrays_become_tensors_at_any_depth():
    reversed_big_endian = np.arange(3, dtype=">f4")[::-1]
    (nested, scalar), _ = split_inputs(({"a": [reversed_big_endian]}, np.array(2)))
    assert torch.equal(nested["a"][0], torch.tensor([2.0, 1.0, 0.0]))
    assert scalar.shape == ()


@pytest.mark.parametrize(("inputs", "message"), [({0: 1}, "need names"), (np.array(["a"]), "NumPy array of")])
def test_unusable_inputs_are_refused(inputs, message):
    with pytest.raises(Error, match=message):
        split_inputs(inputs)


@pytest.mark.parametrize("flag", ["ids=1x128", "ids=1,128", " ids = 1 x 128 ", "ids=1 128", "ids=(1, 128)"])
def test_shape_spellings(flag):
    assert parse_shapes([flag, "other=3"]) == {"ids": (1, 128), "other": (3,)}


@pytest.mark.parametrize("flags", [["1x2"], ["=1"], ["a="], ["a=1x"], ["a=0x2"], ["a=-1"], ["a=1.5"], ["a=1", "a=2"]])
def test_bad_shapes_are_refused(flags):
    with pytest.raises(Error, match="--shape"):
        parse_shapes(flags)


def test_shapes_apply_only_to_hugging_face_models():
    with pytest.raises(Error, match="only to hf:"):
        open_source("model.pt2", {"x": (1,)})


def test_a_file_with_an_odd_path_a_bom_crlf_and_a_dataclass(tmp_path, monkeypatch):
    text = """\ufefffrom __future__ import annotations
import dataclasses, pathlib, torch

@dataclasses.dataclass
class Config:
    width: int = int((pathlib.Path(__file__).parent / "width.txt").read_text())

def make():
    return torch.nn.Linear(Config().width, 1), {"input": torch.ones(3)}
"""
    write(tmp_path / "a b:é" / "my.model.py", text.replace("\n", "\r\n"))
    write(tmp_path / "a b:é" / "width.txt", "3")
    monkeypatch.chdir(tmp_path)
    source = open_source("a b:é/my.model.py:make")
    assert (source.model.in_features, source.args, list(source.kwargs)) == (3, (), ["input"])


@pytest.mark.parametrize("sibling", ["scale", ".scale"])
def test_edits_and_namesakes_are_seen(tmp_path, sibling):
    for folder, scale, offset in [("a", 1, 10), ("a", 2, 20), ("b", 3, 30)]:
        write(tmp_path / folder / "scale.py", f"SCALE = {scale}")
        path = write(tmp_path / folder / "model.py", SCALED.format(offset=offset).replace("scale", sibling))
        assert run(f"{path}:make") == scale + offset


def test_a_file_shadows_no_module_of_its_name(tmp_path):
    path = write(tmp_path / "torch.py", "import torch\ndef make(): return torch.neg, torch.ones(1)")
    assert run(f"{path}:make") == -1
    assert sys.modules["torch"] is torch


def test_the_model_can_import_a_sibling_when_it_runs(tmp_path):
    write(tmp_path / "imported_late.py", "import torch\nVALUE = torch.tensor(7)")
    text = "def late():\n    import imported_late\n    return imported_late.VALUE\ndef make(): return late, ()"
    assert run(f"{write(tmp_path / 'model.py', text)}:make") == 7


def test_tracebacks_quote_the_edited_file(tmp_path):
    for line in ["return 1 / 0", "return 22 // 0"]:
        path = write(tmp_path / "model.py", f"def fail():\n    {line}\ndef make(): return fail, ()")
        with pytest.raises(ZeroDivisionError) as caught:
            run(f"{path}:make")
        assert traceback.extract_tb(caught.tb)[-1].line == line


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        ("from os.path import join\ndef small(): ...\ndef big(): ...", ":make", "no function 'make'.*small, big.$"),
        ("def make(): ...", "", "model.py:FUNCTION.*defines make"),
        ("def make(): ...", ":", "model.py:FUNCTION"),
        ("def make(:", ":make", r"SyntaxError.*\n.*model.py:1: def make\(:"),
        ("\nimport absent", ":make", "No module named 'absent'\n.*model.py:2: import absent"),
        ("import json\ndef make():\n    json.loads('')", ":make", r"JSONDecodeError.*\n.*model.py:3: json.loads"),
        ("raise SystemExit(2)", ":make", "SystemExit: 2"),
        ("def make(size): ...", ":make", "missing 1 required"),
        ("def make(): ...", ":make", "returned NoneType"),
        ("def make(): return abs, 1, 2", ":make", "returned 3 values"),
        ("def make(): return 1, abs", ":make", "int in place of a model"),
        ("def make(): return dict, ()", ":make", "the class dict"),
    ],
)
def test_mistakes_in_a_file_are_named(tmp_path, text, suffix, message):
    with pytest.raises(Error, match=message):
        open_source(f"{write(tmp_path / 'model.py', text)}{suffix}")


@pytest.mark.parametrize("spec", ["absent.py:make", "absent.py", Path("absent.pt2"), "owner/name", ""])
def test_a_missing_file_is_named(spec):
    with pytest.raises(Error, match=r"There is no file.*hf:NAME"):
        open_source(spec)


def test_a_folder_suggests_hf(tmp_path):
    with pytest.raises(Error, match="is a folder"):
        open_source(tmp_path)
