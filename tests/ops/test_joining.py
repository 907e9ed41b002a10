"""The parts of a concatenation are written straight into it, and stay right for their other readers."""

import pytest
import torch
import torch.nn.functional as F
from checks import check, check_on, plan_of
from torch import nn
from torch.export import Dim


def with_channels_last(*shape):
    return torch.randn(shape).movedim(1, -1).contiguous()


def nested(x):
    inner = torch.cat([x.relu(), x.sin()], 1)
    return torch.cat([inner, inner.cos()], 1), inner.sum(1)


def changed_afterwards(x):
    part = x.exp()
    whole = torch.cat([part, x.relu()])
    part[0] += 1
    whole[1] *= 2
    return whole, part


def in_two_wholes(x):
    part = x.tanh()
    return torch.cat([part, part, x], 2), torch.cat([x.relu(), part], -1)


def test_parts_are_not_copied():
    plan = plan_of(lambda x: torch.cat([torch.cat([x.relu(), x.sin()], 1), x.cos()], 1), torch.ones(2, 3, 16))
    assert [step.operator for step in plan.steps] == ["aten.clamp", "aten.sin", "aten.cos"]


def test_short_runs_are_made_apart_and_copied():
    plan = plan_of(lambda x: torch.cat([x.relu(), x.sin()], 1), torch.ones(50, 3))
    assert [step.operator for step in plan.steps].count("aten.cat") == 2


def test_parts_with_other_readers():
    check(lambda x: [each(x) for each in (nested, changed_afterwards, in_two_wholes)], torch.randn(2, 3, 5, 19))


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_layers_read_a_part_with_gaps(mode):
    layers = nn.ModuleList([nn.Conv2d(32, 32, 3, 2, 1), nn.Conv2d(64, 16, 3), nn.Conv2d(32, 32, 3, groups=32)])

    def model(x):
        skip = F.group_norm(x.movedim(-1, 1), 4).relu()
        joined = torch.cat([F.interpolate(layers[0](skip), scale_factor=2, mode=mode), skip], 1)
        return layers[1](joined), layers[2](skip), F.max_pool2d(skip, 2), skip.softmax(1), F.group_norm(skip, 2)

    check(model, with_channels_last(2, 32, 10, 12))


def test_dynamic_parts():
    calls = [(torch.randn(2, rows, 20),) for rows in (5, 2, 9)]
    check_on(nested, calls, dynamic_shapes=[{1: Dim("rows", max=9)}])


def test_a_place_that_the_data_decides_is_not_written_early():
    def model(x, y, place):
        part, cut = y.relu(), place.item()
        torch._check(cut >= 0), torch._check(cut <= 4)
        return torch.cat([x[:cut], part, x[cut:]])

    check_on(model, [(torch.randn(4, 16), torch.randn(8, 16), torch.tensor(cut)) for cut in (2, 0, 4)])
