"""Linear layers and convolutions whose weights are rounded, and the kernels that compute them on integers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from rushlight.ir.quantized import QuantParams, Rounded
from rushlight.ir.sizes import Size, product
from rushlight.kernels.common.layer import Epilogue
from rushlight.kernels.common.window import Window
from rushlight.kernels.gemm.blocking import COLUMN_BLOCK, Blocked, gemm_cycles
from rushlight.kernels.quantized.packing import by_column, by_panel, packed
from rushlight.kernels.quantized.tensors import QuantizedView, result_arguments
from rushlight.kernels.registry import Arguments, Choice
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.views import View


def is_depthwise(weight: torch.Tensor, groups: int) -> bool:
    return groups != 1 and weight.shape[:2] == (groups, 1)


@dataclass(frozen=True)
class RoundedLayer(Problem):
    """x is [row, channel], or with a window [image, channel, row, column]. y is dense, with its axes in `order`.

    `source` has the scale and zero point of x, unless that holds floats. `qparams` is that of y.
    """

    x: View
    source: QuantizedView | None
    weight: Rounded
    bias: View | None
    y: View
    qparams: QuantParams | None
    epilogue: Epilogue
    groups: int = 1
    order: Sequence[int] | None = None
    window: Window | None = None
    merged_taps: int = 1  # as in Convolution

    @property
    def rows(self) -> Size:
        return product(self.y.shape[:-1] if self.order is None else (self.y.shape[0], *self.y.shape[2:]))

    @property
    def depth(self) -> Size:
        return self.weight.qvalues.shape[1] * self.merged_taps

    @property
    def columns(self) -> int:
        return len(self.weight.qvalues) // self.groups

    @property
    def shape(self) -> tuple[int, Size, int]:
        return self.groups, self.rows, self.columns

    def window_arguments(self) -> Arguments:
        """x, and the fields of rl_window. With no taps, the rows lie `pixel_step` apart."""
        if self.window:
            return self.window.arguments(self.x, self.y)
        unused = Window.of(2, (1,)).arguments(*[self.x.broadcast((1, 1, *self.x.shape))] * 2)
        return dict.fromkeys(unused, 0) | {"x": self.x, "pixel_step": self.x.strides[0]}


class IntegerLayer(Blocked[RoundedLayer]):
    backend = "QuantizedCPU"
    shortest_block = 60  # whole integer tiles of any height up to 6

    def cycles(self, problem: RoundedLayer, machine: Machine) -> float:
        """A lane takes four products at once."""
        return gemm_cycles(machine, problem.shape, problem.weight.qvalues[0].numel() // 4)

    def footprint(self, problem: RoundedLayer) -> tuple[Size, Size]:
        return problem.depth // 4, problem.depth // 4 * product(problem.window.taps if problem.window else ())

    def arguments(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        epilogue, residual, parts = problem.epilogue, problem.epilogue.residual, list[Any]([None] * 3)
        if isinstance(residual, QuantizedView):
            parts = [plan.dense(residual.readable(plan), problem.order), residual.scale, residual.zero]
            epilogue = replace(epilogue, residual=None)
        return {
            **dict(zip(("quantized_residual", "residual_scale", "residual_zero"), parts, strict=True)),
            **super().arguments(plan, problem) | problem.window_arguments() | {"y_step": len(problem.weight.qvalues)},
            **epilogue.laid_out(plan, None, problem.order).arguments() | result_arguments(problem.y, problem.qparams),
        }


class StaticProduct(IntegerLayer):
    """On quantized values whose scale and zero point were settled at build time."""

    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        return _is_static(problem) and not is_depthwise(problem.weight.qvalues, problem.groups)

    def weights(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        panels = packed(plan, problem.weight, problem.groups)
        return {"weights": panels} | _static_constants(plan, problem, problem.depth)


class StaticDepthwise(IntegerLayer):
    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        return _is_static(problem) and is_depthwise(problem.weight.qvalues, problem.groups)

    def cycles(self, problem: RoundedLayer, machine: Machine) -> float:
        return machine.cycles(problem.rows * problem.weight.qvalues.numel() * 3)  # widening, product and sum

    def prepare(self, plan: Planner, problem: RoundedLayer) -> RoundedLayer:
        """There is one group, whose columns are the channels."""
        return replace(problem, groups=1)

    def weights(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        panels = np.ascontiguousarray(by_panel(problem.weight.qvalues.flatten(1).numpy()[None], plan.machine.panel))
        return {"weights": plan.constant(panels)} | _static_constants(plan, problem, COLUMN_BLOCK)


class DynamicProduct(IntegerLayer):
    """On quantized values whose scales and zero points are found at run time."""

    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        return problem.source is not None and not _is_static(problem)

    def weights(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        weight, groups = problem.weight, problem.groups
        scales, totals = (by_column(plan, each, groups) for each in (weight.scales.numpy(), _totals(weight)))
        padding = _padding(plan, problem, problem.depth, 0)
        return {"weights": packed(plan, weight, groups), "scales": scales, "offsets": totals, "padding": padding}

    def arguments(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        x, bias = problem.source, problem.bias
        assert x
        is_by_row = problem.order is None or x.scale.shape[2:] == x.qvalues.shape[2:]
        return super().arguments(plan, problem) | {
            **{"bias": bias and by_column(plan, bias.array(), problem.groups), "x_scales": x.scale, "x_zeros": x.zero},
            "qparams_rows": 1 if is_by_row else product(problem.y.shape[2:]),
        }


def _is_static(problem: RoundedLayer) -> bool:
    return problem.source is not None and not isinstance(problem.source.scale, View)


def _static_constants(plan: Planner, problem: RoundedLayer, reach: int) -> Arguments:
    """The bias joins the sums' offsets. A tap in the padding reads `reach` quantized values."""
    x, weight, bias = problem.source, problem.weight, problem.bias
    assert x
    scales = (weight.scales * x.scale).numpy()
    steps = np.rint(bias.array() / np.where(scales, scales, 1).astype(np.float64)) if bias else 0
    offsets = (steps - x.zero * _totals(weight).astype(np.int64)).astype(np.int32)
    columns = {name: by_column(plan, each, problem.groups) for name, each in (("scales", scales), ("offsets", offsets))}
    return {**columns, "padding": _padding(plan, problem, reach, x.zero)}


def _padding(plan: Planner, problem: RoundedLayer, count: int, zero: int) -> View | None:
    return plan.constant(np.full(count + -count % 4, zero, np.uint8)) if problem.window else None


def _totals(weight: Rounded) -> Any:
    return weight.qvalues.flatten(1).numpy().sum(1, np.int32)  # PyTorch would widen them all first.


ROUNDED_LAYERS = Choice[RoundedLayer]()
PRODUCT = StaticProduct("rl_int8_product", "kernels/quantized/product.h", solves=[ROUNDED_LAYERS])
DEPTHWISE = StaticDepthwise("rl_int8_depthwise", "kernels/quantized/depthwise.h", solves=[ROUNDED_LAYERS])
DYNAMIC = DynamicProduct("rl_int8_dynamic_product", "kernels/quantized/dynamic_product.h", solves=[ROUNDED_LAYERS])
