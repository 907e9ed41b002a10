"""Folds what scales and shifts each channel, such as a batch norm, into the weights of a layer that a pattern takes.

The new weights are calls on the old ones, which a build runs once. So the program still goes with the model's state
dict, and its text holds no weights.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import ITEM, Call, Constant, Function, Global, Operand, Value, is_call, type_of, values_in
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.schema import is_random
from rushlight.ir.types import ModuleType, TensorType
from rushlight.ir.usual_forms import usual_form
from rushlight.ir.walk import reads

aten = torch.ops.aten
_TRANSPOSED = (aten.conv_transpose1d.default, aten.conv_transpose2d.input, aten.conv_transpose3d.input)
LAYERS = (aten.linear.default, aten.conv1d.default, aten.conv2d.default, aten.conv3d.default, *_TRANSPOSED)
_NORMS = (aten.batch_norm.default, aten.native_batch_norm.default, aten._native_batch_norm_legit_no_training.default)
_ARITHMETIC = (aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.div.Tensor)


class Fold(NamedTuple):
    """A layer, and the calls that follow it in order."""

    layer: Call
    steps: Sequence[Call]

    @property
    def is_batch_norm(self) -> bool:
        return not any(is_call(step, *_ARITHMETIC) for step in self.steps)


def fixed_values(function: Function) -> set[Value]:
    """Those that depend on no input."""
    fixed: set[Value] = {param for param in function.params if isinstance(param.type, ModuleType)}
    for call in function.body:
        fixed.update(each for each in reads(call) if isinstance(each, Constant | Global))
        if fixed.issuperset(reads(call)) and not is_random(call):
            fixed.add(call)
    return fixed


def fold_ending_at(last: Call, fixed: Collection[Value]) -> Fold | None:
    steps: list[Call] = []
    source: Operand = last
    while isinstance(source, Call) and (earlier := _source(source, fixed)):
        steps.insert(0, source)
        source = earlier
    if not steps or not isinstance(source, Call) or usual_form(source).callee not in LAYERS:
        return None
    if source.type != last.type or not source.tensor_type.dtype.is_floating_point:
        return None
    has_fixed_weights = all(each in fixed for each in values_in(source.args[1:]))
    return Fold(source, steps) if has_fixed_weights and all(_is_by_channel(s, source, fixed) for s in steps) else None


def _source(step: Call, fixed: Collection[Value]) -> Value | None:
    """What the step scales or shifts by fixed amounts, if that is what it does."""
    varying = [each for each in values_in(step.args) if each not in fixed]
    if len(varying) != 1 or step.attrs.get("alpha", 1) != 1 or step.attrs.get("training"):
        return None
    if step.callee is ITEM:
        return varying[0] if step.attrs["index"] == 0 and is_call(varying[0], *_NORMS) else None
    comes_first = step.args[0] is varying[0] and is_call(step, *_NORMS, *_ARITHMETIC)
    return varying[0] if comes_first or is_call(step, aten.add.Tensor, aten.mul.Tensor) else None


def _is_by_channel(step: Call, layer: Call, fixed: Collection[Value]) -> bool:
    result, weight = layer.tensor_type, type_of(layer.args[1])
    if not isinstance(weight, TensorType) or weight.rank < 2:
        return False
    axis = result.rank - weight.rank + 1
    if not is_call(step, *_ARITHMETIC):
        return axis == 1
    (amount,) = (each for each in step.args if not isinstance(each, Value) or each in fixed)
    if not isinstance(amount, Value):
        return isinstance(amount, int | float)
    type = amount.type
    if not isinstance(type, TensorType) or type.dtype != result.dtype:
        return False
    return type.count == ((1,) * (result.rank - type.rank) + type.shape)[axis] and isinstance(type.count, int)


def folded_weights(rewriter: Rewriter, fold: Fold) -> tuple[Value, Value]:
    """The weight and the bias of a layer that does the steps too."""
    layer, dtype = usual_form(fold.layer), fold.layer.tensor_type.dtype
    weight, bias = rewriter.rewritten(layer.args[1:])
    shape, groups = weight.tensor_type.shape, layer.attrs.get("groups", 1)
    channels = shape[1] * groups if layer.callee in _TRANSPOSED else shape[0]
    scale = rewriter.call(aten.ones.default, (channels,), dtype=dtype)
    zeros = rewriter.call(aten.zeros.default, (channels,), dtype=dtype)
    bias = rewriter.call(aten.add.Tensor, zeros, bias) if bias else zeros
    for source, step in zip([fold.layer, *fold.steps], fold.steps, strict=False):
        amounts = rewriter.rewritten(tuple(each for each in step.args if each is not source))
        for operator, amount in _as_arithmetic(rewriter, step, amounts):
            bias = rewriter.call(operator, bias, amount)
            if operator in (aten.mul.Tensor, aten.div.Tensor):
                scale = rewriter.call(operator, scale, amount)

    if layer.callee not in _TRANSPOSED:
        by_output = rewriter.call(aten.reshape.default, scale, (channels, *[1] * (len(shape) - 1)))
        return rewriter.call(aten.mul.Tensor, weight, by_output), bias
    grouped = rewriter.call(aten.reshape.default, weight, (groups, shape[0] // groups, shape[1], -1))
    scaled = rewriter.call(aten.mul.Tensor, grouped, rewriter.call(aten.reshape.default, scale, (groups, 1, -1, 1)))
    return rewriter.call(aten.reshape.default, scaled, shape), bias


def _as_arithmetic(builder: Builder, step: Call, amounts: Sequence[Any]) -> list[tuple[Any, Operand]]:
    """Operators, each with a number or a vector over the channels."""
    if step.callee is ITEM:
        return []
    if is_call(step, *_ARITHMETIC):
        (amount,) = amounts
        return [
            (step.callee, builder.call(aten.reshape.default, amount, (-1,)) if isinstance(amount, Value) else amount)
        ]
    gain, offset, mean, variance = amounts
    deviation = builder.call(aten.sqrt.default, builder.call(aten.add.Tensor, variance, step.attrs["eps"]))
    parts = [(aten.sub.Tensor, mean), (aten.div.Tensor, deviation), (aten.mul.Tensor, gain), (aten.add.Tensor, offset)]
    return [(operator, amount) for operator, amount in parts if amount is not None]
