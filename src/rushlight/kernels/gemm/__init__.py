"""Linear layers, 1x1 convolutions and batched matrix products."""

from rushlight.kernels.common.layer import CONVOLUTIONS, PRODUCTS, Convolution, Layer, Product
from rushlight.kernels.gemm.blocking import Blocked, gemm_cycles
from rushlight.kernels.gemm.packing import pack
from rushlight.kernels.registry import Arguments
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner


class Matmul(Blocked[Layer]):
    overwrites_residual = joins_blocks = True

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

    def arguments(self, plan: Planner, problem: Layer) -> Arguments:
        x, y = problem.x, problem.y
        strides = {"x_batch": x.strides[0], "x_step": x.strides[1], "y_batch": y.strides[0], "y_step": y.strides[1]}
        return super().arguments(plan, problem) | {"x": x, "y": y, **strides} | problem.epilogue.arguments()


MATMUL = Matmul("rl_f32_matmul", "kernels/gemm/matmul.h", solves=[PRODUCTS, CONVOLUTIONS])
