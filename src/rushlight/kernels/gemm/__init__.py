"""Linear layers, 1x1 convolutions and batched matrix products."""

from rushlight.ir.sizes import Size
from rushlight.kernels.common.layer import CONVOLUTIONS, PRODUCTS, Convolution, Layer, Product
from rushlight.kernels.gemm.blocking import Blocking, gemm_blocking, gemm_cycles
from rushlight.kernels.gemm.packing import pack
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner


class Matmul(Kernel[Layer]):
    overwrites_residual = True

    def applies(self, problem: Layer, machine: Machine) -> bool:
        """With a stride, the pixels would have to be gathered first."""
        return problem.is_product and not (isinstance(problem, Convolution) and set(problem.window.stride) != {1})

    def cycles(self, problem: Layer, machine: Machine) -> float:
        return gemm_cycles(machine, problem.shape, problem.depth)

    def prepare(self, plan: Planner, problem: Layer) -> Layer:
        return problem.as_product(plan)

    def weights(self, plan: Planner, problem: Layer) -> Arguments:
        assert isinstance(problem, Product)
        matrices = problem.weight.moved(1, 2)
        panels = problem.panels or pack(plan, matrices.broadcast((1, *matrices.shape))).selected(0, 0)
        return {"weights": panels, "weights_batch": panels.strides[0]}

    def units(self, problem: Layer, machine: Machine) -> Size:
        return self._blocking(problem, machine).units

    def arguments(self, plan: Planner, problem: Layer) -> Arguments:
        x, y, row_block = problem.x, problem.y, self._blocking(problem, plan.machine).row_block
        return {
            **{"x": x, "x_batch": x.strides[0], "x_step": x.strides[1]},
            **{"y": y, "y_batch": y.strides[0], "y_step": y.strides[1]},
            **{"rows": problem.rows, "columns": problem.columns, "depth": problem.depth, "row_block": row_block},
            **problem.epilogue.arguments(),
        }

    def _blocking(self, problem: Layer, machine: Machine) -> Blocking:
        return gemm_blocking(machine, problem.shape, problem.depth, problem.depth * problem.columns)


MATMUL = Matmul("rl_f32_matmul", "kernels/gemm/matmul.h", solves=[PRODUCTS, CONVOLUTIONS])
