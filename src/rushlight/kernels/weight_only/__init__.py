"""Float products whose weights alone are narrow."""

from dataclasses import dataclass, field

import torch

from rushlight.ir.quantized import BYTES_EACH, Scheme
from rushlight.ir.sizes import Size
from rushlight.ir.types import TensorType
from rushlight.kernels.gemm.blocking import COLUMN_BLOCK, Blocking, gemm_blocking, gemm_cycles
from rushlight.kernels.quantized.layers import ROUNDED_LAYERS, RoundedLayer
from rushlight.kernels.quantized.packing import packed
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner


@dataclass(frozen=True, eq=False)
class WeightOnly(Kernel[RoundedLayer]):
    """Each unit of work widens its columns for the float kernel."""

    scheme: Scheme = field(kw_only=True)

    backend = "QuantizedCPU"
    scratch = "weights"

    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        return problem.source is None and problem.weight.scheme == self.scheme

    def cycles(self, problem: RoundedLayer, machine: Machine) -> float:
        return gemm_cycles(machine, problem.shape, problem.weight.qvalues[0].numel(), BYTES_EACH[self.scheme])

    def weights(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        return {"panels": packed(plan, problem.weight, problem.groups)}

    def units(self, problem: RoundedLayer, machine: Machine) -> Size:
        return self._blocking(problem, machine).units

    def arguments(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        qvalues, columns, depth, window = (
            problem.weight.qvalues,
            problem.columns,
            problem.depth,
            problem.window_arguments(),
        )
        widened = TensorType(
            torch.float32, (min(columns + -columns % plan.machine.panel, COLUMN_BLOCK), qvalues[0].numel())
        )
        return window | {
            **{
                "x_batch": depth,
                "x_step": window["pixel_step"],
                "y": problem.y,
                "y_batch": columns,
                "y_step": len(qvalues),
            },
            **{"weights": plan.allocate(widened), "weights_batch": 0, "zeros": problem.window and plan.zeros(depth)},
            **{"rows": problem.rows, "columns": columns, "depth": depth},
            "row_block": self._blocking(problem, plan.machine).row_block,
            **problem.epilogue.laid_out(plan, problem.bias, problem.order).arguments(),
        }

    def _blocking(self, problem: RoundedLayer, machine: Machine) -> Blocking:
        return gemm_blocking(machine, problem.shape, problem.depth, problem.columns * problem.weight.qvalues[0].numel())


_FLOATS = "kernels/weight_only/narrow_floats.h"
FLOAT16 = WeightOnly("rl_float16_weights", _FLOATS, solves=[ROUNDED_LAYERS], scheme="float16")
INT8 = WeightOnly("rl_int8_weights", _FLOATS, solves=[ROUNDED_LAYERS], scheme="int8")
INT4 = WeightOnly("rl_int4_weights", "kernels/weight_only/int4.h", solves=[ROUNDED_LAYERS], scheme="int4")
