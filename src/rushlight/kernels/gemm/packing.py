"""The layout of matrices that GEMM reads: [panel][depth][the columns of a panel]."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight.ir.sizes import Size, blocks, product
from rushlight.ir.types import TensorType
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.views import View


def pack_array(matrices: NDArray[Any], panel: int) -> NDArray[Any]:
    """[..., depth, columns] to [..., panels, depth, panel]. The last panel is filled with zeros."""
    *batch, depth, columns = matrices.shape
    whole, rest = divmod(columns, panel)
    packed = np.zeros((*batch, whole + bool(rest), depth, panel), matrices.dtype)
    panels = matrices[..., : whole * panel].reshape(*batch, depth, whole, panel)
    packed[..., :whole, :, :] = panels.swapaxes(-3, -2)
    packed[..., whole:, :, :rest] = matrices[..., None, :, whole * panel :]
    return packed


def pack(plan: Planner, matrices: View) -> View:
    """[outer, inner, depth, columns] to [outer, inner, panels, depth, panel]; a weight is packed at build time."""
    if matrices not in plan.packed:
        distinct, panel = matrices, plan.machine.panel
        for axis in (0, 1):
            distinct = distinct.sliced(axis, 0, 1) if matrices.strides[axis] == 0 else distinct
        if distinct.is_constant:
            packed = plan.derived(("panels", distinct.contents), lambda: pack_array(distinct.array(), panel))
        else:
            outer, inner, depth, columns = distinct.shape
            packed = plan.allocate(TensorType(torch.float32, (outer, inner, blocks(columns, panel), depth, panel)))
            PACK.lower(plan, Packing(distinct, packed))
        plan.packed[matrices] = packed.broadcast((*matrices.shape[:2], *packed.shape[2:]))
    return plan.packed[matrices]


def pack_rows(plan: Planner, weight: View) -> View:
    """A linear layer's [columns, depth] weight as [panels, depth, panel]."""
    return pack(plan, weight.permuted((1, 0)).broadcast((1, 1, *weight.shape[::-1]))).selected(0, 0).selected(0, 0)


@dataclass(frozen=True)
class Packing(Problem):
    """Of matrices that are not known until run time. Each panel is a row."""

    x: View
    y: View

    @property
    def rows(self) -> Size:
        return product(self.y.shape[:3])

    @property
    def depth(self) -> Size:
        return self.y.shape[3]


class Pack(Kernel[Packing]):
    def arguments(self, plan: Planner, problem: Packing) -> Arguments:
        x = problem.x
        sizes = dict(zip(("inner", "depth", "columns"), x.shape[1:], strict=True))
        steps = dict(zip(("outer_step", "inner_step", "depth_step", "column_step"), x.strides, strict=True))
        return {"x": x, "y": problem.y, **sizes, **steps}


PACK = Pack("rl_f32_pack", "kernels/gemm/pack.h")
