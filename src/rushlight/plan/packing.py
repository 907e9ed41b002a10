"""The one layout of matrices that GEMM reads, whatever the vector width: [panel][depth][PANEL columns]."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight import kernels
from rushlight.ir.sizes import blocks, product
from rushlight.ir.types import TensorType
from rushlight.plan.planner import Planner
from rushlight.plan.views import View

PANEL = 16


def pack_array(matrices: NDArray[Any]) -> NDArray[Any]:
    """[..., depth, columns] to [..., panels, depth, PANEL]. The last panel is filled with zeros."""
    *batch, depth, columns = matrices.shape
    whole, rest = divmod(columns, PANEL)
    packed = np.zeros((*batch, whole + bool(rest), depth, PANEL), matrices.dtype)
    panels = matrices[..., : whole * PANEL].reshape(*batch, depth, whole, PANEL)
    packed[..., :whole, :, :] = panels.swapaxes(-3, -2)
    packed[..., whole:, :, :rest] = matrices[..., None, :, whole * PANEL :]
    return packed


def pack(plan: Planner, matrices: View) -> View:
    """[outer, inner, depth, columns] to [outer, inner, panels, depth, PANEL]; a weight is packed at build time."""
    if matrices not in plan.packed:
        distinct = matrices
        for axis in (0, 1):
            distinct = distinct.sliced(axis, 0, 1) if matrices.strides[axis] == 0 else distinct
        if distinct.is_constant:
            packed = plan.derived(("panels", distinct.contents), lambda: pack_array(distinct.array()))
        else:
            packed = _pack_later(plan, distinct)
        plan.packed[matrices] = packed.broadcast((*matrices.shape[:2], *packed.shape[2:]))
    return plan.packed[matrices]


def pack_rows(plan: Planner, weight: View) -> View:
    """A linear layer's [columns, depth] weight as [panels, depth, PANEL]."""
    return pack(plan, weight.permuted((1, 0)).broadcast((1, 1, *weight.shape[::-1]))).selected(0, 0).selected(0, 0)


def _pack_later(plan: Planner, matrices: View) -> View:
    outer, inner, depth, columns = matrices.shape
    packed = plan.allocate(TensorType(torch.float32, (outer, inner, blocks(columns, PANEL), depth, PANEL)))
    steps = dict(zip(("outer_step", "inner_step", "depth_step", "column_step"), matrices.strides, strict=True))
    work = product(packed.shape[:3])
    plan.call(kernels.PACK, work, x=matrices, y=packed, inner=inner, depth=depth, columns=columns, **steps)
    return packed
