"""How a planar kernel cuts its work into units, and what staging their inputs costs. staging.h has the scheme."""

from dataclasses import dataclass
from functools import cache
from math import prod

import torch

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, product, typical
from rushlight.ir.types import TensorType
from rushlight.kernels.common.window import Window, widened
from rushlight.kernels.registry import Arguments
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.views import View

_CONSTANTS = c_source.constants("kernels/planar/staging.h")
_LINE, _VECTORS = _CONSTANTS["RL_PLANAR_LINE"], _CONSTANTS["RL_PLANAR_VECTORS"]
# In multiply-adds of whole vectors.
_STAGING, _ROW_OVERHEAD, _UNIT_OVERHEAD = 3, 8, 200
_BEYOND_FIRST_CACHE = 1.5  # times as long for staging


@dataclass(frozen=True)
class Cut:
    """`operations` are the multiply-adds that the whole layer is worth."""

    band: int
    segment: int
    floats: int  # of scratch
    operations: float


@dataclass(frozen=True)
class Staged:
    """A layer over x[image, channel, *places], whose products take `per_vector` for each vector of a group's pixels."""

    x: View
    y: View
    window: Window
    groups: int
    per_vector: float
    rows_together: int = 1  # in a tile. If there is one, a tile takes any vectors of the unit.

    @staticmethod
    def suits(x: View, window: Window, machine: Machine) -> bool:
        """Its scratch is cut for a window and channels of fixed sizes."""
        sizes = x.shape[1], *window.taps, *window.stride, *window.dilation
        return not machine.is_compact and all(isinstance(each, int) and each > 0 for each in sizes)

    def tile_shapes(self) -> set[str]:
        """The quicker ways of staging that it can take."""
        window, has_few_columns = self.window, self.y.shape[1] // self.groups <= _CONSTANTS["RL_UNSTAGED_COLUMNS"]
        if {*window.taps, *window.stride} == {1} and not any(window.padding) and has_few_columns:
            return {"RL_UNSTAGED_TILE", "RL_UNSTRIDED_TILE"}
        if window.stride[-1] != 2:
            return {"RL_UNSTRIDED_TILE"} if window.stride[-1] == 1 else set()
        return {"RL_BOTH_PHASES_TILE" if min(window.taps[-2:]) > 1 else "RL_ONE_PHASE_TILE"}

    def cut(self, machine: Machine) -> Cut:
        window, sizes = self.window.widened(3), (1,) * (5 - self.y.rank) + self.y.shape[2:]
        planes, height, width = (max(typical(each), 1) for each in sizes)
        slices = max(typical(self.y.shape[0]), 1) * self.groups * planes
        depth = self.x.shape[1] // self.groups * window.taps[0]
        return _best_cut(window[1:], depth, slices, height, width, self.per_vector, self.rows_together, machine)

    def units(self, machine: Machine) -> Size:
        cut, (*outer, height, width) = self.cut(machine), (1, *self.y.shape[2:])
        return product((self.y.shape[0], self.groups, *outer, blocks(height, cut.band), blocks(width, cut.segment)))

    def arguments(self, plan: Planner) -> Arguments:
        """The fields of rl_planar."""
        x = self.x if self.x.has_unit_stride() else plan.dense(self.x)
        x, y, cut = widened(plan, x, 3), widened(plan, self.y, 3), self.cut(plan.machine)
        sizes = {"groups": self.groups, "channels": x.shape[1] // self.groups, "columns": y.shape[1] // self.groups}
        return {
            **self.window.widened(3).arguments(x, y) | sizes,
            **{"channel_step": x.strides[1], "band": cut.band, "segment": cut.segment},
            "scratch": plan.allocate(TensorType(torch.float32, (cut.floats,))),
        }


@cache
def _best_cut(
    window: Window, depth: int, slices: int, height: int, width: int, per_vector: float, together: int, machine: Machine
) -> Cut:
    """Of `slices` images with `depth` planes of input each. Large units overlap less; small ones stay in cache."""
    reach_y, reach_x = ((taps - 1) * gap for taps, gap in zip(window.taps, window.dilation, strict=True))
    stride_y, stride_x = window.stride

    def cut(band: int, segment: int) -> tuple[float, Cut]:
        rows = depth * ((band - 1) * stride_y + reach_y + 1) * min(stride_x, reach_x + 1)
        lines = blocks(segment + reach_x // stride_x, _LINE)
        floats = (blocks(depth * prod(window.taps), _LINE) + rows * lines + 1) * _LINE
        slowing = 1 if 4 * floats <= machine.l1_bytes else _BEYOND_FIRST_CACHE + (8 * floats / machine.l2_bytes) ** 2
        staging = rows * (lines * (_STAGING if stride_x <= 2 else 2 * _LINE) * slowing + _ROW_OVERHEAD)
        tile = _VECTORS // 2 if together == 1 else together
        each = _UNIT_OVERHEAD + staging + blocks(band * blocks(segment, _LINE), tile) * tile * per_vector
        units = slices * blocks(height, band) * blocks(width, segment)
        return each * (units + machine.threads / 32), Cut(band, segment, floats, each * units * _LINE)

    heights = (blocks(height, blocks(height, most)) for most in (1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 96))
    bands = {blocks(each, together) * together for each in heights}
    segments = {min(width, lines * _LINE) for lines in (3, 6, 12, 24, 48, 96, 192)}
    return min((cut(band, segment) for band in sorted(bands) for segment in sorted(segments)), key=lambda c: c[0])[1]
