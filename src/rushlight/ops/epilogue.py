"""What a layer's kernel does besides the layer itself."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from rushlight.errors import UnsupportedError
from rushlight.ir.nodes import Call, Constant, Operand, Value, values_in
from rushlight.ir.sizes import Size
from rushlight.ops.loops import element_of
from rushlight.plan.nests import is_vectorizable, operations_of
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, in_order, scalar
from rushlight.plan.steps import Activation, Argument
from rushlight.plan.views import View

aten = torch.ops.aten


@dataclass(frozen=True)
class Epilogue:
    """result = activation(clamp(layer(padded input) + residual)). `padding` is spelled as in F.pad."""

    padding: Sequence[Size] = ()
    residual: View | None = None
    low: float = -math.inf
    high: float = math.inf
    activation: Activation | None = None

    def arguments(self, plan: Planner, bias: View | None, order: Sequence[int] | None = None) -> dict[str, Argument]:
        """The fields of rl_epilogue, for a result that lies in memory in `order`."""
        return {
            "bias": bias and plan.dense(bias),
            "residual": self.residual and plan.dense(self.residual, order),
            "low": self.low,
            "high": self.high,
            "activation": self.activation,
        }


@dataclass(frozen=True)
class Fused:
    """The parts of a group as fuse_layers makes it: [padding], the main call, [a residual add], [an activation]."""

    main: Call
    args: tuple[Operand, ...]  # the main call's, ahead of the padding
    padding: Sequence[Size]
    residual: Value | None
    activated: Call  # what the activation reads
    activation: Sequence[Call]

    @staticmethod
    def of(group: Sequence[Call]) -> "Fused":
        is_padded = len(group) > 1 and group[0].callee is aten.constant_pad_nd.default
        main, *after = group[is_padded:]
        args, padding = ((group[0].args[0], *main.args[1:]), group[0].attrs["pad"]) if is_padded else (main.args, ())
        if after and after[0].callee is aten.add.Tensor and after[0].attrs["alpha"] == 1:
            others = [arg for arg in values_in(after[0].args) if arg is not main and arg.type == main.type]
            if others and not any(main in values_in(call.args) for call in after[1:]):
                return Fused(main, args, padding, others[0], after[0], after[1:])
        return Fused(main, args, padding, None, main, after)

    def epilogue(self, view: Callable[[Operand], Any]) -> Epilogue:
        epilogue = Epilogue(self.padding, view(self.residual))
        if bounds := clamp_bounds(self.activation):
            return replace(epilogue, low=bounds[0], high=bounds[1])
        if self.activation:
            epilogue = replace(epilogue, activation=as_activation(self.activated, self.activation))
            assert epilogue.activation
        return epilogue


def clamp_bounds(calls: Sequence[Call]) -> tuple[float, float] | None:
    """The bounds, if the calls are one clamp that the tile can apply in registers."""
    if len(calls) != 1 or calls[0].callee is not aten.clamp.default:
        return None
    low, high = calls[0].attrs["min"], calls[0].attrs["max"]
    bounds = (-math.inf if low is None else low, math.inf if high is None else high)
    if not all(isinstance(bound, int | float) and not math.isnan(bound) for bound in bounds):
        return None
    return float(bounds[0]), float(bounds[1])


def as_activation(source: Value, calls: Sequence[Call]) -> Activation | None:
    """The calls as one function of a vector, if they are one. Their other operands are lone constants."""
    argument = Scalar("argument", torch.float32)
    elements = {source: argument}

    def element(value: Value) -> Scalar:
        return scalar(value.tensor.item(), value.tensor.dtype) if isinstance(value, Constant) else elements[value]

    try:
        for call in calls:
            elements[call] = element_of(call, element, source.tensor_type.rank)
    except UnsupportedError:
        return None
    result = elements[calls[-1]]
    if any(part.op in ("position", "quotient", "remainder") for part in in_order(result)):
        return None
    operations = operations_of(result, varying=[argument])
    return Activation(operations) if is_vectorizable(operations) else None
