"""Factorizations. Each works in place on float64, so one kernel serves both dtypes."""

from collections.abc import Mapping
from dataclasses import dataclass

from rushlight.ir.sizes import Size, product
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.steps import Argument
from rushlight.plan.views import View


@dataclass(frozen=True)
class Matrices(Problem):
    """A dense stack of them, and the kernel's further arguments."""

    x: View
    options: Mapping[str, Argument]

    @property
    def rows(self) -> Size:
        return product(self.x.shape[:-2])


class OnSquares(Kernel[Matrices]):
    dtype = None

    def cycles(self, problem: Matrices, machine: Machine) -> float:
        return float(problem.x.count * problem.x.shape[-2])  # The loops are scalar.

    def arguments(self, plan: Planner, problem: Matrices) -> Arguments:
        return {"x": problem.x, "rows": problem.x.shape[-2], **problem.options}


class OnMatrices(OnSquares):
    def arguments(self, plan: Planner, problem: Matrices) -> Arguments:
        return super().arguments(plan, problem) | {"columns": problem.x.shape[-1]}


class Exponential(OnSquares):
    scratch = "scratch"


class RowOrder(OnSquares):
    def arguments(self, plan: Planner, problem: Matrices) -> Arguments:
        return {"order": problem.x, "rows": problem.x.shape[-1], **problem.options}


_HEADER = "kernels/linear_algebra/linear_algebra.h"
LU = OnMatrices("rl_f64_lu", _HEADER)
ROW_ORDER = RowOrder("rl_row_order", _HEADER)
CHOLESKY = OnSquares("rl_f64_cholesky", _HEADER)
SUBSTITUTE = OnMatrices("rl_f64_substitute", _HEADER)
QR = OnMatrices("rl_f64_qr", _HEADER)
REFLECT = OnMatrices("rl_f64_reflect", _HEADER)
ORTHOGONALIZE = OnMatrices("rl_f64_orthogonalize", _HEADER)
EXPONENTIAL = Exponential("rl_f64_matrix_exp", "kernels/linear_algebra/matrix_exp.h")
