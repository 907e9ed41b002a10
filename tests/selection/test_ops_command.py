"""`rushlight ops`."""

import json
import shutil
import warnings
import zipfile

import pytest
import torch
import yaml
from deps import models
from deps.support import written
from torchgen.selective_build.selector import SelectiveBuilder

import rushlight
from rushlight.errors import Note
from rushlight.runtime.selection import needs_of, read_selection, roots_of, selection_of

NET, SMALL, ADDER = (f"{models.__file__}:{name}" for name in ("net", "small", "adder"))
# Where an idle dropout is no longer a copy, functionalization leaves nothing of it.
_X = torch.ones(1)
VANISHING = {"aten::dropout"} if torch._decomp.decompositions.dropout(_X, 0.5, False) is _X else set()


def selected(cli, folder, *arguments):
    outcome = cli("ops", *arguments, "-o", folder / "selected_operators.yaml")
    assert outcome.status == 0, outcome.err
    return SelectiveBuilder.from_yaml_path(folder / "selected_operators.yaml"), outcome.err


def roots_in(selection):
    return {name for name in selection.operators if selection.is_root_operator(name)}


def test_ops_lists_what_models_call_and_what_that_becomes(cli, tmp_path):
    selection, _ = selected(cli, tmp_path, SMALL, ADDER)
    called = "linear batch_norm relu_ dropout add.Tensor relu"
    assert roots_in(selection) == {f"aten::{name}" for name in called.split()} - VANISHING
    assert selection.is_operator_selected("aten::mul.Tensor")  # The batch norm is folded through it.
    assert selection.is_operator_selected("aten::matmul")  # A linear layer of another shape would be one.
    assert not selection.is_operator_selected("aten::softmax.int")
    assert not selection.is_root_operator("aten::add.Scalar")
    assert selection.kernel_metadata["aten::linear"] == ["Float"]
    assert selection.operators["aten::linear"].to_dict()["debug_info"] == (SMALL,)
    assert selection.operators["aten::relu"].to_dict()["debug_info"] == (SMALL, ADDER)


def test_an_archives_roots_are_its_own_operators(cli, tmp_path):
    exported = torch.export.export(*models.small())
    for each in (exported, exported.run_decompositions()):
        torch.export.save(each, tmp_path / "small.pt2")
        names = {node.target.name() for node in each.graph.nodes if isinstance(node.target, torch._ops.OpOverload)}
        assert roots_in(selected(cli, tmp_path, tmp_path / "small.pt2")[0]) == names - VANISHING


def test_ops_closes_over_graphs(cli, tmp_path):
    edges = {
        "aten::add": ["aten::to"],
        "aten::to": ["aten::empty"],
        "__BASE__": ["aten::size"],
        "__ROOT__": ["aten::t"],
    }
    first = written(tmp_path / "first.json", json.dumps(edges))
    second = written(tmp_path / "second.json", json.dumps({"aten::relu": [], "aten::t": ["aten::transpose"]}))
    expected = {"aten::add.Tensor", "aten::relu", "aten::to", "aten::empty", "aten::size"}

    selection, messages = selected(cli, tmp_path, ADDER, "--deps", first)
    assert selection.operators.keys() == expected
    assert roots_in(selection) == {"aten::add.Tensor", "aten::relu"}
    assert selection.is_operator_selected("aten::empty.memory_format")
    assert "the graph lacks aten::relu," in messages

    selection, messages = selected(cli, tmp_path, ADDER, "--deps", first, "--deps", second, "--with-root")
    assert selection.operators.keys() == expected | {"aten::t", "aten::transpose"}
    assert "warning" not in messages
    cli("ops", ADDER, "--with-root", "-o", tmp_path / "list.yaml").assert_failed("needs a graph")
    cli("ops", ADDER, "--deps", first, "-o", first).assert_failed("is also an input")


def test_the_file_gives_the_runtime_that_the_models_give(cli, tmp_path):
    selected(cli, tmp_path, NET)
    roots = roots_of(rushlight.trace(NET))
    from_file, direct = (
        needs_of(read_selection(str(tmp_path / "selected_operators.yaml"))),
        needs_of(selection_of(roots)),
    )
    assert (from_file.kernels, from_file.functions) == (direct.kernels, direct.functions)
    assert all(dtypes <= from_file.operators[name] for name, dtypes in selection_of(roots).items())


def test_a_flat_list_has_the_same_names(cli, tmp_path):
    selection, _ = selected(cli, tmp_path, SMALL)
    assert cli("ops", SMALL, "--flat", "-o", tmp_path / "flat.yaml").status == 0
    assert yaml.safe_load((tmp_path / "flat.yaml").read_text()) == sorted(selection.operators)
    assert read_selection(str(tmp_path / "flat.yaml"))["aten::linear"] is None


def test_a_models_name_stays_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["[a]: #é &b.pt2", "null"]
    torch.export.save(torch.export.export(*models.adder()), "adder.pt2")
    selection, _ = selected(cli, tmp_path, *(shutil.copy("adder.pt2", name) for name in names))
    assert selection.operators["aten::relu"].to_dict()["debug_info"] == tuple(names)


def test_the_models_file_is_not_overwritten(cli, tmp_path):
    file = shutil.copy(models.__file__, tmp_path)
    cli("ops", f"{file}:adder", "-o", file).assert_failed("is also an input")


class Scripted(torch.nn.Module):
    """Loading it writes a file."""

    def __init__(self, trap: str):
        super().__init__()
        self.conv, self.trap = torch.nn.Conv2d(1, 1, 1), trap

    def forward(self, x):
        if len(x) > 1:
            raise ValueError('"torch.tan(x)" is only a message')
        return self.conv(x).relu_() + torch.poisson(x)

    @torch.jit.export
    def __getstate__(self):
        return self.trap, self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[str, bool]):
        torch.save(torch.zeros(1), state[0])


@pytest.fixture
def scripted(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        module = torch.jit.script(Scripted(str(tmp_path / "trap")))
        module.save(tmp_path / "scripted.pt")
    return tmp_path / "scripted.pt", torch.jit.export_opnames(module)


def test_a_torchscript_file_is_listed_and_not_run(cli, tmp_path, scripted):
    file, names = scripted
    selection, messages = selected(cli, tmp_path, file)
    assert not (tmp_path / "trap").exists()
    assert "aten::add.Tensor" in names
    assert all(map(selection.is_root_operator, names))
    assert selection.is_operator_selected("aten::convolution")
    assert not selection.is_operator_selected("aten::tan")
    assert "cannot compile aten::poisson\n" in messages

    with pytest.warns(Note) as notes:
        assert {"aten::conv2d", "aten::relu"} <= read_selection(str(tmp_path / "selected_operators.yaml")).keys()
    assert "prim::RaiseException" in str(notes[0].message)


def test_a_damaged_torchscript_file_is_refused(cli, tmp_path, scripted):
    file, _ = scripted
    with zipfile.ZipFile(file) as archive:
        source = next(each for each in archive.infolist() if each.filename.endswith(".py"))
    data = bytearray(file.read_bytes())
    data[source.header_offset : source.header_offset + 4] = b"oops"
    file.write_bytes(data)
    cli("ops", file, "-o", tmp_path / "list.yaml").assert_failed("corrupt")
    assert not (tmp_path / "list.yaml").exists()
