"""Graph files, rushlight's and PyTorch's, and the chains that `why` finds in them."""

import json

import pytest
import yaml
from deps.support import written

from rushlight import Error
from rushlight.deps.graph import closure
from rushlight.deps.graph_files import read_graph, write_graph

CLEAN = """\
- name: __ROOT__
  depends:
  - name: aten::clone
- name: __BASE__
  depends:
  - name: aten::size
- name: aten::add
  depends:
  - name: aten::to
- name: aten::to
  depends:
  - name: aten::empty
    path:
    - aten::to
    - at::native::to(at::Tensor const&)
    - aten::empty
- name: aten::empty
"""
EDGES = {
    "__ROOT__": ["aten::clone"],
    "__BASE__": ["aten::size"],
    "aten::add": ["aten::to"],
    "aten::to": ["aten::empty"],
}


@pytest.fixture
def graph(tmp_path):
    return written(tmp_path / "graph.yaml", CLEAN)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        f"# generated\n---\n\n{CLEAN}  depends:\n\n".encode(),
        f"{CLEAN}  depends: []\n- name: aten::add.out\n  depends:\n  - name: aten::to.dtype\n".encode(),
        json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
        json.dumps(EDGES).encode(),
        f"# For Bazel.\nTORCH_DEPS = {json.dumps(EDGES, indent=4).replace(']', ',]')}\n".encode(),
    ],
    ids=["bom", "crlf", "comments", "overloads", "json", "mapping", "bazel"],
)
def test_a_graph_reads_alike_however_it_was_saved(tmp_path, saved):
    (tmp_path / "saved").write_bytes(saved)
    assert {name: list(edges) for name, edges in read_graph(tmp_path / "saved").items() if edges} == EDGES


@pytest.mark.parametrize("function", ["{lambda(int)#1}::operator()", "decltype(a ? b : c) f<int>()", "`anonymous'::f"])
def test_pytorchs_paths_have_no_quotes(tmp_path, function):
    old = written(tmp_path / "old.yaml", CLEAN.replace("at::native::to(at::Tensor const&)", function))
    assert read_graph(old)["aten::to"]["aten::empty"] == ["aten::to", function, "aten::empty"]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"", "is not an operator graph"),
        (b"- aten::add\n- aten::mul\n", "is not an operator graph"),
        (b"operators:\n  aten::add: {}\n", "is not an operator graph"),
        (b"- name: a::b\n\tdepends: []\n", r"at line 2, '\\tdepends"),
        (b"- name: a::b\n- depends: []\n", "entry 2 of .* lacks a `name`"),
        (b"- name: a::b\n  depend:\n  - name: a::c\n", "has the key 'depend'"),
        (b"- name: a::b\n  depends: a::c\n", "`depends` is not a list"),
        (CLEAN.encode("utf-16"), "is not UTF-8"),
        (b"digraph operators {\n}\n", "is for Graphviz"),
    ],
)
def test_what_is_no_graph_is_refused(tmp_path, saved, message):
    (tmp_path / "saved").write_bytes(saved)
    with pytest.raises(Error, match=message):
        read_graph(tmp_path / "saved")


def test_names_stay_text(tmp_path):
    path = ['a"b\\', "- x: [y] # z", "null", "1e3", "f(T&lt)", "café 😀", "no"]
    graph = {'a"b\\': {"no": path}, "no": {}}
    for name, load in (("graph.yaml", yaml.safe_load), ("graph.json", json.loads)):
        write_graph(graph, tmp_path / name)
        assert load((tmp_path / name).read_bytes())[0] == {"name": path[0], "depends": [{"name": "no", "path": path}]}
        assert read_graph(tmp_path / name) == graph
    write_graph(graph, tmp_path / "graph.dot")
    assert (tmp_path / "graph.dot").read_text(encoding="utf-8").splitlines()[3:] == [
        r'  "a\"b\\";',
        r'  "a\"b\\" -> "no" [tooltip="a\"b\\\n- x: [y] # z\nnull\n1e3\nf(T&amp;lt)\ncafé 😀\nno"];',
        '  "no";',
        "}",
    ]


def test_a_closure_holds_no_symbols():
    graph = {"aten::softmax": {"aten::_softmax": []}, "aten::_softmax": {"rl_f32_softmax": []}}
    assert closure(graph, ["aten::softmax"]) == {"aten::_softmax"}


def test_a_closure_always_has_the_base_and_has_the_root_on_request(graph):
    expected = {"aten::to", "aten::empty", "aten::size"}
    assert closure(read_graph(graph), ["aten::add"]) == expected
    assert closure(read_graph(graph), ["aten::add"], with_runtime=True) == expected | {"aten::clone"}


@pytest.mark.parametrize("start", ["aten::add", "aten::add.Tensor", "aten.add.Tensor", "torch.ops.aten.add", "add"])
def test_why_prints_the_chain(cli, graph, start):
    outcome = cli("why", "aten::empty", graph, "--from", start)
    assert outcome.status == 0
    assert outcome.out == "aten::add\n-> aten::to\n    at::native::to(at::Tensor const&)\n-> aten::empty\n"


def test_why_starts_from_the_nearest(cli, graph):
    assert cli("why", "empty", graph, "--from", "add", "--from", "to").out.startswith("aten::to\n")
    assert cli("why", "clone", graph, "--from", "__ROOT__").out == "__ROOT__\n-> aten::clone\n"
    assert cli("why", "size", graph, "--from", "add").out == "__BASE__\n-> aten::size\n"


def test_why_says_when_there_is_no_chain(cli, graph):
    cli("why", "add", graph, "--from", "empty").assert_failed("nothing leads from aten::empty to aten::add")
    cli("why", "aten::emty", graph, "--from", "add").assert_failed("the nearest are aten::empty")
    cli("why", "empty", graph).assert_failed("--from")
    cli("why", "empty", graph.with_name("missing.yaml"), "--from", "add").assert_failed("missing.yaml")
