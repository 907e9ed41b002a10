"""Float products whose weights alone are narrow."""

from dataclasses import dataclass, field

import torch

from rushlight.ir.quantized import Scheme
from rushlight.ir.sizes import Size
from rushlight.ir.types import TensorType
from rushlight.kernels.gemm.blocking import COLUMN_BLOCK, Blocked, gemm_cycles
from rushlight.kernels.quantized.layers import ROUNDED_LAYERS, RoundedLayer
from rushlight.kernels.quantized.packing import packed
from rushlight.kernels.registry import Arguments
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner


@dataclass(frozen=True, eq=False)
class WeightOnly(Blocked[RoundedLayer]):
    """Each unit of work widens its columns for the float kernel."""

    scheme: Scheme = field(kw_only=True)

    backend = "QuantizedCPU"
    scratch = "weights"

    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        return problem.source is None and problem.weight.scheme == self.scheme

    def cycles(self, problem: RoundedLayer, machine: Machine) -> float:
        return gemm_cycles(machine, problem.shape, problem.weight.qvalues[0].numel(), problem.weight.bits / 8)

    def weights(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        return {"panels": packed(plan, problem.weight, problem.groups)}

    def footprint(self, problem: RoundedLayer) -> tuple[Size, Size]:
        return problem.depth, problem.weight.qvalues[0].numel()

    def arguments(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        columns, depth, window = problem.columns, problem.depth, problem.window_arguments()
        block = min(columns + -columns % plan.machine.panel, COLUMN_BLOCK)
        widened = TensorType(torch.float32, (block, problem.weight.qvalues[0].numel()))
        return {
            **super().arguments(plan, problem) | window | {"zeros": problem.window and plan.zeros(depth)},
            **{"x_batch": depth, "x_step": window["pixel_step"], "weights_batch": 0, "y": problem.y},
            **{"y_batch": columns, "y_step": columns * problem.groups, "weights": plan.allocate(widened)},
            **problem.epilogue.laid_out(plan, problem.bias, problem.order).arguments(),
        }


_FLOATS, _INT4 = "kernels/weight_only/narrow_floats.h", "kernels/weight_only/int4.h"
FLOAT16 = WeightOnly("rl_float16_weights", _FLOATS, solves=[ROUNDED_LAYERS], scheme="float16")
INT8 = WeightOnly("rl_int8_weights", _FLOATS, solves=[ROUNDED_LAYERS], scheme="int8")
INT4 = WeightOnly("rl_int4_weights", _INT4, solves=[ROUNDED_LAYERS], scheme="int4")
SYMMETRIC_INT4 = WeightOnly("rl_int4_symmetric_weights", _INT4, solves=[ROUNDED_LAYERS], scheme="symmetric int4")
