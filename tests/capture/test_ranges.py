"""A dynamic size has the range and the name that it was given, or the user is told."""

import subprocess
import warnings

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close, check_on
from product.support import Apply
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.errors import Note


def names_of(program):
    return [str(size) for param in program.inputs for size in param.tensor_type.shape]


@pytest.mark.parametrize(
    ("model", "hint", "message"),
    [
        (lambda x: x[-8:].mean(0), Dim.DYNAMIC(max=100), "axis 0 of input 'x' takes only 1 to 7, not 1 to 100"),
        (lambda x: x.unfold(0, 4, 1).sum(), Dim.DYNAMIC(min=2, max=9), "takes only [45] to 9, not 2 to 9"),
        (lambda x: x.reshape(2, 3), Dim.AUTO(max=20), "takes only 6, not 1 to 20"),
    ],
)
def test_a_narrowed_range_is_named(model, hint, message):
    with pytest.warns(Note, match=message):
        rushlight.trace(model, torch.ones(6), [{0: hint}])


@pytest.mark.parametrize("dim", [Dim.DYNAMIC(max=9), Dim.AUTO(min=3, max=9), Dim.AUTO, Dim("n", max=9)])
def test_a_whole_range_needs_no_note(dim):
    with warnings.catch_warnings(action="error", category=Note):
        assert_close(rushlight.trace(lambda x: -x, torch.ones(6), [{0: dim}])(torch.ones(9)), -torch.ones(9))


def test_a_named_range_needs_no_proof_from_export():
    layer, length = nn.Conv1d(3, 4, 3, 2, 1), Dim("length", max=20)
    calls = [(torch.randn(1, 3, n), torch.randn(1, 3, n), torch.randn(2 * n)) for n in (6, 1, 2, 3, 19, 20)]
    shapes = [{2: length}, {2: length}, {0: 2 * length}]
    library = check_on(lambda x, y, z: (layer(x), layer(y), z + 1), calls, dynamic_shapes=shapes)
    assert library.entries["forward"].description["dimensions"] == [
        {"name": "length", "min": 1, "max": 20, "example": 6}
    ]


@pytest.mark.parametrize(
    "model",
    [
        lambda x, y: (x[-8:].mean(), y),
        lambda x, y: F.avg_pool1d(x[None], 3, 2, 1).sum() + x * y,
        lambda x, y: (x * 2 if x.shape[0] != 7 else -x, y),
    ],
    ids=["narrowed", "tied", "branch"],
)
def test_named_ranges_that_do_not_hold_are_still_refused(model):
    with pytest.raises(rushlight.Error, match=r"does not allow these dynamic shapes|does not hold where"):
        rushlight.trace(model, (torch.randn(6), torch.randn(6)), [{0: Dim("a", max=20)}, {0: Dim("b", max=20)}])


def test_names_last_in_an_exported_program_and_as_the_root_of_a_size():
    model, x, shapes = Apply(torch.neg), torch.ones(3, 4), [{0: Dim("batch", max=4), 1: 2 * Dim("pairs", max=4)}]
    for program in (
        rushlight.trace(model, x, shapes),
        rushlight.trace(torch.export.export(model, (x,), None, dynamic_shapes=shapes)),
    ):
        assert names_of(program) == ["batch", "2*pairs"]


def test_names_are_safe_in_c_and_in_text(tmp_path):
    names = {"seq_len": "seq_len", "n_int": "n_int", "int": "n2", "größe": "n3"}
    names |= {each: f"n_{each}" for each in ("N", "new", "status", "in_x", "size_t", "u1", "nan", "Max")}
    inputs = [torch.randn(2 + place) for place in range(len(names))]
    shapes = [[{0: Dim(name, max=20)} for name in names]]
    program = rushlight.trace(lambda x: torch.cat(x)[torch.cat(x) > 0], (inputs,), shapes)
    assert names_of(program) == list(names.values())
    parsed = rushlight.parse(str(program))
    assert str(parsed) == str(program)
    assert_close(rushlight.build(parsed, (inputs,), tmp_path)(inputs), torch.cat(inputs)[torch.cat(inputs) > 0])
    assert "size_t seq_len," in (tmp_path / "model.h").read_text()
    subprocess.run(["g++", "-fsyntax-only", "-DN=3", "-xc++", "model.h"], cwd=tmp_path, check=True)
