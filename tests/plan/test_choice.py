"""Lowering takes the cheapest kernel that applies on the Machine."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from checks import plan_of
from torch import nn
from torch.export import Dim

from rushlight import c_source
from rushlight.kernels.registry import KERNELS, Kernel
from rushlight.kernels.transpose import TRANSPOSES
from rushlight.plan.steps import Branch, walk
from rushlight.toolchain.targets import TARGETS

DESKTOP = TARGETS["linux-x86_64"].machine


def kernels(model, *shapes, machine=DESKTOP, **options):
    plan = plan_of(model, *map(torch.randn, shapes), machine=machine, **options)
    chosen = (step.kernel for step in plan.steps if isinstance(step.kernel, Kernel) and step.kernel not in TRANSPOSES)
    return [kernel.name.removeprefix("rl_f32_") for kernel in chosen]


@pytest.mark.parametrize(("side", "kernel"), [(4, "convolution"), (7, "winograd_2x2"), (32, "winograd_2x4")])
def test_more_weights_must_be_repaid_by_more_pixels(side, kernel):
    assert kernels(nn.Conv2d(64, 64, 3, padding=1), (1, 64, side, side)) == [kernel]


def test_the_machine_decides():
    layer, shape = nn.Conv2d(64, 64, 3, padding=1), (1, 64, 16, 16)
    assert kernels(layer, shape) == ["winograd_2x4"]
    assert kernels(layer, shape, machine=replace(DESKTOP, operations_per_byte=100)) == ["convolution"]
    assert kernels(layer, shape, machine=TARGETS["cortex-m4"].machine) == ["convolution"]
    assert kernels(layer, shape, machine=replace(DESKTOP, held_kernels={"rl_f32_winograd"})) == ["winograd"]


@pytest.mark.parametrize(
    ("layer", "kernel"),
    [
        (nn.Conv2d(32, 3, 3), "planar_convolution"),
        (nn.Conv2d(64, 64, 3, groups=8), "grouped"),
        (nn.Conv2d(64, 64, 7, groups=64), "depthwise_sliding"),
        (nn.Conv2d(64, 64, 5), "winograd_pairs"),
        (nn.ConvTranspose2d(64, 64, 4, 2), "winograd_pairs"),
    ],
)
def test_each_kind_of_convolution_has_its_kernel(layer, kernel):
    model = nn.Sequential(nn.Conv2d(256, layer.in_channels, 1), layer, nn.AdaptiveAvgPool2d(1))
    assert kernels(model, (1, 256, 50, 50))[-1] == kernel


def test_only_the_tiles_in_use_are_linked():
    def shapes(rows):
        return set().union(*(step.tile_shapes for step in plan_of(nn.Linear(8, 64), torch.ones(rows, 8)).steps))

    assert shapes(1) == {"RL_ONE_ROW_TILE"}
    assert "RL_TWO_ROW_TILE" in shapes(2) - shapes(50)
    assert "RL_FULL_TILE" in shapes(50) - shapes(2)


def test_strips_follow_the_cache():
    block = nn.Sequential(nn.Conv2d(8, 48, 1), nn.Conv2d(48, 48, 3, padding=1, groups=48), nn.Conv2d(48, 8, 1))
    assert kernels(block, (1, 8, 32, 32)) == ["matmul", "depthwise_3x3", "matmul"]
    assert kernels(block, (1, 8, 32, 32), machine=replace(DESKTOP, l2_bytes=64 * 1024)) == ["strips"]


def test_a_branch_is_where_two_kernels_cost_the_same():
    queries, inputs = Dim("queries", max=500), [torch.randn(1, 2, size, 8) for size in (9, 40, 40)]
    plan = plan_of(
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v), *inputs, dynamic_shapes=[{2: queries}, {}, {}]
    )
    (branch,) = (each for each in walk(plan.body) if isinstance(each, Branch))
    (size,) = branch.test.free_symbols
    assert [branch.test.subs(size, count) for count in (1, 2, 3, 500)] == [1, 1, 0, 0]
    assert branch.yes[0].kernel.name == "rl_f32_row_attention"


def test_a_small_gain_is_not_worth_a_second_set_of_weights():
    shapes = [{0: Dim("batch", max=4)}]
    assert len(kernels(nn.Conv2d(64, 64, 3, padding=1), (2, 64, 7, 7), dynamic_shapes=shapes)) == 1


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_a_record_agrees_with_its_c(kernel):
    assert c_source.return_type(kernel.header, kernel.name) in ("int", "void")
    assert kernel.scratch in (None, *(each.name for each in kernel.fields if each.is_pointer))
    assert kernel.has_parts or c_source.return_type(kernel.check_header, f"{kernel.name}_check") == "void"
