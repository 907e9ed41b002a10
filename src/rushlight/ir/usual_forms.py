"""One form for each of the operators that a model can spell in several ways. Patterns and drivers see only that."""

import math
from dataclasses import replace
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Call, Value, is_call, type_of
from rushlight.ir.schema import aten_operator, is_random, parameters
from rushlight.ir.types import TensorType
from rushlight.torch_api import OpOverload, schema_of

aten = torch.ops.aten
_NAMED_PADDING = (aten.conv1d.padding, aten.conv2d.padding, aten.conv3d.padding)
_COPIES = (aten.clone.default, aten.alias.default, aten.detach.default, aten.contiguous.default)
_DROPOUTS = (aten.dropout.default, aten.feature_dropout.default, aten.alpha_dropout.default)


def usual_form(call: Call) -> Call:
    """A call that computes the same from the same tensors."""
    return with_whole_lists(plain_convolution(_as_clamp(call)))


def changes_nothing(call: Call) -> bool:
    return is_call(call, *_COPIES, *_DROPOUTS) and not is_random(call)


def with_whole_lists(call: Call) -> Call:
    """ATen lets one number stand for every axis, and no stride for a pooling's own window."""
    if not isinstance(call.callee, OpOverload):
        return call
    attrs = dict(call.attrs)
    if attrs.get("stride") == () and "kernel_size" in attrs:
        attrs["stride"] = attrs["kernel_size"]
    declared: list[Any] = schema_of(call.callee).arguments
    for each in declared:
        # A list of dims has a declared length too, which means nothing.
        if each.N and each.name != "dim" and isinstance(attrs.get(each.name), tuple) and len(attrs[each.name]) == 1:
            attrs[each.name] *= each.N
    return replace(call, attrs=attrs)


def plain_convolution(call: Call) -> Call:
    """conv2d with its padding in numbers, and its kin, for the other spellings of those."""
    attrs = dict(call.attrs)
    if is_call(call, aten.convolution.default):
        name = f"conv_transpose{_axes(call)}d" if attrs["transposed"] else f"conv{_axes(call)}d"
        callee = aten_operator(f"{name}.input" if attrs["transposed"] and _axes(call) > 1 else name)
    elif is_call(call, *_NAMED_PADDING) and not any(total % 2 for total in _total_padding(call)):
        callee = aten_operator(f"conv{_axes(call)}d")
        attrs["padding"] = tuple(total // 2 for total in _total_padding(call))
    else:
        return call
    return replace(call, callee=callee, attrs={p.name: attrs[p.name] for p in parameters(callee) if not p.is_tensor})


def evenly_padded(builder: Builder, call: Call) -> Call:
    """padding="same" may add one more element at the end than at the start. Then a call ahead of this one adds that."""
    if not is_call(call, *_NAMED_PADDING) or not any(total % 2 for total in _total_padding(call)):
        return call
    totals, (x, *weights) = _total_padding(call), call.args
    x = builder.call(aten.constant_pad_nd.default, x, [each for total in totals[::-1] for each in (0, total % 2)])
    attrs = {**call.attrs, "padding": tuple(total // 2 for total in totals)}
    return replace(call, callee=aten_operator(f"conv{len(totals)}d"), args=(x, *weights), attrs=attrs)


def _window(convolution: Call) -> tuple[Any, ...]:
    weight = convolution.args[1]
    assert isinstance(weight, Value)
    return weight.tensor_type.shape[2:]


def _axes(convolution: Call) -> int:
    return len(_window(convolution))


def _total_padding(call: Call) -> list[int]:
    gaps = with_whole_lists(call).attrs["dilation"]
    return [(taps - 1) * gap * (call.attrs["padding"] == "same") for taps, gap in zip(_window(call), gaps, strict=True)]


def _as_clamp(call: Call) -> Call:
    low: Any
    if is_call(call, aten.relu.default, aten.relu6.default):
        low, high = 0, 6 if call.callee is aten.relu6.default else None
    elif is_call(call, aten.hardtanh.default):
        low, high = call.attrs["min_val"], call.attrs["max_val"]
    elif is_call(call, aten.clamp.default, aten.clip.default, aten.clamp_min.default, aten.clamp_max.default):
        low, high = call.attrs.get("min"), call.attrs.get("max")
    else:
        return call
    if not isinstance(call.type, TensorType) or call.type != type_of(call.args[0]):  # Bounds can promote integers.
        return call
    bounds = {"min": -math.inf if low is None else low, "max": math.inf if high is None else high}
    return replace(call, callee=aten.clamp.default, attrs=bounds)
