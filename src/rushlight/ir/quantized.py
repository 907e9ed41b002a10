"""What a quantized graph has beyond a float one: activations as bytes, and weights that were rounded."""

from functools import partial
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from rushlight import c_source
from rushlight.ir.nodes import Primitive, Recomputed
from rushlight.ir.types import TensorType

QUANT_MAX = 255
SMALLEST_SCALE = 2.0**-126
GROUP = c_source.constants("kernels/weight_only/int4.h")["RL_GROUP"]

# "dot" is int8 with the headroom that kernels/quantized/dot.h asks for.
Scheme = Literal["dot", "int8", "int4", "float16"]
BYTES_EACH = {"float16": 2, "int8": 1, "int4": 5 / 8}


class QuantParams(NamedTuple):
    """A quantized value q stands for (q - zero) * scale."""

    scale: float
    zero: int


class Rounded(Recomputed):
    """A weight whose `tensor` is what its `qvalues`, of the same shape, stand for.

    In int8 that is qvalues * scales, by the first axis. In int4 it is leasts + qvalues * scales, by row and by GROUP
    of columns. `tap_depth` is the run of weights from whose start "dot" counts its quads. `is_tied` says that an
    embedding shares it with a linear layer.
    """

    def __init__(
        self,
        scheme: Scheme,
        qvalues: Tensor,
        scales: Tensor | None = None,
        leasts: Tensor | None = None,
        tap_depth: int = 0,
    ) -> None:
        super().__init__(TensorType(torch.float32, tuple(qvalues.shape)), partial(_widened, qvalues, scales, leasts))
        self.scheme, self.qvalues, self.tap_depth, self.is_tied = scheme, qvalues, tap_depth, False
        self.scales, self.leasts = (torch.empty(0) if each is None else each for each in (scales, leasts))


def _widened(qvalues: Tensor, scales: Tensor | None, leasts: Tensor | None) -> Tensor:
    if scales is None:
        return qvalues.float()
    if leasts is None:
        return qvalues.float().mul_(scales.reshape(-1, *[1] * (qvalues.dim() - 1)))
    groups: Tensor = F.pad(qvalues, (0, -qvalues.shape[1] % GROUP)).unflatten(1, (-1, GROUP)).float()
    return groups.mul_(scales[..., None]).add_(leasts[..., None]).flatten(1)[:, : qvalues.shape[1]].contiguous()


def _quantize(out: Any, x: Tensor, scale: float | Tensor, zero: int | Tensor) -> Tensor:
    steps = (x * (1 / torch.as_tensor(scale, dtype=x.dtype))).round()
    return (steps + zero).nan_to_num(0).clamp(0, QUANT_MAX).to(torch.uint8)


def _quantize_rows(out: Any, x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor, Tensor]:
    below, above = (-x).amax(axes, keepdim=True).clamp(min=0), x.amax(axes, keepdim=True).clamp(min=0)
    scale = (above / QUANT_MAX + below / QUANT_MAX).clamp(min=SMALLEST_SCALE)
    scale = scale.where(scale.isfinite(), torch.nan)
    zero = (below / scale).round().nan_to_num(0)
    return _quantize(out, x, scale, zero), scale, zero


def dequantized(out: Any, qvalues: Tensor, scale: float | Tensor, zero: int | Tensor) -> Tensor:
    return (qvalues.float() - zero) * scale


QUANTIZE = Primitive("quantize", _quantize)  # quantize(x, scale, zero) -> qvalues
# quantize_rows(x, axes=) -> (qvalues, scales, zeros), with a scale and a zero for each place along the other axes
QUANTIZE_ROWS = Primitive("quantize_rows", _quantize_rows)
DEQUANTIZE = Primitive("dequantize", dequantized)  # dequantize(qvalues, scale, zero)
