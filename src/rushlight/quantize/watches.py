"""What calibration gathers about a function's values."""

from collections.abc import Hashable

import torch
from torch import Tensor

from rushlight.errors import Error
from rushlight.ir.nodes import Call, Function, Value
from rushlight.quantize.ranges import ChannelMeans, ChannelRanges, Histogram
from rushlight.quantize.roles import Kind, Role, values_held_quantized

_DEEPEST_MOMENTS = 1 << 13  # They take the square of this in floats.


class Watches:
    """Static scales need ranges, biases need means, and int4 the second moments of its layers' inputs.

    A language model gets no static scales, since its tokens differ too much in size.
    """

    def __init__(self, function: Function, roles: dict[Call, Role], mode: str) -> None:
        static = {call: role for call, role in roles.items() if mode == "int8" and not role.is_on_tokens}
        self.readers = _needing_qparams(function, static)
        self.histograms = {value: Histogram() for value in self.readers}
        depthwise = (role.inputs[0] for role in roles.values() if role.is_depthwise)
        self.channels = {value: ChannelRanges() for value in depthwise if value in self.readers}
        layers = (role for role in roles.values() if role.kind is Kind.INTEGER_LAYER and role.inputs[0] in self.readers)
        self.means = {(role.inputs[0], role.channel_axis): ChannelMeans(role.channel_axis) for role in layers}
        self.moments: dict[Value, Tensor] = {}
        self.inputs: dict[Hashable, Value] = {}  # by the key of a weight
        for role in roles.values() if mode == "int4" else ():
            if role.is_linear and (depth := role.inputs[0].tensor_type.shape[-1]) <= _DEEPEST_MOMENTS:
                self.inputs[role.key] = value = role.inputs[0]
                self.moments[value], self.readers[value] = torch.zeros(depth, depth), role.fused.main

    def add(self, value: Value, result: Tensor, counts: bool = True) -> None:
        if value in self.readers and not result.isfinite().all():
            raise Error(f"it brings NaN or infinity to {self.readers[value].span}")
        if not counts:
            return
        if value in self.histograms:
            self.histograms[value].add(result)
        if value in self.channels:
            self.channels[value].add(result)
        for key in {(value, 1), (value, -1)} & self.means.keys():
            self.means[key].add(result)
        if value in self.moments:
            rows = result.reshape(-1, result.shape[-1])
            self.moments[value].addmm_(rows.T, rows)


def _needing_qparams(function: Function, roles: dict[Call, Role]) -> dict[Value, Call]:
    """Each value that may need a scale and zero point, and the call for whose sake it does."""
    held_quantized = values_held_quantized(function, roles, lambda value: True)
    readers = [role for call, role in roles.items() if call in held_quantized or role.kind is Kind.INTEGER_LAYER]
    made: dict[Value, Call] = {call: role.fused.main for call, role in roles.items() if call in held_quantized}
    return made | {value: role.fused.main for role in readers for value in role.inputs}
