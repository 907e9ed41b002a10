"""Softmax, layer norm and the statistics of a group norm."""

from dataclasses import dataclass

import torch

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, product
from rushlight.ir.types import TensorType
from rushlight.kernels.common.rows import Rows
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.threads import CACHE_LINE
from rushlight.plan.views import View

_COLUMNS, _GROUPS = "kernels/normalization/column_softmax.h", "kernels/normalization/group_norm.h"
_SOFTMAX_COLUMNS = c_source.constants(_COLUMNS)["RL_SOFTMAX_COLUMNS"]
_CHANNELS_TOGETHER = c_source.constants(_GROUPS)["RL_CHANNELS_TOGETHER"]
_PART = 256  # vectors of one channel's pixels, or of adjacent channels: half of the first-level cache


class Normalize(Kernel[Rows]):
    operations_per_element = 12  # three passes, one of them with an exponential or two sums

    def arguments(self, plan: Planner, problem: Rows) -> Arguments:
        x = problem.x
        return {"x": x, "x_step": x.strides[0], "y": problem.y, "columns": x.shape[1], **problem.options}


class Softmax(Normalize):
    def tile_shapes(self, problem: Rows, machine: Machine) -> set[str]:
        return {"RL_LOGARITHMS_TILE"} if problem.options["is_log"] else set()


class ColumnSoftmax(Normalize):
    """Of x[matrix, row, column]."""

    def units(self, problem: Rows, machine: Machine) -> Size:
        return problem.rows * blocks(problem.x.shape[2], _SOFTMAX_COLUMNS)

    def arguments(self, plan: Planner, problem: Rows) -> Arguments:
        x = problem.x
        sizes = {"rows": x.shape[1], "columns": x.shape[2], "x_matrix": x.strides[0], "x_step": x.strides[1]}
        return {"x": x, "y": problem.y, **sizes, **problem.options}


@dataclass(frozen=True)
class GroupNorm(Problem):
    """x is [image, channel, pixel], with its channels or pixels adjacent. y is [image, 3, channel], and dense."""

    x: View
    y: View
    weight: View | None
    bias: View | None
    groups: int
    epsilon: float

    @property
    def has_channels_last(self) -> bool:
        return bool(self.x.strides[1] == 1 and self.x.shape[1] != 1)

    @property
    def part(self) -> int:
        return _PART if self.has_channels_last else _PART * CACHE_LINE

    @property
    def moments(self) -> TensorType:
        images, channels, pixels = self.x.shape
        return TensorType(
            torch.float32, (images, blocks(pixels, self.part), 3, blocks(channels, CACHE_LINE) * CACHE_LINE)
        )

    def sizes(self) -> Arguments:
        return {"pixels": self.x.shape[2], "part": self.part, "row": self.moments.shape[3]}


class Moments(Kernel[GroupNorm]):
    """Here y is the moments."""

    def units(self, problem: GroupNorm, machine: Machine) -> Size:
        together = _CHANNELS_TOGETHER if problem.has_channels_last else 1
        return product((*problem.moments.shape[:2], blocks(problem.x.shape[1], together)))

    def arguments(self, plan: Planner, problem: GroupNorm) -> Arguments:
        x = problem.x
        steps = {"image_step": x.strides[0], "channel_step": x.strides[1]}
        steps["pixel_step"] = x.strides[2] if problem.has_channels_last else 1
        layout = {"channels": x.shape[1], "has_channels_last": problem.has_channels_last}
        return {"x": x, "moments": problem.y, **layout, **steps, **problem.sizes()}


class GroupScales(Kernel[GroupNorm]):
    operations_per_element = 1

    def units(self, problem: GroupNorm, machine: Machine) -> Size:
        return problem.x.shape[0] * problem.groups if problem.x.count != 0 else 0

    def arguments(self, plan: Planner, problem: GroupNorm) -> Arguments:
        moments = plan.allocate(problem.moments)
        MOMENTS.lower(plan, GroupNorm(problem.x, moments, None, None, problem.groups, problem.epsilon))
        tensors = {"moments": moments, "weight": problem.weight, "bias": problem.bias, "y": problem.y}
        groups = {"groups": problem.groups, "width": problem.x.shape[1] // problem.groups, "epsilon": problem.epsilon}
        return {**tensors, **groups, **problem.sizes()}


SOFTMAX = Softmax("rl_f32_softmax", "kernels/normalization/softmax.h")
COLUMN_SOFTMAX = ColumnSoftmax("rl_f32_column_softmax", _COLUMNS)
LAYER_NORM = Normalize("rl_f32_layer_norm", "kernels/normalization/layer_norm.h")
MOMENTS = Moments("rl_f32_moments", _GROUPS)
GROUP_SCALES = GroupScales("rl_f32_group_scales", _GROUPS)
