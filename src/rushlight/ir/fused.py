"""The parts of a fused layer. The pass that makes the group records the role of each call in it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import torch

from rushlight.ir.grouping import calls_of
from rushlight.ir.nodes import Call, Function, Operand, Value, values_in
from rushlight.ir.sizes import Size

aten = torch.ops.aten

Part = Literal["dequantize", "padding", "main", "residual", "activation", "quantize"]


@dataclass(frozen=True)
class Fused:
    roles: Mapping[Call, Part]

    @staticmethod
    def of(call: Call) -> "Fused":
        """A lone call is its own main part, and a run of pointwise calls is the first with an activation."""
        calls, recorded = calls_of(call), call.callee.attrs if isinstance(call.callee, Function) else {}
        return Fused(dict(zip(calls, recorded.get("roles") or ["main", *["activation"] * len(calls)], strict=False)))

    def calls(self, *roles: Part) -> list[Call]:
        return [call for call, role in self.roles.items() if role in roles]

    @property
    def main(self) -> Call:
        return self.calls("main")[0]

    @property
    def args(self) -> tuple[Operand, ...]:
        """The main call's, ahead of the padding."""
        return (*self.calls("padding", "main")[0].args[:1], *self.main.args[1:])

    @property
    def padding(self) -> Sequence[Size]:
        return next((pad.attrs["pad"] for pad in self.calls("padding")), ())

    @property
    def residual(self) -> Value | None:
        return next(
            (arg for add in self.calls("residual") for arg in values_in(add.args) if arg is not self.main), None
        )

    @property
    def activation(self) -> list[Call]:
        return self.calls("activation")


def clamp_bounds(calls: Sequence[Call]) -> tuple[float, float] | None:
    """The bounds, if the calls are one clamp that the tile can apply in registers."""
    if len(calls) != 1 or calls[0].callee is not aten.clamp.default:
        return None
    low, high = calls[0].attrs["min"], calls[0].attrs["max"]
    bounds = (-math.inf if low is None else low, math.inf if high is None else high)
    if not all(isinstance(bound, int | float) and not math.isnan(bound) for bound in bounds):
        return None
    return float(bounds[0]), float(bounds[1])
