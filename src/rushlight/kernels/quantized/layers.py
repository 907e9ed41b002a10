"""Linear layers and convolutions whose weights are rounded, and the kernels that compute them on integers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from rushlight import c_source
from rushlight.ir.quantized import QUANT_MAX, QuantParams, Rounded, Scheme
from rushlight.ir.sizes import Size, blocks, largest, product
from rushlight.ir.types import TensorType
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

_SLIDING = "kernels/quantized/sliding.h"
_SLIDING_PIXELS, _EXACT_TAPS = (c_source.constants(_SLIDING)[each] for each in ("RL_BYTE_PIXELS", "RL_MOST_EXACT_TAPS"))


def is_depthwise(weight: torch.Tensor, groups: int) -> bool:
    return groups != 1 and weight.shape[:2] == (groups, 1)


@dataclass(frozen=True)
class RoundedLayer(Problem):
    """x is [row, channel], or with a window [image, channel, *places]. y is dense, with its axes in `order`.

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
    def multiply_adds(self) -> Size:
        return product((self.rows, self.weight.qvalues.numel()))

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
        after = epilogue.laid_out(plan, None, problem.order).arguments() | result_arguments(problem.y, problem.qparams)
        del after["bias"]  # It comes with the weights.
        if _early_inverse(problem) is not None:
            after["inverse_scale"] = 1.0
            after |= {"low": -np.inf, "high": np.inf} if _is_clamp_implied(problem) else {}
        return {
            **dict(zip(("quantized_residual", "residual_scale", "residual_zero"), parts, strict=True)),
            **super().arguments(plan, problem) | problem.window_arguments() | {"y_step": len(problem.weight.qvalues)},
            **after,
        }


@dataclass(frozen=True, eq=False)
class StaticProduct(IntegerLayer):
    """On quantized values whose scale and zero point were settled at build time."""

    scheme: Scheme = field(kw_only=True)
    scales_channels: bool = field(kw_only=True, default=False)  # Each of its results' has its own scale.

    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        is_alike = (problem.weight.scheme, scales_late(problem)) == (self.scheme, self.scales_channels)
        return is_static(problem) and is_alike and problem.y.rank < 5

    def weights(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        found: Arguments = {"weights": packed(plan, problem.weight, problem.groups)}
        if self.scales_channels:
            found["inverse_scales"] = by_column(plan, inverse_scales(problem), problem.groups)
        return found | static_constants(plan, problem, problem.depth)


class StaticDepthwise(IntegerLayer):
    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        return is_static(problem) and is_depthwise(problem.weight.qvalues, problem.groups)

    def cycles(self, problem: RoundedLayer, machine: Machine) -> float:
        return machine.cycles(problem.rows * problem.weight.qvalues.numel() * 4)  # pointer, widening, product and sum

    def prepare(self, plan: Planner, problem: RoundedLayer) -> RoundedLayer:
        """There is one group, whose columns are the channels."""
        return replace(problem, groups=1)

    def weights(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        panels = np.ascontiguousarray(by_panel(problem.weight.qvalues.flatten(1).numpy()[None], plan.machine.panel))
        return {"weights": plan.constant(panels)} | static_constants(plan, problem, COLUMN_BLOCK)


class SlidingDepthwise(StaticDepthwise):
    shortest_block = 8 * _SLIDING_PIXELS

    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        can_slide = problem.window and problem.window.dilation[1] == 1 and not machine.is_compact
        return (
            super().applies(problem, machine) and bool(can_slide) and problem.weight.qvalues[0].numel() <= _EXACT_TAPS
        )

    def cycles(self, problem: RoundedLayer, machine: Machine) -> float:
        width = max(problem.y.shape[-1], 1)
        return float(super().cycles(problem, machine) / 2 * blocks(width, _SLIDING_PIXELS) * _SLIDING_PIXELS / width)

    def tile_shapes(self, problem: RoundedLayer, machine: Machine) -> set[str]:
        is_3x3 = problem.window and problem.window.taps == (3, 3)
        return {"RL_BYTES_3X3_TILE"} if is_3x3 and not problem.epilogue.residual else set()


@dataclass(frozen=True, eq=False)
class DynamicProduct(IntegerLayer):
    """On quantized values whose scales and zero points are found at run time."""

    scheme: Scheme = field(kw_only=True)

    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        return problem.source is not None and not is_static(problem) and problem.weight.scheme == self.scheme

    def weights(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        weight, groups = problem.weight, problem.groups
        scales, totals = (by_column(plan, each, groups) for each in (weight.scales.numpy(), _totals(weight)))
        padding = _padding(plan, problem, problem.depth, 0)
        return {"weights": packed(plan, weight, groups), "scales": scales, "offsets": totals, "padding": padding}

    def arguments(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        return super().arguments(plan, problem) | _dynamic_arguments(plan, problem)


class Int4Product(Blocked[RoundedLayer]):
    """Of a linear layer, on quantized values whose scales and zero points are found at run time."""

    backend = "QuantizedCPU"
    shortest_block = 60

    def applies(self, problem: RoundedLayer, machine: Machine) -> bool:
        return problem.weight.scheme == "dot int4"

    def cycles(self, problem: RoundedLayer, machine: Machine) -> float:
        return gemm_cycles(machine, problem.shape, problem.depth // 4, weight_bytes=2)

    def footprint(self, problem: RoundedLayer) -> tuple[Size, Size]:
        return problem.depth // 4, problem.depth // 8

    def weights(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        weight = problem.weight
        totals = (_totals_by_group(weight) * weight.scales.numpy()).sum(1).astype(np.float32)
        return {"panels": packed(plan, weight), "totals": by_column(plan, totals), "group": weight.group}

    def arguments(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        tensors: Arguments = {"x": problem.x, "x_step": problem.x.strides[0], "y": problem.y}
        epilogue = problem.epilogue.laid_out(plan, None).arguments()
        return super().arguments(plan, problem) | tensors | epilogue | _dynamic_arguments(plan, problem)


class Int4MultiplesProduct(DynamicProduct):
    scratch = "scratch"

    def cycles(self, problem: RoundedLayer, machine: Machine) -> float:
        return gemm_cycles(machine, problem.shape, problem.depth // 4, weight_bytes=2)

    def weights(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        weight = problem.weight
        multipliers = (weight.scales / weight.units[:, None]).round().to(torch.int8).numpy()
        totals = by_column(plan, (_totals_by_group(weight) * multipliers).sum(1, np.int32))
        panels = plan.constant(np.ascontiguousarray(by_panel(multipliers[None], plan.machine.panel)))
        by_columns = {"scales": by_column(plan, weight.units.numpy()), "offsets": totals}
        return {"weights": packed(plan, weight), "multipliers": panels, "group": weight.group, **by_columns}

    def arguments(self, plan: Planner, problem: RoundedLayer) -> Arguments:
        """Targets share a weights file only if they plan alike, so those with no dot product get the scratch too."""
        scratch = plan.allocate(TensorType(torch.int8, (COLUMN_BLOCK, problem.depth)))
        return super().arguments(plan, problem) | {"scratch": scratch, "padding": None}


def is_static(problem: RoundedLayer) -> bool:
    return problem.source is not None and not isinstance(problem.source.zero, View)


def inverse_scales(problem: RoundedLayer) -> Any:
    """Those of the result, if it has one for each channel."""
    return _inverses(problem.qparams) if problem.qparams and isinstance(problem.qparams.scale, View) else None


def scales_late(problem: RoundedLayer) -> bool:
    """Whether the kernel must give each channel of the result its own scale, after the epilogue."""
    return inverse_scales(problem) is not None and _early_inverse(problem) is None


def _early_inverse(problem: RoundedLayer) -> Any:
    """The result's inverse scales, if they can join those of the sums.

    A ReLU gives the same before them or after, and a clamp that the result's range implies is dropped.
    """
    epilogue, has_float_bias = problem.epilogue, problem.bias and problem.weight.is_given
    if not (is_static(problem) and problem.qparams) or has_float_bias or epilogue.activation or epilogue.residual:
        return None
    has_only_relu = epilogue.low in (0, -np.inf) and epilogue.high == np.inf
    with np.errstate(over="ignore"):
        is_finite = np.isfinite(_scales_of_sums(problem) * _inverses(problem.qparams)).all()
    return _inverses(problem.qparams) if is_finite and (has_only_relu or _is_clamp_implied(problem)) else None


def _is_clamp_implied(problem: RoundedLayer) -> bool:
    """Whether both of its bounds round to the ends of the result's range, or lie beyond them."""
    assert problem.qparams
    bounds, inverses = (problem.epilogue.low, problem.epilogue.high), _inverses(problem.qparams).astype(np.float64)
    low, high = (np.rint(each * inverses) + problem.qparams.zero for each in bounds)
    return bool((low <= 0).all() and (high >= QUANT_MAX).all())


def _scales(scale: float | View) -> Any:
    return scale.array().ravel() if isinstance(scale, View) else np.array([scale], np.float32)


def _inverses(qparams: QuantParams) -> Any:
    return 1 / _scales(qparams.scale)


def _scales_of_sums(problem: RoundedLayer) -> Any:
    assert problem.source
    return problem.weight.scales.numpy() * _scales(problem.source.scale)


def _dynamic_arguments(plan: Planner, problem: RoundedLayer) -> Arguments:
    """A scale serves one row, one image or all."""
    x, bias = problem.source, problem.bias
    assert x
    is_by_row = problem.order is None or x.scale.shape[2:] == x.qvalues.shape[2:]
    rows = largest(problem.rows, 1) if x.scale.count == 1 else 1 if is_by_row else product(problem.y.shape[2:])
    order = problem.order if x.scale.rank else None
    qparams = {"x_scales": plan.dense(x.scale, order), "x_zeros": plan.dense(x.zero, order)}
    return {"bias": bias and by_column(plan, bias.array(), problem.groups), "qparams_rows": rows, **qparams}


def static_constants(plan: Planner, problem: RoundedLayer, reach: int) -> Arguments:
    """A bias that was rounded joins the sums' offsets. A tap in the padding reads `reach` quantized values."""
    x, weight, bias = problem.source, problem.weight, problem.bias
    assert x
    scales = _scales_of_sums(problem)
    is_rounded = bias and not weight.is_given
    steps = np.rint(bias.array() / np.where(scales, scales, 1).astype(np.float64)) if bias and is_rounded else 0
    offsets = (steps - x.zero * _totals(weight).astype(np.int64)).astype(np.int32)
    if (inverse := _early_inverse(problem)) is not None:
        scales = scales * inverse
    columns = {name: by_column(plan, each, problem.groups) for name, each in (("scales", scales), ("offsets", offsets))}
    floats = by_column(plan, bias.array(), problem.groups) if bias and not is_rounded else None
    return {**columns, "bias": floats, "padding": _padding(plan, problem, reach, x.zero)}


def _padding(plan: Planner, problem: RoundedLayer, count: int, zero: int) -> View | None:
    return plan.constant(np.full(count + -count % 4, zero, np.uint8)) if problem.window else None


def _totals(weight: Rounded) -> Any:
    return weight.qvalues.flatten(1).numpy().sum(1, np.int32)  # PyTorch would widen them all first.


def _totals_by_group(weight: Rounded) -> Any:
    return weight.qvalues.numpy().reshape(*weight.scales.shape, -1).sum(-1, np.int32)


ROUNDED_LAYERS = Choice[RoundedLayer]()
_static = partial(StaticProduct, header="kernels/quantized/product.h", solves=[ROUNDED_LAYERS])
_dynamic = partial(DynamicProduct, header="kernels/quantized/dynamic_product.h", solves=[ROUNDED_LAYERS])
PRODUCT = _static("rl_int8_product", scheme="fours")
PRODUCT_BY_CHANNEL = _static("rl_int8_product_by_channel", scheme="fours", scales_channels=True)
FULL_PRODUCT = _static("rl_int8_full_product", scheme="full")
DYNAMIC = _dynamic("rl_int8_dynamic_product", scheme="fours")
PAIRED_DYNAMIC = _dynamic("rl_int8_paired_dynamic_product", scheme="pairs")
FULL_DYNAMIC = _dynamic("rl_int8_full_dynamic_product", scheme="full")
DEPTHWISE = StaticDepthwise("rl_int8_depthwise", "kernels/quantized/depthwise.h", solves=[ROUNDED_LAYERS])
SLIDING = SlidingDepthwise("rl_int8_sliding", _SLIDING, solves=[ROUNDED_LAYERS])
INT4_MULTIPLES = Int4MultiplesProduct(
    "rl_int4_multiples_product", "kernels/quantized/int4_multiples.h", solves=[ROUNDED_LAYERS], scheme="int4 multiples"
)
INT4_PRODUCT = Int4Product("rl_int4_product", "kernels/quantized/int4_product.h", solves=[ROUNDED_LAYERS])
