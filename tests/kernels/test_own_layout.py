"""A new instruction set is one header and one row, and may bring its own tile and weight layout."""

import pytest
import torch
from checks import assert_close
from torch import nn

import rushlight
from rushlight import c_source
from rushlight.loader.folder import read_manifest
from rushlight.machine.instruction_sets import INSTRUCTION_SETS, InstructionSet
from rushlight.machine.processors import COMMON_PANEL
from rushlight.toolchain.targets import find_target, host_targets

from .backend_cases import sparse_cases
from .backend_suites import QuantizedSuite
from .layer_cases import layer_cases
from .sanitized import Suite


def add_instruction_set(monkeypatch, panel, rows, vectors):
    name, read = f"panel{panel}", c_source.read
    header = read("kernels/isa/portable.h").replace("ROWS 5", f"ROWS {rows}").replace("VECTORS 2", f"VECTORS {vectors}")
    isa = InstructionSet(name, find_target("native").architecture)
    own = f"{header}#define RL_OWN_PANEL {panel}\n"
    monkeypatch.setattr(c_source, "read", lambda path: own if path == isa.header else read(path))
    monkeypatch.setitem(INSTRUCTION_SETS, name, isa)
    return host_targets()[name]


@pytest.mark.parametrize(("panel", "rows", "vectors"), [(8, 4, 2), (32, 3, 4)])
@pytest.mark.parametrize("kind", ["float", "sparse", "static", "int4"])
@pytest.mark.long(keep=1)
def test_every_kernel_follows_the_layout(kind, panel, rows, vectors, monkeypatch, tmp_path):
    target = add_instruction_set(monkeypatch, panel, rows, vectors)
    if kind in ("float", "sparse"):
        suite = Suite(layer_cases(0)[::3] if kind == "float" else sparse_cases(0), target.machine)
    else:
        suite = QuantizedSuite(kind, 0, target.machine)
    assert suite.wrong_cases(suite.sanitized(target.name, tmp_path)) == []


def test_only_a_library_of_one_variant_takes_it(monkeypatch, tmp_path):
    target, layer, x = add_instruction_set(monkeypatch, 8, 4, 2), nn.Linear(100, 8), torch.randn(3, 100)
    assert_close(rushlight.build(layer, x, tmp_path, target=target.name)(x), layer(x))
    assert read_manifest(tmp_path)["weights_bytes"] < 100 * COMMON_PANEL * 4
    assert target.machine.with_variants(["portable", target.name]).panel == COMMON_PANEL
