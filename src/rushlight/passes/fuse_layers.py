"""Groups each convolution or linear layer with what its kernel can do on the way in and out.

    [zero padding] -> layer -> [residual add] -> [activation]

An activation is any run of pointwise calls that reads nothing but the layer's result.
"""

from collections.abc import Mapping

import torch

from rushlight.ir.fused import Part
from rushlight.ir.grouping import Grouping
from rushlight.ir.nodes import Call, Constant, Function, Value, is_call, values_in
from rushlight.ops.convolution import takes_padding
from rushlight.ops.elements import as_activation
from rushlight.ops.registry import LAYERS, POINTWISE

aten = torch.ops.aten
Users = Mapping[Value, list[Value]]
_LONGEST_ACTIVATION = 24


def fuse_layers(function: Function) -> Function:
    grouping = Grouping(function)
    users = grouping.users
    position = {call: index for index, call in enumerate(function.body)}
    taken: set[Value] = set()
    # Backwards, so that when two layers are added together the later one does the adding.
    for layer in reversed(function.body):
        if layer.callee in LAYERS and layer.tensor_type.dtype == torch.float32:
            roles: dict[Call, Part] = {**dict.fromkeys(_padding(layer, users), "padding"), layer: "main"}
            roles |= {add: "residual" for add in _residual(layer, users) if add not in taken}
            roles |= dict.fromkeys(_activation([*roles][-1], users, position), "activation")
            taken.update(roles)
            grouping.add(roles, [*roles][-1:])
    return grouping.grouped("layer")


def _padding(layer: Call, users: Users) -> list[Call]:
    pad = layer.args[0]
    return [pad] if isinstance(pad, Call) and len(users[pad]) == 1 and takes_padding(layer, pad) else []


def _residual(layer: Call, users: Users) -> list[Call]:
    add, *others = users[layer]
    if others or not isinstance(add, Call) or not is_call(add, aten.add.Tensor) or add.attrs["alpha"] != 1:
        return []
    are_alike = all(isinstance(arg, Value) and arg.type == layer.type for arg in add.args)
    return [add] if are_alike and add.args[0] is not add.args[1] else []


def _activation(source: Call, users: Users, position: Mapping[Call, int]) -> list[Call]:
    """The longest such run in which only the last result is read by anything else."""
    run = [source]
    longest: list[Call] = []
    while len(run) <= _LONGEST_ACTIVATION:
        readers = {user for call in run for user in users[call] if isinstance(user, Call) and user not in run}
        ready = [call for call in readers if _reads_only(call, run)]
        if not ready:
            break
        run.append(min(ready, key=position.__getitem__))
        is_closed = all(user in run for call in run[:-1] for user in users[call])
        if is_closed and run[-1].type == source.type:
            longest = run[1:]
    return longest if longest and as_activation(source, longest) else []


def _reads_only(call: Call, run: list[Call]) -> bool:
    outside = [value for value in values_in(call.args) if value not in run]
    are_numbers = all(isinstance(value, Constant) and value.tensor_type.count == 1 for value in outside)
    return call.callee in POINTWISE and are_numbers and call.tensor_type.shape == run[0].tensor_type.shape
