"""Only layers that do the same are traced once, and their copies have their own weights, state and names."""

import pytest
import torch
from checks import assert_close
from torch import nn

from rushlight.capture.eager import EntryPoint
from rushlight.capture.repeats.finding import find_copies
from rushlight.capture.state.loans import Loans
from rushlight.driver.entries import trace_entries


class Layer(nn.Module):
    def __init__(self, step, number):
        super().__init__()
        self.step, self.layer_idx, self.linear = step, number, nn.Linear(3, 3)
        self.register_buffer("total", torch.zeros(3))
        self.register_buffer("shift", torch.randn(3), persistent=False)

    def forward(self, x, mask):
        self.total += x.sum(0)
        return self.step(self, self.linear(x) + self.total + self.shift, x), mask


class Stack(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.layers = nn.ModuleList(Layer(step, each) for each in range(4))

    def forward(self, x):
        mask = x > 0
        for layer in self.layers:
            x, mask = layer(x.tanh(), mask=mask)
        return x * mask


@pytest.mark.parametrize(
    ("step", "originals"),
    [
        (lambda layer, y, x: y, "000"),
        (lambda layer, y, x: y * (layer.layer_idx % 2), "-01"),
        (lambda layer, y, x: y.sin() if layer.layer_idx else y.cos(), "-11"),
        (lambda layer, y, x: y - x if layer.layer_idx < 2 else x - y, "0-2"),
        (lambda layer, y, x: y if layer.shift[0] > 0 else -y, "---"),
        (lambda layer, y, x: x.add_(y), "---"),
    ],
)
def test_copies_compute_as_the_layers_do(step, originals):
    model, x = Stack(step).eval().requires_grad_(False), torch.randn(2, 3)
    copies = find_copies(EntryPoint(model, Loans()), (x,), {})
    assert (
        "".join(copies[each].original[-1] if each in copies else "-" for each in ("layers.1", "layers.2", "layers.3"))
        == originals
    )
    program = trace_entries(model, None, {"forward": (x,)}, None, copies_layers=True)["forward"]
    assert program.methods().keys() >= {"layers.3", "layers.3.linear"}
    for _ in range(2):
        assert_close(program(x), model(x))


def test_a_setting_that_the_run_does_not_show_keeps_layers_apart():
    model = Stack(lambda layer, y, x: y if len(x) < layer.window else -y).eval()
    for layer, window in zip(model.layers, (5, 9, 5, 7), strict=True):
        layer.window = window
    assert list(find_copies(EntryPoint(model, Loans()), (torch.randn(2, 3),), {})) == ["layers.2"]
