"""`tensor.data` is read and assigned as in eager PyTorch."""

import copy

import pytest
import torch
from checks import assert_close, check_on
from product.support import place, refusal
from torch import nn

import rushlight


def clipped(x):
    y = x * 0.1
    y.data = y.clamp(-1, 1)
    return y


def with_an_earlier_view(x):
    y = x + 0
    before = y[0]
    y.data = y * 2
    y.add_(1)
    return before, y


def aliased(x):
    y, z = x + 1, x * 3
    y.data = z
    z.mul_(2)
    y[0] = 5
    return y, z


def reshaped(x):
    y = x + 1
    y.data = y.data.t()[:2].double()
    return y.reshape(-1) * len(y)


def on_the_input(x):
    x.data = x.data[1:].abs()
    return x.sqrt()


def in_place(x):
    y = x.clone()
    y.data.clamp_(-1, 1)
    y.data *= 3
    y.data[0] = 0
    return y


def other_setters(x):
    y, z = x + 1, torch.complex(x, x)
    y.set_(x * 2)
    z.real = x.abs()
    return y, z


@pytest.mark.parametrize(
    "model", [clipped, with_an_earlier_view, aliased, reshaped, on_the_input, in_place, other_setters]
)
def test_activations(model):
    library, x = rushlight.build(model, torch.rand(3, 4)), torch.randn(3, 4) * 100
    assert_close(library(x), model(x.clone()))


class Holder(nn.Linear):
    def __init__(self, step):
        super().__init__(4, 4)
        self.step, self.plain = step, torch.zeros(4)
        self.register_buffer("mean", torch.zeros(4))

    def forward(self, x):
        return self.step(self, x)


def running_mean(self, x):
    before = self.mean[:]
    self.mean.data = 0.9 * self.mean.data + 0.1 * x
    return before, self.mean * 2


def plain_attribute(self, x):
    self.plain.data = self.plain + x
    return self.plain * 2


def max_norm(self, x):
    self.weight.data = torch.renorm(self.weight.data * 1.5, 2, 0, 0.9)
    return x @ self.weight


def masked_weights(self, x):
    self.weight.data *= torch.ones(4, 4).tril()
    return x @ self.weight


def swapped(self, x):
    self.mean.data, self.bias.data = self.bias.data + x, self.mean.data
    return self.mean - self.bias


@pytest.mark.parametrize("step", [running_mean, plain_attribute, max_norm, masked_weights, swapped])
def test_an_assignment_to_a_weight_is_state(step):
    model = Holder(step)
    before, library = copy.deepcopy(model), rushlight.build(model, torch.zeros(4))
    assert_close([model.state_dict(), model.plain], [before.state_dict(), before.plain])
    with torch.no_grad():
        for x in torch.randn(4, 4):
            assert_close(library(x), model(x))


def test_reading_a_weight_or_moving_it_nowhere_makes_no_state():
    model = Holder(lambda self, x: x @ self.to(x.device).float().weight.data + self.mean.data + self.plain.data)
    assert not rushlight.trace(model, torch.ones(4)).updates
    check_on(model, [(torch.ones(4),), (torch.randn(4),)])


def test_a_weight_keeps_its_shape():
    def grow(self, x):
        self.mean.data = torch.cat([self.mean, x])
        return self.mean.sum()

    message = refusal(Holder(grow), torch.ones(4))
    assert place(grow, "torch.cat") in message
    assert "state has a fixed size" in message
