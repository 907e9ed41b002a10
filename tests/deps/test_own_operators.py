"""`why` and `deps` on a built folder."""

import json
import shutil

import pytest
import torch
from deps import models
from deps.support import graph_of, written
from product.support import place

import rushlight
from rushlight.deps.built import BuiltFolder
from rushlight.deps.search import Search


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    torch.manual_seed(0)  # This runs before the fixture that seeds each test, and a tangent magnifies rounding.
    rushlight.build(*models.net(), out=(folder := tmp_path_factory.mktemp("net")), target="portable")
    return folder


@pytest.fixture(scope="module")
def built(folder):
    return BuiltFolder(folder)


def at(text):
    return f"({place(models.Net, text).rpartition('/')[2]})"


def test_why_goes_from_a_line_to_a_helper(cli, folder):
    assert cli("why", "rl_log", folder).out.splitlines() == [
        f"the top module {at('log_softmax')}",
        "-> aten::log_softmax.int",
        "-> aten::_log_softmax",
        "-> rl_f32_softmax",
        "-> rl_log",
    ]


@pytest.mark.parametrize("name", ["aten::convolution", "aten.conv2d.default", "conv2d"])
def test_an_operator_leads_on_to_its_kernel(built, name):
    reason = built.why(name)
    assert reason.place == f"module 'plain' {at('self.act(')}"
    assert reason.chain[:2] == ["aten::conv2d", "aten::convolution"]
    assert "rl_f32_" in reason.chain[2]
    assert reason.other_places == 1


def test_operators_that_were_replaced_are_still_known(cli, folder, built):
    assert built.why("aten::relu_").chain[:2] == ["aten::relu_", "aten::relu"]
    assert built.why("aten::sigmoid").chain[:2] == ["aten::gru.input", "aten::sigmoid"]
    assert not built.why("aten::flatten").has_code
    lines = cli("why", "aten::batch_norm", folder).out.splitlines()
    assert lines[:2] == [f"module 'norm' {at('self.act(')}", "-> aten::batch_norm"]
    assert "no code of its own" in lines[-1]


def test_a_helper_is_charged_to_the_operator_that_needs_it(built):
    for helper in ("rl_gelu", "rl_activate_rows"):
        chain = ["aten::gelu", "rl_f32_convolution", helper]
        assert built.why(helper)[:3] == (f"module 'act' {at('self.act(')}", chain, 0)
    assert built.why("rl_f32_convolution").chain == ["aten::conv2d", "aten::convolution", "rl_f32_convolution"]
    # Both loops of the last line end in a product.
    assert built.why("rl_tan").chain[0] == "aten::tan"
    assert built.why("rl_sin").chain[0] == "aten::sin"
    assert built.why("rl_run")[:2] == ("the library's own code", ["model_forward", "rl_run"])


def test_a_folders_graph_reaches_all_of_its_code(cli, folder, tmp_path):
    graph = graph_of(cli, tmp_path, folder)
    assert graph["aten::log_softmax"] == {"aten::_log_softmax"}
    assert graph["aten::_log_softmax"] == {"rl_f32_softmax"}
    assert "rl_scaled_exp" in Search(graph.get, ["rl_f32_softmax"]).reached
    assert "rl_f32_softmax" not in Search(graph.get, ["__ROOT__"]).reached
    assert Search(graph.get, [name for name in graph if not name.startswith("rl_")]).reached == graph.keys()
    kernels = {
        step["kernel"] for step in json.loads((folder / "manifest.json").read_text())["entries"]["forward"]["steps"]
    }
    assert kernels <= graph.keys()


def test_each_branch_has_its_own_reasons(tmp_path):
    def model(x):
        return torch.cond(x.sum() > 0, lambda y: y.sin().relu_(), lambda y: y.exp(), (x,))

    rushlight.build(model, (torch.ones(4),), tmp_path, target="portable")
    built = BuiltFolder(tmp_path)
    assert built.why("rl_sin").chain[0] == "aten::sin"
    assert built.why("rl_exp").chain[0] == "aten::exp"


def test_mistakes_with_a_folder(cli, folder, tmp_path):
    cli("why", "aten::gelo", folder).assert_failed("the nearest are aten::gelu")
    cli("why", "gelu", folder, "--from", "add").assert_failed("--from is for a graph")
    cli("why", "gelu", tmp_path).assert_failed("has no manifest.json")
    cli("deps", folder, "--backends", "CPU", "-o", tmp_path / "graph.yaml").assert_failed("takes no --backends")
    older = shutil.copytree(folder, tmp_path / "older")
    (older / "model.c").unlink()
    cli("why", "gelu", older).assert_failed("model.c")
    manifest = json.loads((older / "manifest.json").read_text())
    del manifest["operators"]
    written(older / "manifest.json", json.dumps(manifest))
    cli("why", "gelu", older).assert_failed("build the model again")
