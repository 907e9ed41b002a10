"""Compares compiled models with eager PyTorch."""

import shutil
from pathlib import Path

import pytest
import torch
from torch.utils._pytree import tree_leaves

import rushlight
from rushlight import accuracy
from rushlight.lower.order import Compilation, lower
from rushlight.passes.order import OPTIMIZE, run_passes
from rushlight.toolchain.targets import find_target, host_targets

PINNED_TORCH = (Path(__file__).parents[1] / "constraints.txt").read_text().partition("torch==")[2].split()[0]
IS_PINNED_TORCH = torch.__version__.partition("+")[0] == PINNED_TORCH

# SSE2 runs under an emulator, on any machine.
RUNNABLE_TARGETS = [name for name, target in host_targets().items() if target.runs_here() and name != "sse2"]
FLOAT_TARGETS = [name for name in RUNNABLE_TARGETS if not host_targets()[name].machine.isa.only_helps_integers]


def require(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def assert_close(actual, expected):
    """Within the project's one error limit; integers, NaNs and infinities exactly."""
    actual, expected = ([torch.as_tensor(leaf).detach() for leaf in tree_leaves(each)] for each in (actual, expected))
    assert accuracy.worst_error(actual, expected) <= accuracy.LIMIT


def check(model, *inputs, **options):
    """Builds a model, and compares it with eager PyTorch on the inputs. Returns the library."""
    library = rushlight.build(model, inputs, **options)
    with torch.no_grad():
        assert_close(library(*inputs), model(*inputs))
    return library


def check_on(model, calls, program=None, **options):
    """Builds a model on the inputs of the first call, and compares it with eager PyTorch on all."""
    library = rushlight.build(program or model, calls[0], **options)
    with torch.no_grad():
        for inputs in calls:
            assert_close(library(*inputs), model(*inputs))
    return library


def plan_of(model, *inputs, machine=None, **options):
    optimized = run_passes(rushlight.trace(model, inputs, **options), OPTIMIZE)
    return lower(Compilation({"forward": optimized}, machine or find_target("native").machine)).plans["forward"]
