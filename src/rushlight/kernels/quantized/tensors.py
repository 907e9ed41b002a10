"""Quantized activations in a Plan. Each has spare bytes after it, so that kernels read whole vectors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from rushlight import c_source
from rushlight.ir.quantized import QuantParams
from rushlight.ir.sizes import lower_bound
from rushlight.ir.types import TensorType
from rushlight.kernels.registry import Arguments
from rushlight.plan.planner import Planner
from rushlight.plan.views import View

SPARE_BYTES = c_source.constants("kernels/quantized/qvalues.h")["RL_SPARE_BYTES"]


@dataclass(frozen=True)
class QuantizedView:
    """With its scale and zero point, which are views if they are found at run time. So is a scale by channel."""

    qvalues: View
    scale: Any
    zero: Any

    def readable(self, plan: Planner) -> View:
        """The quantized values with spare bytes after them, which a copy made by an ordinary operator lacks."""
        view = self.qvalues
        reach = view.offset + sum((size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True))
        return view if lower_bound(view.buffer.count - reach) > SPARE_BYTES else plan.copied(view)


@contextmanager
def with_spare_bytes(plan: Planner) -> Iterator[None]:
    plan.spare_bytes = SPARE_BYTES
    try:
        yield
    finally:
        plan.spare_bytes = 0


def allocate(plan: Planner, out: TensorType, qparams: QuantParams | None, order: Sequence[int] | None = None) -> View:
    """Quantized values if there is a scale and zero point, and else floats."""
    with with_spare_bytes(plan):
        return plan.allocate(TensorType(torch.uint8 if qparams else torch.float32, out.shape), order)


def result_arguments(y: View, qparams: QuantParams | None) -> Arguments:
    """The fields of rl_result."""
    if qparams is None:
        return {"y": y, "qvalues": None, "inverse_scale": None, "y_zero": None}
    inverse = 1.0 if isinstance(qparams.scale, View) else float(1 / np.float32(qparams.scale))
    return {"y": None, "qvalues": y, "inverse_scale": inverse, "y_zero": qparams.zero}
