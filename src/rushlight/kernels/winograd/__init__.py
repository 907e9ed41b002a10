"""Convolutions by Winograd's F(2x2, 3x3) or F(2x4, 3x3), and by F(2, 3) for other windows."""

import torch

from rushlight.ir.sizes import Size, at_most, blocks, lower_bound, product, typical, upper_bound
from rushlight.ir.types import TensorType
from rushlight.kernels.common.layer import CONVOLUTIONS, Convolution
from rushlight.kernels.gemm.blocking import COLUMN_BLOCK, gemm_cycles, tile_shapes
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.kernels.winograd.pairs import HEADER, Pairs
from rushlight.kernels.winograd.weights import can_mix_taps, influence, is_hand_written, transformed
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE

_FEWEST_CHANNELS = CACHE_LINE  # a whole vector
_TRANSFORM_OPERATIONS = 8  # for each element of a plane: its load, its store and its share of the sums
_FINDING = 128  # a tile's place in a plane, in multiply-adds


class Winograd2x2(Kernel[Convolution]):
    """With one group of columns."""

    scratch = "scratch"
    width = 2  # of a tile's outputs
    usual_tiles, most_tiles = 48, 72  # in a block. The difference is not worth a second block.

    @property
    def planes(self) -> int:
        return 4 * (self.width + 2)

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        """Its scratch alone is more RAM than most microcontrollers have."""
        window, weight = problem.window, problem.weight
        is_plain = (window.taps, window.stride, window.dilation, problem.groups) == ((3, 3), (1, 1), (1, 1), 1)
        if machine.is_compact or not is_plain or not weight.is_constant or min(weight.shape[1:3]) < _FEWEST_CHANNELS:
            return False
        return can_mix_taps(weight)

    def cycles(self, problem: Convolution, machine: Machine) -> float:
        tiles, depth, columns = self._tiles(problem), problem.depth, problem.columns
        shape = self.planes, tiles, columns
        transforms = tiles * self.planes * ((depth + columns) * _TRANSFORM_OPERATIONS + _FINDING)
        arithmetic = gemm_cycles(machine, shape, depth, weight_bytes=0) + machine.cycles(transforms)
        return max(arithmetic, gemm_cycles(machine, shape, depth))

    def prepare(self, plan: Planner, problem: Convolution) -> Convolution:
        return problem.with_channels_last(plan)

    def weights(self, plan: Planner, problem: Convolution) -> Arguments:
        weight, layout = problem.weight.selected(0, 0), (self.width, plan.machine.panel)
        return {"weights": plan.derived((layout, weight.contents), lambda: transformed(weight.array(), *layout))}

    def tile_shapes(self, problem: Convolution, machine: Machine) -> set[str]:
        return tile_shapes(self._tiles(problem), problem.columns)

    def units(self, problem: Convolution, machine: Machine) -> Size:
        return blocks(self._tiles(problem), self._tile_block(problem))

    def arguments(self, plan: Planner, problem: Convolution) -> Arguments:
        tiles, channels, columns = self._tiles(problem), problem.depth, problem.columns
        held = min(upper_bound(tiles), self.most_tiles) if lower_bound(tiles) <= self.most_tiles else self.usual_tiles
        # One cache line more keeps the planes from competing for the same cache sets.
        input_plane, output_plane = ((blocks(held * each, CACHE_LINE) + 1) * CACHE_LINE for each in (channels, columns))
        scratch = plan.allocate(TensorType(torch.float32, (self.planes * (input_plane + output_plane),)))
        return {
            **{"channels": channels, "columns": columns, "tiles": tiles, "tile_block": self._tile_block(problem)},
            **{"input_plane": input_plane, "output_plane": output_plane, "scratch": scratch},
            **problem.window.arguments(problem.x, problem.y) | problem.epilogue.arguments(),
            "zeros": plan.zeros(channels),
        }

    def _tiles(self, problem: Convolution) -> Size:
        images, _, height, width = problem.y.shape
        return product((images, blocks(height, 2), blocks(width, self.width)))

    def _tile_block(self, problem: Convolution) -> Size:
        tiles = self._tiles(problem)
        return self.usual_tiles + at_most(tiles, self.most_tiles) * (tiles - self.usual_tiles)


class Grouped(Winograd2x2):
    """With its columns in groups, where threads need more units. Each group spreads the tiles again."""

    def units(self, problem: Convolution, machine: Machine) -> Size:
        return super().units(problem, machine) * self._groups(problem, machine)

    def arguments(self, plan: Planner, problem: Convolution) -> Arguments:
        return super().arguments(plan, problem) | {"column_groups": self._groups(problem, plan.machine)}

    def _groups(self, problem: Convolution, machine: Machine) -> int:
        tile_blocks = blocks(typical(self._tiles(problem)) or 1, typical(self._tile_block(problem)) or 1)
        most = problem.columns // (max(2 * CACHE_LINE, machine.panel) if machine.cuts_finely else COLUMN_BLOCK)
        return int(max(min(most, blocks(machine.threads, tile_blocks)), 1))


class GroupedWinograd2x2(Grouped):
    def applies(self, problem: Convolution, machine: Machine) -> bool:
        return super().applies(problem, machine) and self._groups(problem, machine) > 1


class Winograd2x4(Grouped):
    width = 4
    usual_tiles, most_tiles = 36, 54

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        return super().applies(problem, machine) and not is_hand_written(problem.weight.array())

    def weights(self, plan: Planner, problem: Convolution) -> Arguments:
        return super().weights(plan, problem) | {"influence": plan.constant(influence(problem.weight.array()[0]))}


class Retired(Kernel[Convolution]):
    """Shared runtimes hold it for the stored model files that name it."""

    scratch = "scratch"

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        return False


WINOGRAD_2X2 = GroupedWinograd2x2("rl_f32_winograd_2x2", "kernels/winograd/winograd.h", solves=[CONVOLUTIONS])
WINOGRAD = Winograd2x2("rl_f32_winograd", "kernels/winograd/winograd.h", solves=[CONVOLUTIONS])
WINOGRAD_2X4 = Winograd2x4("rl_f32_winograd_2x4", "kernels/winograd/winograd_2x4.h", solves=[CONVOLUTIONS])
PAIRS = Pairs("rl_f32_winograd_pairs", HEADER, solves=[CONVOLUTIONS])
WINOGRAD_4X4 = Retired("rl_f32_winograd_4x4", "kernels/winograd/winograd_4x4.h", solves=[CONVOLUTIONS])
