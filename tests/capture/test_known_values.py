"""Python may read a tensor that depends on no input and never changes."""

import math

import pytest
import torch
from checks import assert_close, check_on
from product.support import place, refusal
from torch import nn
from torch.export import Dim

import rushlight

TABLE = torch.tensor([2, 1])


class Model(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step, self.plain, self.gain = step, torch.tensor(3), nn.Parameter(torch.tensor(0.5))
        self.register_buffer("flag", torch.tensor(True))
        self.register_buffer("count", torch.tensor(2))
        self.register_buffer("std", torch.tensor([0.5, 2.0, 4.0, 1.0]))

    def forward(self, x):
        return self.step(self, x)

    def turn_off(self, x):
        self.flag.fill_(False)
        return x


def normalize(self, x):
    std = torch.as_tensor([0.2, 0.3, 0.4, 0.5], dtype=x.dtype)
    if (std == 0).any():
        raise ValueError
    return x.clone().div_(std)


def written_into(self, x):
    sizes = torch.zeros(3, dtype=torch.int64)
    sizes[1:].add_(self.count)
    return x[:, : int(sizes.sum())]


STEPS = {
    "if": lambda self, x: x + 1 if self.flag and self.gain > 0 and not self.plain == 2 else x,  # noqa: SIM201
    "int": lambda self, x: x.repeat(1, int(self.count) + int(self.plain) + int(TABLE[0])),
    "float": lambda self, x: x / math.sqrt(float(self.std.max())) * math.exp(self.gain.item()),
    "range": lambda self, x: sum(x**power for power in range(self.count)),
    "list": lambda self, x: x.split(TABLE.cumsum(0).sub(torch.tensor([1, 0])).tolist(), 1),
    "numpy": lambda self, x: x * self.std.numpy().max().item(),
    "equal": lambda self, x: x if torch.equal(self.std, self.std.flip(0)) or 7 in self.std else -x,
    "sizes": lambda self, x: x[:, : self.count].reshape(-1, self.count) + torch.ones(self.count),
    "type_as": lambda self, x: x * 2 if self.std.type_as(x).sum() + x.new_ones(()) > 8 else x,
    "normalize": normalize,
    "written into": written_into,
}


@pytest.mark.parametrize("name", STEPS)
def test_python_reads_a_constant(name):
    calls = [(torch.randn(rows, 4),) for rows in (3, 1, 5)]
    check_on(Model(STEPS[name]), calls, dynamic_shapes=[{0: Dim("rows", max=5)}])


def test_state_is_read_anew_at_each_call():
    def step(self, x):
        picked = x[self.count.item() % 4] * self.std[0].item()
        self.count += 1
        self.std.add_(1)
        return picked

    model = Model(step)
    library = rushlight.build(model, torch.randn(4))
    for x in torch.randn(6, 4):
        assert_close(library(x), model(x))


def first_call(self, x):
    if self.flag:  # Refused.
        self.flag.fill_(False)
        return x
    return -x


def reassigned(self, x):
    y = x if self.count < 100 else -x  # Refused.
    self.count = self.count + 1
    return y


def written_from_the_input(self, x):
    scratch = torch.zeros(4)
    part = scratch[:2]
    scratch.copy_(x)
    return x if part.sum() > 0 else -x  # Refused.


def by_chance(self, x):
    return x if torch.rand(()) < 2 else -x  # Refused.


@pytest.mark.parametrize("step", [first_call, reassigned, written_from_the_input, by_chance])
def test_a_branch_on_what_can_change_is_refused(step):
    message = refusal(nn.Sequential(Model(step)), torch.ones(4))
    assert f"{place(step, '# Refused')} in module '0' depends on the values in a tensor" in message


def test_what_another_entry_changes_is_no_constant():
    x = torch.ones(4)
    assert "depends on the values" in refusal(Model(STEPS["if"]), x, entries={"turn_off": x})
