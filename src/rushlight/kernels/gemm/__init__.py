"""Linear layers, 1x1 convolutions and batched matrix products."""

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, same, upper_bound
from rushlight.kernels.common.layer import CONVOLUTIONS, PRODUCTS, Layer, Product
from rushlight.kernels.gemm.blocking import Blocked, gemm_cycles
from rushlight.kernels.gemm.packing import pack
from rushlight.kernels.registry import Arguments, Choice, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE

_ROW_DOTS = "kernels/gemm/row_dots.h"
_DOTTED_ROWS, _TURNED_DEPTH = (c_source.constants(_ROW_DOTS)[each] for each in ("RL_DOTTED_ROWS", "RL_TURNED_DEPTH"))
_PER_LOADED_VECTOR, _PER_DOT = 2, 7  # in multiply-adds of whole vectors

BATCHED_PRODUCTS = Choice[Product]()  # whose weights may differ from call to call, and are never sparse


class Matmul(Blocked[Layer]):
    overwrites_residual = joins_blocks = True

    def applies(self, problem: Layer, machine: Machine) -> bool:
        """With a stride, the pixels would have to be gathered first."""
        return problem.is_pointwise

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


class RowDots(Kernel[Product]):
    """Convolutions to few channels have the planar kernel."""

    def applies(self, problem: Product, machine: Machine) -> bool:
        has_whole_rows = problem.panels is None and same(problem.y.strides[1], problem.columns)
        return has_whole_rows and not machine.is_compact and upper_bound(problem.columns) < CACHE_LINE

    def cycles(self, problem: Product, machine: Machine) -> float:
        dots = problem.groups * blocks(problem.rows, CACHE_LINE) * CACHE_LINE * problem.columns
        return machine.cycles(dots * (blocks(problem.depth, CACHE_LINE) * _PER_LOADED_VECTOR + _PER_DOT) * CACHE_LINE)

    def tile_shapes(self, problem: Product, machine: Machine) -> set[str]:
        if upper_bound(problem.columns) == 1:
            return set()
        return {"RL_TURNED_ROWS_TILE" if upper_bound(problem.depth) <= _TURNED_DEPTH else "RL_SEVERAL_DOTS_TILE"}

    def weights(self, plan: Planner, problem: Product) -> Arguments:
        weight = plan.dense(problem.weight)
        return {"weights": weight, "weights_batch": weight.strides[0]}

    def units(self, problem: Product, machine: Machine) -> Size:
        return problem.groups * blocks(problem.rows, _DOTTED_ROWS)

    def arguments(self, plan: Planner, problem: Product) -> Arguments:
        x, y = problem.x, problem.y
        sizes = {"rows": problem.rows, "columns": problem.columns, "depth": problem.depth}
        strides = {"x_batch": x.strides[0], "x_step": x.strides[1], "y_batch": y.strides[0]}
        return {"x": x, "y": y, **sizes, **strides, **problem.epilogue.arguments()}


MATMUL = Matmul("rl_f32_matmul", "kernels/gemm/matmul.h", solves=[PRODUCTS, CONVOLUTIONS, BATCHED_PRODUCTS])
ROW_DOTS = RowDots("rl_f32_row_dots", _ROW_DOTS, solves=[PRODUCTS, BATCHED_PRODUCTS])
