"""Convolutions of any window, stride and dilation by F(2, 3). pairs.h has the scheme."""

from dataclasses import dataclass
from functools import cache
from math import gcd, prod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, product, quotient, smallest, typical
from rushlight.ir.types import TensorType
from rushlight.kernels.common.layer import Convolution
from rushlight.kernels.common.window import widened
from rushlight.kernels.gemm.blocking import gemm_cycles, tile_shapes
from rushlight.kernels.gemm.packing import pack_array
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.kernels.winograd.weights import can_mix_taps, without_subnormals
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE

HEADER = "kernels/winograd/pairs.h"
_NO_PIXEL, _MOST_TILES = (c_source.constants(HEADER)[name] for name in ("RL_NO_PIXEL", "RL_MOST_PAIRED_TILES"))
_FEWEST_TILES, _MOST_COLUMNS = 24, 128  # in a unit
# In multiply-adds: spreading an element along one axis, finding a term's pixels, and gathering a column of a plane.
_SPREADING, _FINDING, _GATHERING = 5, 160, 10

# For a run of 1, 2 or 3 taps, each term's plane, its two pixels and its shares of the taps. Pixels count from the first
# output's first tap, in steps of a tap. No term brings an output a pixel from outside its window.
_FORMULAS: dict[int, list[tuple[int, int, int | None, list[float]]]] = {
    1: [(0, 0, None, [1]), (3, 1, None, [1])],
    2: [(0, 0, 1, [1, 0]), (1, 1, None, [1, 1]), (3, 2, 1, [0, 1])],
    3: [(0, 0, 2, [1, 0, 0]), (1, 1, 2, [0.5, 0.5, 0.5]), (2, 2, 1, [0.5, -0.5, 0.5]), (3, 3, 1, [0, 0, 1])],
}


@dataclass(frozen=True)
class _Axis:
    """By plane, `pixels` is [term, 2] and `shares` is [term, tap]."""

    apart: int
    pixels: list[NDArray[Any]]
    shares: list[NDArray[Any]]

    @property
    def counts(self) -> list[int]:
        return [len(each) for each in self.pixels]

    def tiles(self, outputs: Size) -> Size:
        if not self.apart:
            return outputs
        runs = quotient(outputs, 2 * self.apart)
        return runs * self.apart + smallest(outputs - runs * 2 * self.apart, self.apart)


@cache
def _axis(taps: int, stride: int, dilation: int) -> _Axis:
    """A pair's outputs are as far apart as two taps are. Where no two taps are, the axis has no pairs."""
    skip, apart = (each // gcd(stride, dilation) for each in (stride, dilation))
    pixels: list[list[tuple[int, int]]] = [[], [], [], []]
    shares = [np.zeros((0, taps), np.float32)] * 4
    for phase in range(min(skip, taps)):
        own = range(phase, taps, skip)
        for run in (own[start : start + 3] for start in range(0, len(own), 3)):
            for plane, first, second, factors in _FORMULAS[len(run)][: None if taps > skip else 1]:
                places = [_NO_PIXEL if each is None else (run[0] + each * skip) * dilation for each in (first, second)]
                pixels[plane].append((places[0], places[1]))
                share = np.array(factors, np.float32) @ np.eye(taps, dtype=np.float32)[run]
                shares[plane] = np.vstack([shares[plane], share])
    return _Axis(apart * (taps > skip), [np.array(each, np.int32).reshape(-1, 2) for each in pixels], shares)


def _axes(problem: Convolution) -> tuple[_Axis, _Axis]:
    window = problem.window[-2:]
    down, across = map(_axis, window.taps, window.stride, window.dilation)
    return down, across


def _depths(problem: Convolution) -> list[int]:
    """Of each plane that has terms."""
    (down, across), channels = _axes(problem), problem.depth * prod(problem.window.taps[:-2])
    return [channels * y * x for y in down.counts for x in across.counts if y * x]


def _tiles(problem: Convolution) -> Size:
    (images, _, *planes, height, width), (down, across) = problem.y.shape, _axes(problem)
    return product((images, *planes, down.tiles(height), across.tiles(width)))


def _transformed(weight: NDArray[Any], down: _Axis, across: _Axis, panel: int) -> NDArray[Any]:
    """Of [column, channel, tap_z, tap_y, tap_x]."""
    planes = (np.einsum("oczyx,iy,jx->zijco", weight, y, x, optimize=True) for y in down.shares for x in across.shares)
    matrices = (without_subnormals(each.reshape(-1, len(weight))) for each in planes)
    return np.concatenate([pack_array(each, panel).ravel() for each in matrices])


class Pairs(Kernel[Convolution]):
    scratch = "scratch"

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        window = problem.window
        is_fixed = all(isinstance(each, int) for each in (*window.stride, *window.dilation))
        if machine.is_compact or not (is_fixed and problem.weight.is_constant and problem.groups == 1):
            return False
        fits = problem.depth >= CACHE_LINE and 4 * _FEWEST_TILES * max(_depths(problem)) <= machine.l2_bytes
        return bool(fits and _axes(problem)[1].apart) and can_mix_taps(problem.weight)

    def cycles(self, problem: Convolution, machine: Machine) -> float:
        tiles, depths, columns = _tiles(problem), _depths(problem), problem.columns
        spread = blocks(problem.depth, CACHE_LINE) * CACHE_LINE * sum(bool(axis.apart) for axis in _axes(problem))
        per_element = (spread * _SPREADING + _FINDING) / problem.depth
        spreading = sum(depths) * per_element * blocks(columns, self._columns(problem, machine))
        transforms = machine.cycles(tiles * (spreading + len(depths) * max(columns, CACHE_LINE) * _GATHERING))
        arithmetic = sum(gemm_cycles(machine, (1, tiles, columns), depth, weight_bytes=0) for depth in depths)
        return max(arithmetic + transforms, gemm_cycles(machine, (1, 1, columns), sum(depths)))

    def prepare(self, plan: Planner, problem: Convolution) -> Convolution:
        return problem.with_channels_last(plan)

    def weights(self, plan: Planner, problem: Convolution) -> Arguments:
        weight, (down, across) = widened(plan, problem.weight.selected(0, 0), 3), _axes(problem)
        source = self.name, problem.window.stride, problem.window.dilation, weight.contents
        packed = plan.derived(source, lambda: _transformed(weight.array(), down, across, plan.machine.panel))
        return {"weights": packed, "terms": plan.constant(np.concatenate([*down.pixels, *across.pixels]))}

    def tile_shapes(self, problem: Convolution, machine: Machine) -> set[str]:
        return tile_shapes(_tiles(problem), problem.columns)

    def units(self, problem: Convolution, machine: Machine) -> Size:
        groups = blocks(problem.columns, self._columns(problem, machine))
        return blocks(_tiles(problem), self._tile_block(problem, machine)) * groups

    def arguments(self, plan: Planner, problem: Convolution) -> Arguments:
        axes, depths = dict(zip("yx", _axes(problem), strict=True)), _depths(problem)
        tile_block, column_block = self._tile_block(problem, plan.machine), self._columns(problem, plan.machine)
        input_step = (blocks(max(depths), CACHE_LINE) | 1) * CACHE_LINE  # An odd number spreads over the cache.
        floats = tile_block * (input_step + len(depths) * column_block)
        x, y = widened(plan, problem.x, 3), widened(plan, problem.y, 3)
        return {
            **{"channels": problem.depth, "columns": problem.columns, "tiles": _tiles(problem)},
            **{"tile_block": tile_block, "column_block": column_block, "input_step": input_step},
            **{f"apart_{name}": axis.apart for name, axis in axes.items()},
            **{f"{name}_terms_{n}": count for name, axis in axes.items() for n, count in enumerate(axis.counts)},
            **problem.window.widened(3).arguments(x, y) | problem.epilogue.arguments(),
            **{"zeros": plan.zeros(problem.depth), "scratch": plan.allocate(TensorType(torch.float32, (floats,)))},
        }

    def _columns(self, problem: Convolution, machine: Machine) -> int:
        """Each group of columns spreads the tiles again, so they are narrower only where threads need more units."""
        is_few = typical(_tiles(problem)) * problem.columns < machine.threads * _FEWEST_TILES * 2 * _MOST_COLUMNS
        return int(min(blocks(problem.columns, machine.panel) * machine.panel, _MOST_COLUMNS // (1 + is_few)))

    def _tile_block(self, problem: Convolution, machine: Machine) -> int:
        """Weights that overflow the cache are read by as many tiles as can be. Else a unit keeps to the first cache."""
        depths, tiles = _depths(problem), max(typical(_tiles(problem)), 1)
        is_cached = 4 * sum(depths) * problem.columns <= machine.l2_bytes
        fitting = machine.l1_bytes // 2 // (4 * max(depths)) if is_cached else machine.l2_bytes // (4 * max(depths))
        most = min(max(fitting, _FEWEST_TILES), _MOST_TILES // (1 + is_cached))
        return int(blocks(tiles, blocks(tiles, most) * 6) * 6)  # whole tiles of the product, on x86
