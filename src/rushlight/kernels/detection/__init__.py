"""The kernels of object detectors: suppressing boxes, pooling what lies in them, and reading deformed windows."""

from dataclasses import dataclass

import torch

from rushlight import c_source
from rushlight.ir.sizes import Size, product, upper_bound
from rushlight.ir.types import TensorType
from rushlight.kernels.common.window import Window, channels_last, channels_last_order
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.views import View

_SUPPRESS = "kernels/detection/suppress.h"
_SHELF = c_source.constants(_SUPPRESS)


@dataclass(frozen=True)
class Suppression(Problem):
    """boxes is [image, box, 4], scores [image, class, box] and groups [box]. `kept` is [image, class, most], dense."""

    boxes: View
    scores: View
    groups: View | None
    iou_threshold: View
    score_threshold: View | None
    kept: View


class Suppress(Kernel[Suppression]):
    scratch = "scratch"
    operations_per_element = 32

    def units(self, problem: Suppression, machine: Machine) -> Size:
        return product(problem.kept.shape[:2])

    def arguments(self, plan: Planner, problem: Suppression) -> Arguments:
        (_, classes, count), most, groups = problem.scores.shape, problem.kept.shape[2], problem.groups
        room = upper_bound(count)
        if groups:
            shelves = room // _SHELF["RL_SHELVED_BOXES"] + min(room, _SHELF["RL_BUCKETS"])
        else:
            shelves = min(room, upper_bound(most)) // _SHELF["RL_SHELVED_BOXES"] + 1
        return {
            **{"boxes": plan.dense(problem.boxes), "scores": plan.dense(problem.scores)},
            **{"iou_threshold": problem.iou_threshold, "score_threshold": problem.score_threshold},
            **{"groups": groups and plan.dense(groups), "kept": problem.kept},
            **{"classes": classes, "count": count, "most": most},
            "scratch": plan.allocate(TensorType(torch.int64, (2 * room + shelves * _SHELF["RL_SHELF_WORDS"],))),
        }


@dataclass(frozen=True)
class BoxPooling(Problem):
    """`owners` names each box's image in x. y is [box, channel, row, column], dense with its channels last."""

    x: View
    boxes: View
    owners: View
    y: View
    scale: float
    sampling_ratio: int
    is_aligned: bool
    takes_largest: bool


class RoiAlign(Kernel[BoxPooling]):
    operations_per_element = 16

    def units(self, problem: BoxPooling, machine: Machine) -> Size:
        return problem.y.shape[0] * problem.y.shape[2]

    def arguments(self, plan: Planner, problem: BoxPooling) -> Arguments:
        x, y = channels_last(plan, problem.x), problem.y
        names = ["images", "channels", "height", "width", "image_step", "row_step", "pixel_step", "rows", "columns"]
        return {
            **{"x": x, "boxes": plan.dense(problem.boxes), "owners": plan.dense(problem.owners), "y": y},
            **{"scale": problem.scale, "sampling_ratio": problem.sampling_ratio},
            **{"is_aligned": problem.is_aligned, "takes_largest": problem.takes_largest},
            **dict(zip(names, (*x.shape, x.strides[0], *x.strides[2:], *y.shape[2:]), strict=True)),
        }


@dataclass(frozen=True)
class Deformation(Problem):
    """Each is [image, channel, row, column]. y is dense with its channels last, and has a pixel for every tap."""

    x: View
    moves: View
    mask: View | None
    y: View
    window: Window
    groups: int


class Deform(Kernel[Deformation]):
    def units(self, problem: Deformation, machine: Machine) -> Size:
        return product((problem.moves.shape[0], *problem.moves.shape[2:]))

    def arguments(self, plan: Planner, problem: Deformation) -> Arguments:
        x, order = channels_last(plan, problem.x), channels_last_order(4)
        return {
            **problem.window.arguments(x, problem.moves),
            **{"moves": plan.dense(problem.moves, order), "mask": problem.mask and plan.dense(problem.mask, order)},
            **{"y": problem.y, "groups": problem.groups, "channels": x.shape[1] // problem.groups},
        }


SUPPRESS = Suppress("rl_f32_suppress", _SUPPRESS)
ROI_ALIGN = RoiAlign("rl_f32_roi_align", "kernels/detection/roi_align.h")
DEFORM = Deform("rl_f32_deform", "kernels/detection/deform.h")
