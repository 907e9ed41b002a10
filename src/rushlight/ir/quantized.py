"""What a quantized graph has beyond a float one: activations as bytes, and weights that were rounded.

A model that comes quantized is read into ROUND and Stepped (stepped.py), which say only what it computes. quantize/
turns those, or a float model, into QUANTIZE and Rounded, which also say how a kernel holds them.
"""

from functools import partial, reduce
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from rushlight import c_source
from rushlight.ir.nodes import Primitive, Recomputed
from rushlight.ir.types import TensorType

QUANT_MAX = 255
SMALLEST_SCALE = 2.0**-126
LARGEST_MULTIPLIER = c_source.constants("kernels/quantized/int4_multiples.h")["RL_LARGEST_MULTIPLIER"]
GROUP = c_source.constants("kernels/weight_only/int4.h")["RL_GROUP"]
HADAMARD_BLOCK = c_source.constants("kernels/quantized/hadamard.h")["RL_HADAMARD_BLOCK"]

# The first five are for dot products. Three are int8 with the headroom that kernels/quantized/dot.h describes.
Scheme = Literal["fours", "pairs", "full", "dot int4", "int4 multiples", "int8", "int4", "symmetric int4", "float16"]
IN_QUADS = ("fours", "pairs", "full")


class QuantParams(NamedTuple):
    """A quantized value q stands for (q - zero) * scale. The scale is a number, or a constant with one by channel."""

    scale: Any
    zero: int


class Rounded(Recomputed):
    """A weight whose `tensor` is what its `qvalues`, of the same shape, stand for: qvalues * scales + leasts.

    In int8 the scales go by the first axis, and in int4 by row and by `group` of columns. `tap_depth` is the run of
    weights from whose start quads are counted. In "int4 multiples", a row's scales are whole multiples of its unit.
    """

    is_tied = False  # An embedding shares it with a linear layer.
    is_mixed = False  # Its rows have been through HADAMARD, as its layer's inputs must.
    is_given = False  # The model came with it, so its layer's bias must not be rounded.

    def __init__(
        self,
        scheme: Scheme,
        qvalues: Tensor,
        scales: Tensor | None = None,
        leasts: Tensor | None = None,
        tap_depth: int = 0,
        group: int = 0,
        units: Tensor | None = None,
    ) -> None:
        widened = partial(_widened, qvalues, scales, leasts, group)
        super().__init__(TensorType(torch.float32, tuple(qvalues.shape)), widened)
        self.scheme, self.qvalues, self.tap_depth, self.group = scheme, qvalues, tap_depth, group
        given = scales, leasts, units
        self.scales, self.leasts, self.units = (torch.empty(0) if each is None else each for each in given)

    @property
    def bits(self) -> int:
        return 4 if self.group else 8 * self.qvalues.itemsize


def _widened(qvalues: Tensor, scales: Tensor | None, leasts: Tensor | None, group: int) -> Tensor:
    if scales is None:
        return qvalues.float()
    if not group:
        return qvalues.float().mul_(scales.reshape(-1, *[1] * (qvalues.dim() - 1)))
    filled = torch.nn.functional.pad(qvalues, (0, -qvalues.shape[1] % group))
    groups: Tensor = filled.unflatten(1, (-1, group)).float().mul_(scales[..., None])
    return (groups if leasts is None else groups.add_(leasts[..., None])).flatten(1)[:, : qvalues.shape[1]].contiguous()


def _quantize(out: Any, x: Tensor, scale: float | Tensor, zero: int | Tensor, top: int = QUANT_MAX) -> Tensor:
    steps = (x * (1 / torch.as_tensor(scale, dtype=x.dtype))).round()
    return (steps + zero).nan_to_num(0).clamp(0, top).to(torch.uint8)


def _quantize_rows(out: Any, x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor, Tensor]:
    below, above = (-x).amax(axes, keepdim=True).clamp(min=0), x.amax(axes, keepdim=True).clamp(min=0)
    scale = (above / QUANT_MAX + below / QUANT_MAX).clamp(min=SMALLEST_SCALE)
    scale = scale.where(scale.isfinite(), torch.nan)
    zero = (below / scale).round().nan_to_num(0)
    return _quantize(out, x, scale, zero), scale, zero


def dequantized(out: Any, qvalues: Tensor, scale: float | Tensor, zero: int | Tensor) -> Tensor:
    return (qvalues.float() - zero) * scale


def mixed(x: Tensor) -> Tensor:
    """Each block of the last axis, times the Hadamard matrix that is its own inverse."""
    matrix = reduce(torch.kron, [torch.tensor([[1.0, 1], [1, -1]])] * (HADAMARD_BLOCK.bit_length() - 1))
    return torch.mm(x.reshape(-1, HADAMARD_BLOCK), matrix / HADAMARD_BLOCK**0.5).reshape(x.shape)


QUANTIZE = Primitive("quantize", _quantize)  # quantize(x, scale, zero) -> qvalues
# quantize_rows(x, axes=) -> (qvalues, scales, zeros), with a scale and a zero for each place along the other axes
QUANTIZE_ROWS = Primitive("quantize_rows", _quantize_rows)
DEQUANTIZE = Primitive("dequantize", dequantized)  # dequantize(qvalues, scale, zero)
HADAMARD = Primitive("hadamard", lambda out, x: mixed(x))
# A rounding that the model itself makes: round_to_levels(x, scale, zero, top=) -> qvalues from 0 to top.
# The scale and zero may be tensors, and NaN goes to 0.
ROUND = Primitive("round_to_levels", _quantize)
SHIFT = Primitive("shift_levels", lambda out, qvalues, low: (qvalues.int() + low).to(out.dtype))  # to the model's own
