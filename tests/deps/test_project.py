"""A PyTorch extension gives the same graph through each reader."""

import json

import pytest
import torch
import yaml
from deps.support import PROJECT, depends_in, graph_of, without_leaves, written

from rushlight.deps.backends import parse_backends
from rushlight.deps.graph import closed, operator_graph
from rushlight.deps.graph_files import read_graph, write_graph
from rushlight.deps.names import Patterns
from rushlight.deps.pytorch import dispatch_keys
from rushlight.deps.readers import read_symbols

EXPECTED = depends_in(PROJECT / "expected.yaml")
EXPECTED |= {callee: set() for edges in EXPECTED.values() for callee in edges - EXPECTED.keys()}
EXPECTED |= {"aten::digamma": set(), "aten::square": set()}  # The project calls these, but from no kernel.


@pytest.fixture(scope="module")
def symbols(project):
    return {form: read_symbols(paths, Patterns()) for form, paths in project.items()}


def edges(symbols, backends=None):
    return {name: set(each) for name, each in operator_graph(symbols, Patterns(), backends).items()}


@pytest.mark.parametrize("form", ["ir", "optimized bitcode"])
def test_llvm_gives_the_expected_graph(symbols, form):
    assert edges(symbols[form]) == EXPECTED
    assert symbols[form].warnings == []


def test_machine_code_gives_the_expected_graph(symbols):
    """A chain of RegisterOperators reuses its stack slots, so there a kernel may also count for the next name."""
    graph = edges(symbols["library"])
    assert graph.keys() == EXPECTED.keys()
    legacy = set().union(*(each for name, each in EXPECTED.items() if name.startswith("legacy::")))
    for name, expected in EXPECTED.items():
        assert expected <= graph[name] <= (legacy if name.startswith("legacy::") else expected), name


@pytest.mark.parametrize("form", ["ir", "optimized bitcode", "library"])
@pytest.mark.parametrize(
    ("backends", "callees"),
    [
        ("CPU", "exp log"),
        ("QuantizedCPU, SparseCPU", "dequantize coalesce log"),
        ("CUDA,AutogradCUDA", "detach log"),
        ("all", "exp dequantize coalesce detach log"),
    ],
)
def test_backends_keep_their_own_kernels_and_composite_ones(symbols, form, backends, callees):
    graph = edges(symbols[form], parse_backends(backends))
    assert graph["demo::keyed"] == {f"aten::{name}" for name in callees.split()}
    assert graph["demo::pointer"] == {"aten::sin"}


def test_a_key_given_with_one_kernel_counts(symbols):
    assert edges(symbols["ir"], {"CPU"})["demo::by_hand"] == set()
    assert edges(symbols["ir"], {"SparseCPU"})["demo::by_hand"] == {"aten::log2"}


def test_keys_have_pytorchs_numbers():
    keys = torch._C.DispatchKey.__members__
    ours = {name: number for number, name in dispatch_keys().items() if name in keys}
    assert {"CPU", "QuantizedCPU", "Autograd", "CompositeImplicitAutograd"} <= ours.keys()
    assert ours == {name: int(keys[name]) for name in ours}


def test_a_path_is_a_shortest_chain_with_both_ends(symbols):
    graph = operator_graph(symbols["ir"], Patterns(), with_paths=True)
    assert graph["demo::pointer"]["aten::sin"] == [
        "demo::pointer",
        "(anonymous namespace)::by_pointer(at::Tensor const&)",
        "at::Tensor::sin() const",
        "at::_ops::sin::call(at::Tensor const&)",
        "aten::sin",
    ]
    through_a_cycle = [name.partition("(")[0] for name in graph["demo::recursive"]["aten::acos"]]
    assert through_a_cycle[-5:] == ["ping", "pong", "at::Tensor::acos", "at::_ops::acos::call", "aten::acos"]


def test_the_closure_has_a_loop_only_on_a_cycle(symbols):
    graph = closed(operator_graph(symbols["ir"], Patterns(), with_paths=True))
    assert graph["demo::odd"].keys() == {"demo::odd", "demo::even"}
    assert [name for name in graph["demo::odd"]["demo::odd"] if "(" not in name] == [
        "demo::odd",
        "demo::even",
        "demo::odd",
    ]
    assert graph["demo::pointer"].keys() == {"aten::sin"}


def test_files_hold_the_graph_in_pytorchs_order(symbols, tmp_path):
    graph = operator_graph(symbols["ir"], Patterns(), with_paths=True)
    for name in ("graph.yaml", "graph.json"):
        write_graph(graph, tmp_path / name)
        assert read_graph(tmp_path / name) == graph
    entries = yaml.safe_load((tmp_path / "graph.yaml").read_text())
    assert entries == json.loads((tmp_path / "graph.json").read_text())
    assert [entry["name"] for entry in entries] == ["__ROOT__", *sorted(EXPECTED.keys() - {"__ROOT__"})]
    assert {"name": "demo::leaf"} in entries
    for entry in entries:
        assert [edge["name"] for edge in entry.get("depends", [])] == sorted(EXPECTED[entry["name"]])


def test_a_source_finds_pytorchs_headers_and_its_own(cli, tmp_path):
    (tmp_path / "my headers").mkdir()
    written(tmp_path / "my headers" / "mine.h", "#include <torch/library.h>\n#include <ATen/ops/relu_native.h>\n")
    source = """#include "mine.h"
        static at::Tensor rectify(const at::Tensor& x) { return at::native::relu(x).METHOD(); }
        TORCH_LIBRARY(mine, m) {
            m.def("rectify", rectify);
            m.def("on_cuda(Tensor x) -> Tensor");
            m.impl("on_cuda", c10::DispatchKey::CUDA, [](const at::Tensor& x) { return x.sin(); });
        }
        struct OnCpu : c10::OperatorKernel { at::Tensor operator()(at::Tensor x) { return x.cos(); } };
        struct OnCuda : c10::OperatorKernel { at::Tensor operator()(at::Tensor x) { return x.tan(); } };
        static auto both = c10::RegisterOperators().op("mine::both", c10::RegisterOperators::options()
            .kernel<OnCpu>(c10::DispatchKey::CPU).kernel<OnCuda>(c10::DispatchKey::CUDA));
    """
    (tmp_path / "mine.cc").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    options = "-I", tmp_path / "my headers", "-DMETHOD=exp", "--backends", "CPU"
    outcome = cli("deps", tmp_path / "mine.cc", *options, "-o", tmp_path / "graph.yaml")
    assert "add libtorch_cpu.so to the inputs to see the operators that these call: at::native::relu" in outcome.err
    graph = depends_in(tmp_path / "graph.yaml")
    assert without_leaves(graph) == {"mine::rectify": {"aten::exp"}, "mine::both": {"aten::cos"}}
    assert "mine::on_cuda" in graph


def test_the_operator_pattern_picks_a_namespace(cli, project, tmp_path):
    graph = graph_of(cli, tmp_path, *project["library"], "--operator-pattern", "^demo::")
    assert without_leaves(graph) == {"demo::odd": {"demo::even"}, "demo::even": {"demo::odd"}}
