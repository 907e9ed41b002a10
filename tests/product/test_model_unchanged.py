"""A build never changes the user's model, whether it succeeds or fails."""

import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from checks import assert_close, check
from product.support import refusal
from torch import nn
from torch.nn.utils import parametrizations, prune

import rushlight

X = torch.arange(8.0).reshape(2, 4)


class Diary:
    last = None


class KeepsRecords(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.lock = nn.Linear(4, 4), threading.Lock()
        self.calls, self.shapes, self.recent, self.diary = 0, {"seen": ([],)}, deque(), Diary()

    def forward(self, x):
        self.calls += 1
        self.last_shape = self.diary.last = x.shape
        self.shapes["seen"][0].append(x.shape)
        self.recent.append(x.shape)
        torch.rand(1)
        return self.layer(x)


def identities(model):
    """Every attribute, parameter, buffer and hook, and what is in the dicts that hold them."""
    return [
        (name, id(value), {key: id(item) for key, item in value.items()} if isinstance(value, dict) else None)
        for module in model.modules()
        for name, value in vars(module).items()
    ]


@pytest.mark.parametrize(
    "reach",
    [lambda model: model, lambda model: model.forward, lambda model: lambda x: model(x), partial],
    ids=["module", "method", "closure", "partial"],
)
def test_attributes_hooks_mode_and_random_state_are_kept(reach):
    model = KeepsRecords()
    model.layer.register_forward_hook(lambda module, args, output: output * 2)
    before, random_state = identities(model), torch.get_rng_state()
    library = rushlight.build(reach(model), X)
    assert identities(model) == before
    assert (model.calls, model.shapes, list(model.recent), model.diary.last) == (0, {"seen": ([],)}, [], None)
    assert model.training
    assert model.layer.weight.requires_grad
    assert torch.equal(torch.get_rng_state(), random_state)
    assert_close(library(X), model(X))


@pytest.mark.parametrize("reach", [lambda model: model, lambda model: lambda x: model(x)], ids=["module", "closure"])
def test_a_refused_model_keeps_its_buffers(reach):
    norm = nn.BatchNorm1d(4)
    assert "training mode" in refusal(reach(norm), X)
    assert_close(norm.state_dict(), nn.BatchNorm1d(4).state_dict())


def test_looking_for_a_divergence_leaves_no_hooks():
    model = nn.Sequential(nn.ReLU())
    model[0].register_forward_hook(lambda module, args, output: output + torch.compiler.is_exporting())
    before = identities(model)
    assert "diverges" in refusal(model, X)
    assert identities(model) == before


@pytest.mark.filterwarnings("ignore:.*weight_norm")
@pytest.mark.parametrize(
    "rework",
    [nn.utils.weight_norm, parametrizations.weight_norm, partial(prune.l1_unstructured, name="weight", amount=0.5)],
    ids=["weight norm", "parametrized", "pruned"],
)
def test_computed_weights_are_built_and_kept(rework):
    model = rework(nn.Linear(4, 4))
    before, weight = identities(model), model.weight.detach().clone()
    library = rushlight.build(model, X)
    assert identities(model) == before
    assert torch.equal(model.weight, weight)
    assert_close(library(X), model(X))


def test_threads_can_build_one_model_at_once():
    model = nn.Linear(4, 4)
    before = identities(model)
    with ThreadPoolExecutor(2) as pool:
        libraries = list(pool.map(rushlight.build, [model] * 2, [X] * 2))
    assert identities(model) == before
    assert_close([library(X) for library in libraries], [model(X)] * 2)


def test_a_library_keeps_the_weights_that_it_was_built_with():
    model = nn.Linear(4, 4)
    library, expected = check(model, X), model(X)
    nn.init.zeros_(model.weight)
    assert_close(library(X), expected)


class Decaying(nn.Linear):
    """Its weights are large enough to be lent to the trace and the check, and not copied."""

    def __init__(self, write, period):
        super().__init__(4, 8192)
        self.write, self.period, self.calls = write, period, 0

    def forward(self, x):
        self.calls += self.period > 1
        if self.calls % self.period == 0:
            self.write(self.weight)
        return super().forward(x)


WRITES = [lambda w: w.mul_(0.5), lambda w: w.data[0].__iadd__(1), lambda w: torch.neg(w, out=w.data)]


@pytest.mark.parametrize("write", WRITES)
def test_large_weights_are_kept_whenever_the_model_writes_to_them(write):
    always, sometimes = Decaying(write, 1), Decaying(write, 3)
    before = [each.weight.detach().clone() for each in (always, sometimes)]
    library = rushlight.build(always, X)
    assert "changes 'calls'" in refusal(sometimes, X)
    assert all(map(torch.equal, before, (always.weight, sometimes.weight)))
    with torch.no_grad():
        assert_close([library(X), library(X)], [always(X), always(X)])


def test_a_program_keeps_the_large_weights_that_it_was_traced_with():
    model = nn.Linear(4, 8192)
    program, expected = rushlight.trace(model, X), model(X)
    nn.init.zeros_(model.weight)
    assert_close(rushlight.build(program)(X), expected)


@pytest.mark.filterwarnings("ignore:.*not writable")
def test_weights_may_lie_in_read_only_memory(tmp_path):
    np.save(tmp_path / "table.npy", torch.randn(128, 256).numpy())
    model = nn.Module()
    model.register_buffer("table", torch.from_numpy(np.load(tmp_path / "table.npy", mmap_mode="r")))
    check(lambda x: (x * 2).add_(model.table), torch.randn(128, 256))
