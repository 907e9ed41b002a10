"""`--backends` drops a kernel only if it is certain that the kernel is another backend's."""

import pytest
from deps.support import PROJECT, link, zig

from rushlight.deps.backends import kernels_by_operator
from rushlight.deps.graph import operator_graph
from rushlight.deps.names import Patterns
from rushlight.deps.pytorch import include_folders
from rushlight.deps.readers import read_symbols
from rushlight.deps.symbols import Registration
from rushlight.toolchain.bitcode import ir_of_source

ON_CPU = "cos exp sqrt expm1 exp2 angle tanh trunc square erf ceil floor sinh cosh abs log2 log10 asinh atanh"


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    ir, bitcode = folder / "keys.ll", folder / "keys.bc"
    flags = ["-O2", "-fPIC", *(f"-isystem{each}" for each in include_folders())]
    ir.write_text(ir_of_source(PROJECT / "keys.cpp", flags, "x86_64"))
    zig("clang", "-O2", "-emit-llvm", ir, "-o", bitcode)
    return {
        "ir": ir,
        "optimized bitcode": bitcode,
        "library": link(folder / "fast.so", bitcode),
        "unoptimized library": link(folder / "plain.so", ir, compile_flags=["-O0"]),
    }


@pytest.mark.parametrize("form", ["ir", "optimized bitcode", "library", "unoptimized library"])
def test_every_kernel_that_may_run_on_the_cpu_counts(forms, form):
    graph = operator_graph(read_symbols([forms[form]], Patterns()), Patterns(), {"CPU"})
    assert [name for name in ON_CPU.split() if f"aten::{name}" not in graph.get(f"keys::{name}", ())] == []
    assert "aten::zero_" in graph["only_cuda::block"]  # The fallback's key is not known.
    assert "aten::coalesce" not in graph["only_cuda::block"]
    if form != "unoptimized library":  # There a call makes the optional that holds the key.
        assert "aten::coalesce" not in graph["only_cuda::by_hand"]


@pytest.mark.parametrize(
    ("operator", "keys", "backends", "kept"),
    [
        ("my::op", "Autograd CPU", "CPU", "CPU"),
        ("my::op", "Autograd CUDA", "CPU", "Autograd"),
        ("my::op", "Autograd CPU", "CPU CUDA", "Autograd CPU"),
        ("my::op", "AutogradOther AutogradCUDA", "SparseCPU", "AutogradOther"),
        ("aten::op", "Autograd CUDA BackendSelect", "CPU", "BackendSelect"),
        ("aten::op", "FuncTorchBatchedDecomposition CUDA", "FuncTorchBatched", "FuncTorchBatchedDecomposition"),
    ],
)
def test_which_keys_serve_a_backend(operator, keys, backends, kept):
    registrations = [Registration(operator, key, [symbol]) for symbol, key in enumerate(keys.split())]
    kernels = kernels_by_operator(registrations, backends.split())[operator]
    assert [keys.split()[symbol] for symbol in sorted(kernels)] == kept.split()


def test_a_fallback_under_an_alias_serves_the_keys_that_it_stands_for():
    registrations = [Registration("my::op", None, []), Registration(None, "Autograd", [7])]
    assert kernels_by_operator(registrations, {"AutogradCPU"}) == {"my::op": {7}}
    assert kernels_by_operator(registrations, {"CPU"}) == {"my::op": set()}
