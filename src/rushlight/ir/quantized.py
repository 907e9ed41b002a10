"""What a quantized graph has beyond a float one: activations as bytes on a grid, and weights that were rounded."""

from functools import partial
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from rushlight import c_source
from rushlight.ir.nodes import Primitive, Recomputed
from rushlight.ir.types import TensorType

LAST_CODE = 255
SMALLEST_SCALE = 2.0**-126
GROUP = c_source.constants("kernels/weight_only/int4.h")["RL_GROUP"]

# "dot" is int8 with the headroom that kernels/quantized/dot.h asks for.
Scheme = Literal["dot", "int8", "int4", "float16"]
BYTES_EACH = {"float16": 2, "int8": 1, "int4": 5 / 8}


class Grid(NamedTuple):
    """A code stands for (code - zero) * scale."""

    scale: float
    zero: int


class Rounded(Recomputed):
    """A weight whose `tensor` is what its `codes`, of the same shape, stand for.

    In int8 that is codes * scales, by the first axis. In int4 it is leasts + codes * scales, by row and by GROUP of
    columns. `tap_depth` is the run of weights from whose start "dot" counts its quads. `is_tied` says that an
    embedding shares it with a linear layer.
    """

    def __init__(
        self,
        scheme: Scheme,
        codes: Tensor,
        scales: Tensor | None = None,
        leasts: Tensor | None = None,
        tap_depth: int = 0,
    ) -> None:
        super().__init__(TensorType(torch.float32, tuple(codes.shape)), partial(_widened, codes, scales, leasts))
        self.scheme, self.codes, self.tap_depth, self.is_tied = scheme, codes, tap_depth, False
        self.scales, self.leasts = (torch.empty(0) if each is None else each for each in (scales, leasts))


def _widened(codes: Tensor, scales: Tensor | None, leasts: Tensor | None) -> Tensor:
    if scales is None:
        return codes.float()
    if leasts is None:
        return codes.float().mul_(scales.reshape(-1, *[1] * (codes.dim() - 1)))
    groups: Tensor = F.pad(codes, (0, -codes.shape[1] % GROUP)).unflatten(1, (-1, GROUP)).float()
    return groups.mul_(scales[..., None]).add_(leasts[..., None]).flatten(1)[:, : codes.shape[1]].contiguous()


def _quantize(out: Any, x: Tensor, scale: float | Tensor, zero: int | Tensor) -> Tensor:
    steps = (x * (1 / torch.as_tensor(scale, dtype=x.dtype))).round()
    return (steps + zero).nan_to_num(0).clamp(0, LAST_CODE).to(torch.uint8)


def _quantize_rows(out: Any, x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor, Tensor]:
    below, above = (-x).amax(axes, keepdim=True).clamp(min=0), x.amax(axes, keepdim=True).clamp(min=0)
    scale = (above / LAST_CODE + below / LAST_CODE).clamp(min=SMALLEST_SCALE)
    scale = scale.where(scale.isfinite(), torch.nan)
    zero = (below / scale).round().nan_to_num(0)
    return _quantize(out, x, scale, zero), scale, zero


def dequantized(out: Any, codes: Tensor, scale: float | Tensor, zero: int | Tensor) -> Tensor:
    return (codes.float() - zero) * scale


QUANTIZE = Primitive("quantize", _quantize)  # quantize(x, scale, zero) -> codes
# quantize_rows(x, axes=) -> (codes, scales, zeros), with a grid for each place along the other axes
QUANTIZE_ROWS = Primitive("quantize_rows", _quantize_rows)
DEQUANTIZE = Primitive("dequantize", dequantized)  # dequantize(codes, scale, zero)
