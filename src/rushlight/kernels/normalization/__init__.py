"""Softmax and layer norm."""

from rushlight.kernels.common.rows import Rows
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.plan.planner import Planner


class Normalize(Kernel[Rows]):
    operations_per_element = 12  # three passes, one of them with an exponential or two sums

    def arguments(self, plan: Planner, problem: Rows) -> Arguments:
        x = problem.x
        return {"x": x, "x_step": x.strides[0], "y": problem.y, "columns": x.shape[1], **problem.options}


SOFTMAX = Normalize("rl_f32_softmax", "kernels/normalization/softmax.h")
LAYER_NORM = Normalize("rl_f32_layer_norm", "kernels/normalization/layer_norm.h")
