"""Fourier transforms: by the factors of the length, or as a convolution with a chirp."""

from dataclasses import dataclass, replace

import numpy as np
import sympy
import torch

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, product, upper_bound
from rushlight.ir.types import TensorType
from rushlight.kernels.registry import Arguments, Choice, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.views import View

_LARGEST_RADIX = c_source.constants("kernels/fourier/fourier.h")["RL_LARGEST_RADIX"]
_MOST_ROWS = 16
_COMPLEX_PRODUCT = 4  # multiply-adds


@dataclass(frozen=True)
class Transform(Problem):
    """Each part is [outer, row, element]. With no `y_imag`, x is the first half of a Hermitian row."""

    x_real: View
    x_imag: View | None
    y_real: View
    y_imag: View | None
    length: Size
    is_inverse: bool


class ByFactors(Kernel[Transform]):
    scratch = "scratch"
    tables = 0  # in the scratch, each as long as a transform

    def applies(self, problem: Transform, machine: Machine) -> bool:
        return isinstance(problem.length, int) and max(sympy.primefactors(problem.length), default=1) <= _LARGEST_RADIX

    def cycles(self, problem: Transform, machine: Machine) -> float:
        size, rows = self._size(problem), product(problem.y_real.shape[:2])
        return machine.cycles(rows * size * sum(sympy.factorint(size, multiple=True)) * _COMPLEX_PRODUCT)

    def prepare(self, plan: Planner, problem: Transform) -> Transform:
        real, imag = problem.x_real, problem.x_imag
        if imag is None or real.strides == imag.strides:
            return problem
        return replace(problem, x_real=plan.dense(real, real.order()), x_imag=plan.dense(imag, real.order()))

    def weights(self, plan: Planner, problem: Transform) -> Arguments:
        turns = np.exp(-2j * np.pi * np.arange(problem.length) / problem.length).round(15)  # Quarter turns are exact.
        return {"turns": plan.constant(np.array([turns.real, turns.imag], np.float32))}

    def units(self, problem: Transform, machine: Machine) -> Size:
        outer, rows, _ = problem.x_real.shape
        return product((outer, blocks(rows, self._block(problem, machine))))

    def arguments(self, plan: Planner, problem: Transform) -> Arguments:
        x, y, block = problem.x_real, problem.y_real, self._block(problem, plan.machine)
        return {
            **{"x_real": x, "x_imag": problem.x_imag, "y_real": y, "y_imag": problem.y_imag},
            **dict(
                zip(("x_outer", "x_row", "x_step", "y_outer", "y_row", "y_step"), x.strides + y.strides, strict=True)
            ),
            **{"rows": x.shape[1], "block": block, "length": problem.length, "given": x.shape[2], "kept": y.shape[2]},
            **{"is_inverse": problem.is_inverse, "is_hermitian": problem.y_imag is None},
            "scratch": plan.allocate(TensorType(torch.float32, (self._size(problem) * (4 * block + self.tables),))),
        }

    def _size(self, problem: Transform) -> int:
        """The length that it really transforms."""
        return upper_bound(problem.length)

    def _block(self, problem: Transform, machine: Machine) -> int:
        """So many rows stay in the second-level cache, as two copies of complex floats."""
        fitting = machine.l2_bytes // (2 * 8 * self._size(problem))
        return max(min(_MOST_ROWS, fitting, upper_bound(problem.x_real.shape[1])), 1)


class ByChirp(ByFactors):
    tables = 6

    def applies(self, problem: Transform, machine: Machine) -> bool:
        return True

    def cycles(self, problem: Transform, machine: Machine) -> float:
        return 2 * super().cycles(problem, machine)  # there and back

    def weights(self, plan: Planner, problem: Transform) -> Arguments:
        return {}

    def _size(self, problem: Transform) -> int:
        return 1 << (2 * upper_bound(problem.length) - 1).bit_length()


TRANSFORMS = Choice[Transform]()
BY_FACTORS = ByFactors("rl_f32_fourier", "kernels/fourier/fourier.h", solves=[TRANSFORMS])
BY_CHIRP = ByChirp("rl_f32_chirp", "kernels/fourier/chirp.h", solves=[TRANSFORMS])
