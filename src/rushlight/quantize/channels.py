"""The inputs of depthwise layers. Their channels may differ a hundredfold, and no sum over channels hides that."""

from dataclasses import replace

from rushlight.ir.nodes import Call, Function, Value
from rushlight.ir.quantized import QuantParams
from rushlight.ir.walk import find_users
from rushlight.kernels.quantized.layers import PRODUCT_BY_CHANNEL
from rushlight.machine.processors import Machine
from rushlight.quantize.calibration import Calibration
from rushlight.quantize.roles import Kind, Role

_UNEVEN = 4  # One scale for all may be so much coarser than the typical channel's own.


def with_channel_scales(
    function: Function, roles: dict[Call, Role], calibration: Calibration, machine: Machine
) -> tuple[dict[Call, Role], dict[Value, QuantParams]]:
    """A convolution that feeds only depthwise layers gives each channel its own scale.

    Any other input keeps its one scale if that suits all channels. If not, its layers compute in floats.
    """
    users, settled, qparams_of = find_users(function), dict(roles), dict(calibration.qparams_of)
    for value, by_channel in calibration.by_channel.items():
        readers = [call for call, role in roles.items() if role.is_depthwise and role.inputs == [value]]
        if not readers or value not in qparams_of:
            continue
        is_theirs = set(users[value]) == set(readers) and all(
            roles[each].fused.residual is not value for each in readers
        )
        maker = roles.get(value) if isinstance(value, Call) else None
        is_made = maker and maker.kind is Kind.INTEGER_LAYER and not (maker.is_linear or maker.is_depthwise)
        if is_theirs and maker and is_made and maker.inputs[0] in qparams_of and machine.holds(PRODUCT_BY_CHANNEL.name):
            qparams_of[value] = by_channel
        elif qparams_of[value].scale > _UNEVEN * by_channel.scale.tensor.median():
            settled |= {each: replace(roles[each], kind=Kind.WEIGHTS_ONLY) for each in readers}
    return settled, qparams_of
