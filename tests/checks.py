"""Compares compiled models with eager PyTorch."""

import shutil

import pytest
import torch
from torch.utils._pytree import tree_leaves

import rushlight
from rushlight import accuracy
from rushlight.toolchain.targets import host_targets

RUNNABLE_TARGETS = [name for name, target in host_targets().items() if target.runs_here()]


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
