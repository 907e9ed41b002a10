"""The graph of the installed libtorch_cpu.so, against what PyTorch really does. `make soundness` runs more of it."""

import platform
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from deps.observed import opinfo_edges, quantized_edges
from deps.support import IS_LONG, apart

from rushlight.deps.graph import closure, operator_graph
from rushlight.deps.graph_files import read_graph
from rushlight.deps.names import Patterns, without_overload
from rushlight.deps.readers import read_symbols

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="this machine's wheel is not x86-64")

LIBRARY = Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"
MOBILENET_V2 = "conv2d batch_norm hardtanh hardtanh_ add add_ pad adaptive_avg_pool2d flatten dropout linear"
OTHER_DTYPES = [torch.float64, torch.float16, torch.bfloat16, torch.complex64, torch.int64, torch.uint8, torch.bool]

# A fresh process shows the memory that the command takes from cold, and that it never loads torch.
COLD = """
import atexit, sys, time
from rushlight.cli.main import main
peak = lambda: int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024
atexit.register(lambda: print(peak(), round(time.process_time()), "torch" in sys.modules))
main()
"""


@pytest.fixture(scope="module")
def cold(tmp_path_factory, cache_folder):
    path = tmp_path_factory.mktemp("wheel") / "graph.json"
    command = [sys.executable, "-c", COLD, "deps", LIBRARY, "--debug-path", "-o", path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return read_graph(path), *result.stdout.split()[-3:]


@pytest.fixture(scope="module")
def graph(cold):
    return cold[0]


@pytest.fixture(scope="module")
def symbols(cold):
    whole = read_symbols([LIBRARY], Patterns())
    return whole.leading_to(whole.invocations)


def test_it_takes_little_memory_and_loads_nothing(cold):
    _, peak_bytes, seconds, has_torch = cold
    print(f"\nfrom cold: {seconds} s of CPU, {int(peak_bytes) / 1e9:.2f} GB")
    assert int(peak_bytes) <= 1.5e9
    assert has_torch == "False"


def test_every_compiled_operator_is_there(graph):
    compiled = set()
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith(("aten::", "quantized::")) and ".cpp:" in torch._C._dispatch_dump(name):
            compiled.add(without_overload(name))
    assert len(compiled) > 1500
    assert compiled - graph.keys() == set()


def test_quantized_add_needs_its_empty_tensor(graph):
    assert any("qadd<false>(" in function for function in graph["quantized::add"]["aten::_empty_affine_quantized"])


def test_the_unpickler_needs_it_too(graph, symbols):
    assert "aten::_empty_affine_quantized" in graph["__ROOT__"]
    patterns = Patterns(operator=["_empty_affine_quantized$"], root=["torch::jit::Unpickler::readInstruction"])
    path = operator_graph(symbols, patterns, with_paths=True)["__ROOT__"]["aten::_empty_affine_quantized"]
    assert path[1] == "torch::jit::Unpickler::readInstruction()"


def test_the_graph_is_tight(graph, symbols):
    median = statistics.median(map(len, graph.values()))
    roots = {f"aten::{name}" for name in MOBILENET_V2.split()}
    needed = roots | closure(operator_graph(symbols, Patterns(), {"CPU"}), roots)
    print(f"\n{len(graph) - 1} operators, median degree {median}; MobileNetV2 on CPU needs {len(needed)}")
    assert median <= 12
    assert len(needed) <= 160


def assert_are_direct(observed, graph, at_least):
    missing = {(parent, child) for parent, child in observed if child not in graph.get(parent, ())}
    print(f"\n{len(observed) - len(missing)} of {len(observed)} observed calls are direct edges")
    assert len(observed) >= at_least
    assert missing == set()


@pytest.mark.parametrize("dtype", [torch.float32, *OTHER_DTYPES * IS_LONG], ids=str)
def test_calls_seen_in_opinfo_are_edges(graph, dtype):
    observed = apart(opinfo_edges, dtype, *((100, 1) if IS_LONG else (2, 4)))
    assert_are_direct(observed, graph, at_least=400)


@pytest.mark.parametrize("engine", torch.backends.quantized.supported_engines if IS_LONG else ["x86"])
def test_calls_seen_in_quantized_modules_are_edges(graph, engine):
    observed = quantized_edges(engine)
    assert {"quantized::conv2d", "quantized::linear", "quantized::add"} <= {parent for parent, _ in observed}
    assert_are_direct(observed, graph, at_least=200)
