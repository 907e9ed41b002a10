"""Integer convolutions that work in bands of output rows: those of volumes, and Winograd's."""

import torch

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, lower_bound, product, typical
from rushlight.ir.types import TensorType
from rushlight.kernels.common.window import Window, widened
from rushlight.kernels.gemm.blocking import COLUMN_BLOCK, gemm_cycles
from rushlight.kernels.quantized.layers import (
    ROUNDED_LAYERS,
    IntegerLayer,
    RoundedLayer,
    inverse_scales,
    is_static,
    scales_late,
    static_constants,
)
from rushlight.kernels.quantized.packing import by_column, packed
from rushlight.kernels.registry import Arguments
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner

_WINOGRAD = "kernels/quantized/winograd.h"
_TILES, _DEEPEST, _WIDENED = (
    c_source.constants(_WINOGRAD)[name] for name in ("RL_INTEGER_TILES", "RL_DEEPEST_TILES", "RL_WIDENED_CHANNELS")
)
_BAND_TILES = 4 * _TILES
# As times of a lane's direct product of four, which were measured with AVX2: a lane's product of two halves, and
# transforming a channel of a tile, a column of its sums, and a filter.
_PRODUCT, _INPUT, _OUTPUT, _FILTER = 0.75, 12, 16, 100


class Banded(IntegerLayer):
    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        return self._takes(problem) and problem.y.rank == 5

    def weights(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        inverse = by_column(plan, inverse_scales(problem)) if scales_late(problem) else None
        constants = static_constants(plan, problem, problem.depth)
        return {"weights": packed(plan, problem.weight), "inverse_scales": inverse, **constants}

    def units(self, problem: RoundedLayer, machine: Machine) -> Size:
        images, _, *planes, height, _ = problem.y.shape
        bands = blocks(height, 2 * self._band(problem))
        return product((blocks(problem.columns, COLUMN_BLOCK), images, *planes, bands))

    def arguments(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        assert problem.window
        window = problem.window.widened(3).arguments(widened(plan, problem.x, 3), widened(plan, problem.y, 3))
        del window["y"]  # It is among the result's.
        own = {"row_block": problem.rows, "band": self._band(problem), "has_headroom": problem.weight.scheme == "fours"}
        return super().arguments(plan, problem) | window | own

    def _takes(self, problem: RoundedLayer) -> bool:
        return bool(problem.window and problem.groups == 1 and is_static(problem))

    def _band(self, problem: RoundedLayer) -> int:
        return int(blocks(_BAND_TILES, blocks(max(typical(problem.y.shape[-1]), 1), 2)))


class Winograd(Banded):
    scratch = "scratch"

    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        if machine.is_compact or not (problem.window and self._takes(problem)):
            return False
        window = problem.window[-2:]
        is_plain = (
            window == Window.of(2, (3,), padding=window.padding) and min(map(lower_bound, problem.x.shape[2:])) > 0
        )
        return is_plain and self._depth(problem) <= _DEEPEST and 2 * self._halves(problem) <= 1.25 * machine.l2_bytes

    def cycles(self, problem: RoundedLayer, machine: Machine) -> float:
        images, columns, *planes, height, width = problem.y.shape
        tiles = product((images, *planes)) * blocks(blocks(height, 2) * blocks(width, 2), _TILES) * _TILES
        depth, padded = self._depth(problem), blocks(columns, machine.panel) * machine.panel
        each = padded * (8 * depth * _PRODUCT + _OUTPUT) + blocks(columns, COLUMN_BLOCK) * depth * _INPUT
        finishing = gemm_cycles(machine, problem.shape, 0)
        return machine.cycles(tiles * each + padded * depth * _FILTER) + finishing

    def arguments(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        """Targets share a weights file only if they plan alike, so those with a dot product get the scratch too."""
        scratch = plan.allocate(TensorType(torch.int16, (self._halves(problem),)))
        return super().arguments(plan, problem) | {"scratch": scratch}

    def _depth(self, problem: RoundedLayer) -> int:
        """The channels of all the planes under the window."""
        assert problem.window
        return int(product(problem.window.taps[:-2]) * blocks(problem.depth, 4) * 4)

    def _halves(self, problem: RoundedLayer) -> int:
        columns = min(blocks(problem.columns, COLUMN_BLOCK // 2) * (COLUMN_BLOCK // 2), COLUMN_BLOCK)
        return int(16 * blocks(self._depth(problem), _WIDENED) * _WIDENED * (columns + _TILES))


PRODUCT_3D = Banded("rl_int8_product_3d", "kernels/quantized/bands.h", solves=[ROUNDED_LAYERS])
WINOGRAD = Winograd("rl_int8_winograd", _WINOGRAD, solves=[ROUNDED_LAYERS])
