"""A runtime's longer instructions compute what their parts do, bit for bit."""

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close, plan_of

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.runtime.build import build_runtime
from rushlight.runtime.emit import steps
from rushlight.runtime.emit.idioms import IDIOMS
from rushlight.runtime.selection.roots import roots_of, selection_of
from rushlight.toolchain.targets import find_target

USES = {
    "tanh_gelu": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
    "mish": F.mish,
    "elu": F.elu,
    "leaky_relu": lambda x: F.leaky_relu(x, 0.3),
    "hardswish": F.hardswish,
    "multiply_add": lambda x: x[:, :1] + x * x[0],
}
SHAPES = [(3, 5), (40, 16), (21, 96), (2, 1100)]  # Rows of parts of vectors, of whole ones, and of several blocks.


def every_use(*tensors):
    """As loops, and as the activations of layers."""
    return [use(y) for use in USES.values() for x in tensors for y in (x, x.T[:, :2] @ x[:2, :80] / 4)]


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    folder, program = tmp_path_factory.mktemp("idioms"), rushlight.trace(every_use, torch.ones(3, 5))
    build_runtime(selection_of(roots_of(program)), folder, find_target("native"))
    return folder


@pytest.mark.parametrize("name", IDIOMS)
def test_each_is_found(name, runtime):
    (step,) = plan_of(USES[name], torch.ones(4, 32)).steps
    recipe = steps.packed_step(step, read_manifest(runtime)["runtime"]["arithmetic"]).arguments[0]
    assert {each.op for each in recipe.opcodes()} - {"load", "store", "literal", "splat"} == {name}


def test_they_change_no_bit(runtime, tmp_path, monkeypatch):
    inputs = tuple(torch.randn(shape) * 3 for shape in SHAPES)
    program = rushlight.trace(every_use, inputs)
    found = rushlight.pack(program, runtime=runtime, out=tmp_path / "with")(*inputs)
    monkeypatch.setattr(steps, "IDIOMS", {})
    by_parts = rushlight.pack(program, runtime=runtime, out=tmp_path / "without")(*inputs)
    assert_close(found, every_use(*inputs))
    assert all(map(torch.equal, found, by_parts))


def test_copies_and_loops_of_many_blocks(tmp_path):
    def joined(wide, long):
        return torch.cat([wide[:, 3:40], wide[:, :5].flip(1)], 1), torch.cat([long, long]), long * long[0] + long

    inputs = torch.randn(2100, 48), torch.randn(70_001)
    program = rushlight.trace(joined, inputs)
    build_runtime(selection_of(roots_of(program)), tmp_path, find_target("native"))
    assert_close(rushlight.pack(program, runtime=tmp_path, out=tmp_path / "model")(*inputs), joined(*inputs))
