"""`size`, `why` and `deps` on a shared runtime."""

import json

import pytest

from rushlight.deps.built import BuiltFolder
from rushlight.deps.search import Search
from rushlight.runtime.build import build_runtime
from rushlight.runtime.selection.lists import read_selection
from rushlight.toolchain.targets import find_target

ROOTS = {"aten::conv2d", "aten::linear", "aten::tan"}


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    build_runtime(read_selection(",".join(ROOTS)), folder, find_target("portable"))
    return folder


def code_of(cli, folder):
    report = json.loads(cli("size", folder, "--json").out)
    code = report.pop("code")
    sums = [sum(code[view].values()) for view in ("kernels", "operators", "modules")]
    assert sums == [(folder / "librushlight.so").stat().st_size] * 3
    assert not any(account["bytes"] for account in report.values())
    return code


def payers(code, symbol):
    return {(each["kernel"], each["operator"]) for each in code["charges"] if each["symbol"] == symbol}


def test_the_operators_that_were_asked_for_pay(cli, runtime):
    code = code_of(cli, runtime)
    assert {name for name in code["operators"] if "::" in name} == ROOTS
    assert payers(code, "rl_f32_winograd_step") == {("rl_f32_winograd", "aten::conv2d")}
    assert payers(code, "rl_f32_matmul_step") == {("rl_f32_matmul", "aten::conv2d"), ("rl_f32_matmul", "aten::linear")}
    assert payers(code, "rl_tan") == {("rl_loop", "aten::tan")}
    assert payers(code, "rl_follow") == {("rl_loop", "(runtime)")}


def test_every_kernel_behind_a_table_has_its_row(cli, full_runtime):
    kernels = json.loads((full_runtime / "manifest.json").read_text())["runtime"]["kernels"]
    code = code_of(cli, full_runtime)
    assert code["kernels"].keys() == {*kernels, "rl_loop", "(runtime)", "(headers)", "(padding)"}
    assert payers(code, "rl_table") == {("(runtime)", "(runtime)")}


def test_why_starts_at_an_operator_that_was_asked_for(runtime):
    built = BuiltFolder(runtime)
    for name in ("conv2d", "aten::convolution"):
        *operators, kernels = built.why(name).chain
        assert operators == ["aten::conv2d", "aten::convolution"]
        assert "rl_f32_winograd" in kernels.split(", ")
    assert built.why("rl_tan").chain == ["aten::tan", "rl_lanes_tan_float32", "rl_tan"]
    assert built.why("aten::mul").chain[-2:] == ["aten::mul", "rl_loop"]
    assert built.why("rl_follow").place == "the library's own code"

    graph = built.graph()
    assert "rl_f32_winograd" in Search(graph.get, ["aten::conv2d"]).reached
    assert "rl_f32_winograd" not in Search(graph.get, ["aten::linear", "__ROOT__"]).reached
