"""State that a trace cannot follow is refused by name, and attributes that affect nothing are let be."""

import copy
from collections import deque
from dataclasses import replace

import pytest
import torch
from checks import assert_close
from product.support import refusal
from torch import nn

import rushlight
from rushlight.ops.registry import POINTWISE

X, ZEROS = torch.tensor([0.5, -1.0, 2.0]), torch.zeros(3)


class Model(nn.Module):
    def __init__(self, step, buffers=(), **attributes):
        super().__init__()
        self.step = step
        vars(self).update(copy.deepcopy(attributes))
        for name, tensor in copy.deepcopy(dict(buffers)).items():
            self.register_buffer(name, tensor)

    def forward(self, x):
        return self.step(self, x)


def assert_follows(model, example):
    library = rushlight.build(model, example)
    for x in torch.randn(4, 3):
        assert_close(library(x), model(x))


def window(self, x):
    self.seen.append(x)
    return torch.stack(list(self.seen)).mean(0)


def full_window(self, x):
    self.seen.append(x)
    return x if len(self.seen) < 16 else x - self.seen[0]


def first_call(self, x):
    self.mean.copy_(x if self.first else 0.9 * self.mean + 0.1 * x)
    self.first = False
    return self.mean * 1


def previous(self, x):
    before, self.before = x if self.before is None else self.before, x
    return x + before


def recurrent(self, x):
    self.hidden = torch.tanh(self.hidden + x)
    return self.hidden


def counting(is_time):
    def step(self, x):
        self.calls += 1
        return -x if is_time(self.calls) else x * 1

    return step


@pytest.mark.parametrize(
    ("model", "example", "name"),
    [
        (Model(window, seen=deque(maxlen=4)), X, "seen"),
        (Model(full_window, seen=[]), X, "seen"),
        (Model(first_call, {"mean": ZEROS}, first=True), X, "first"),
        (Model(previous, before=None), X, "before"),
        (Model(previous, before=None), torch.tensor([1]), "before"),
        (Model(previous, {"before": None}), X, "before"),
        (Model(recurrent, hidden=ZEROS), ZEROS, "hidden"),
        (Model(recurrent, hidden=ZEROS), X, "hidden"),
        (Model(counting(lambda calls: calls == 3), calls=0), X, "calls"),
        (Model(counting(lambda calls: calls > 500), calls=0), X, "calls"),
        (Model(counting(lambda calls: calls % 100 == 0), calls=0), X, "calls"),
    ],
)
def test_python_state_is_refused_by_name(model, example, name):
    assert f"The model changes 'inner.{name}' as it runs" in refusal(wrapped(model), example)


def wrapped(model):
    outer = nn.Sequential()
    outer.inner = model
    return outer


class TwoEntries(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(4))
        self.front, self.key = self.total[:3], torch.zeros(3)

    def add(self, x):
        self.total[:3] += x

    def peek(self, x):
        return self.front + x

    def set_key(self, x):
        self.key = x * 2
        return x + 1

    def use_key(self, x):
        return self.key + x


@pytest.mark.parametrize(
    ("entries", "message"), [(("add", "peek"), "shares memory"), (("use_key", "set_key"), "'key'")]
)
def test_what_passes_between_entries_unseen_is_refused(entries, message):
    assert message in refusal(TwoEntries(), entries=dict.fromkeys(entries, ZEROS))


def harmless(self, x):
    self.calls += 1
    self.log.append(x.shape)
    if self.table is None or len(self.table) < len(x):
        self.table = torch.arange(len(x)).cos()
    self.kept = x * self.table
    return self.kept.sqrt() + self.kept


def test_attributes_that_affect_no_later_result_are_accepted():
    assert_follows(Model(harmless, calls=0, log=[], table=None), torch.tensor([1.0, 2, -1]))


def two_buffers(self, x):
    self.a = self.a + x
    self.b = self.b * 0.5 + self.a
    return self.b + self.start


def test_reassigned_buffers_part_from_the_tensor_that_they_started_as():
    model = Model(two_buffers, {"a": ZEROS, "b": ZEROS})
    model.start = model.a
    assert model.a is model.b
    assert_follows(model, ZEROS)


def ill_conditioned(self, x):
    self.total += x.exp() - 1
    return (self.total * 1e6).sin()


def test_a_model_is_not_failed_for_its_rounding_on_inputs_that_nobody_gave():
    zeros = torch.zeros(256)
    assert_close(rushlight.build(Model(ill_conditioned, {"total": zeros}), zeros)(zeros), zeros)


def test_wrong_compiled_state_does_not_hide_behind_zeros(monkeypatch):
    monkeypatch.setitem(POINTWISE, torch.ops.aten.sin.default, POINTWISE[torch.ops.aten.tanh.default])
    model = Model(lambda self, x: self.total.add_(x).sin(), {"total": ZEROS})
    assert "fault in rushlight" in refusal(model, ZEROS)


def test_a_program_keeps_the_state_that_was_traced():
    model = Model(lambda self, x: self.total.add_(self.layer(x)) * self.scale, {"total": ZEROS}, scale=2)
    model.layer = nn.Linear(3, 3)
    program, traced = rushlight.trace(model, X), copy.deepcopy(model)
    with torch.no_grad():
        model(X)
        model.layer.weight.mul_(2)
    model.scale = 3
    library = rushlight.build(program)
    for x in (X, -X):
        assert_close([library(x), program(x)], [traced(x).detach()] * 2)
    assert model.scale == 3


def test_python_state_is_refused_though_the_model_ran_after_it_was_traced():
    model = Model(previous, before=None)
    program = rushlight.trace(model, X)
    model(X)
    assert "'before'" in refusal(program)


def test_a_flag_is_blamed_and_not_the_index_that_it_guards():
    def step(self, x):
        if not self.is_filled:
            self.cache.index_copy_(0, self.count + torch.arange(3), x)
            self.count += 3
            self.is_filled = True
        return self.cache * x

    message = refusal(Model(step, {"cache": ZEROS, "count": torch.tensor(0)}, is_filled=False), X)
    assert "changes 'is_filled'" in message
    assert "index" not in message


def test_a_library_that_fails_on_a_later_call_is_refused(monkeypatch):
    def overstepping(self, x):
        self.count += 1
        return x[(self.count > 2).long().neg().abs()]

    model = Model(overstepping, {"count": torch.tensor([0])})
    rushlight.build(model, X)
    tenfold = replace(POINTWISE[torch.ops.aten.abs.default], formula=lambda x: x * 10)
    monkeypatch.setitem(POINTWISE, torch.ops.aten.abs.default, tenfold)
    assert "on call 3, with other values than the examples: an index is out of range" in refusal(model, X)
