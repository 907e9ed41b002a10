"""Branches and loops, on inputs that take each way."""

import pytest
import torch
from checks import assert_close, check_on
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan
from torch.export import Dim

import rushlight

X = torch.rand(3, 4) + 0.5
SIGNED = [(X,), (-X,), (X * 40,)]


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(4, 5), nn.Linear(4, 5)

    def forward(self, x):
        y = torch.cond(x.sum() > 0, lambda x: self.a(x).relu(), lambda x: self.b(x.sin()), (x,))
        return y + self.a(x)


class Newton(nn.Module):
    def forward(self, x):
        def step(count, root):
            return count + 1, (root + x.abs() / root) / 2

        return torch.while_loop(
            lambda _, root: (root * root - x.abs()).max() > 0.1, step, (torch.tensor(0), x.abs() + 1)
        )


def nested(x):
    def halve(x):
        return torch.while_loop(lambda x: x.max() > 1, lambda x: (x / 2,), (x,))[0]

    return torch.cond(x.sum() > 0, halve, lambda x: torch.cond(x.min() < -1, torch.exp, torch.cos, (x,)), (x,))


def swapping(x):
    def step(i, a, b):
        return i + 1, b.clone(), a.flip(0) + b

    return torch.while_loop(lambda i, a, b: i < x[0, 0], step, (torch.tensor(0), x, x * 2))


def counting_in_python(x):
    count, total = torch.while_loop(lambda i, total: total.sum() < 100, lambda i, t: (i + 1, t + x.abs() * i), (0, x))
    return total * count


def filling_rows(x):
    def step(i, rows):
        return i + 1, rows.index_copy(0, i.reshape(1), rows.sum(0, keepdim=True))

    return torch.while_loop(lambda i, rows: i < 3, step, (torch.tensor(0), x))[1] + x


def sizes_differ(x):
    return torch.cond(x.sum() > 0, lambda x: x[:2] * 2, lambda x: x.repeat(2, 1), (x,)).softmax(0)


def scanning(x):
    return scan(lambda total, row: (total + row, total * row), torch.zeros(4), x)


def mapping(x):
    return map_rows(lambda row, other: row.cumsum(0) + other, x, x[0] * 2)


MODELS = [Gated().eval(), Newton(), nested, swapping, counting_in_python, filling_rows, sizes_differ, scanning, mapping]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: getattr(model, "__name__", type(model).__name__))
def test_compiles_interprets_and_round_trips(model):
    program = rushlight.trace(model, SIGNED[0])
    check_on(model, SIGNED, program=program)
    parsed = rushlight.parse(str(program), program.weights)
    assert str(parsed) == str(program)
    for inputs in SIGNED:
        assert_close(parsed(*inputs), model(*inputs))


def test_a_branch_on_a_dynamic_size():
    def model(x):
        return torch.cond(x.shape[0] > 4, lambda x: x.cumsum(0), lambda x: x * x.shape[0], (x,))

    check_on(model, [(torch.randn(n, 2),) for n in (3, 1, 4, 5, 9)], dynamic_shapes=[{0: Dim("n", max=9)}])


def test_they_are_c_control_flow_and_can_be_profiled(tmp_path):
    from rushlight.loader.folder import read_manifest
    from rushlight.report.profile import step_times

    rushlight.build(nested, X * 40, out=tmp_path, target="native")
    entry = (tmp_path / "model.c").read_text().rpartition("int model_forward(")[2]
    assert "for (;;) {" in entry and "} else {" in entry
    times = step_times(tmp_path, read_manifest(tmp_path), "forward", [X.numpy() * 40], 0)
    seconds = [each.seconds for each in times]
    assert min(seconds) == 0 < max(seconds)  # The other branch never ran.


def test_control_flow_survives_an_archive(tmp_path):
    model = Gated().eval()
    torch.export.save(torch.export.export(model, (X,)), tmp_path / "model.pt2")
    assert_close(rushlight.build(tmp_path / "model.pt2")(-X), model(-X))


def test_an_operator_in_a_branch_is_refused_by_name():
    with pytest.raises(rushlight.Error, match="poisson: it is random"):
        rushlight.build(lambda x: torch.cond(x.sum() > 0, torch.sin, torch.poisson, (x,)), X)
