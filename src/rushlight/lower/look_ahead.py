"""Looks ahead at who reads a value, for the choice of its layout."""

import torch

from rushlight.ir.fused import Fused
from rushlight.ir.nodes import Call, Function, Value, type_of, values_in
from rushlight.ir.quantized import QUANTIZE, ROUND
from rushlight.ir.sizes import typical
from rushlight.ir.types import TensorType
from rushlight.ops.registry import LAYERS


def near_outputs(function: Function) -> set[Value]:
    """Those that reach a result through no layer, and without shrinking much or changing their axes' order.

    Nor by being quantized. The check builds a model again with such values as results, and must get the same kernels.
    """
    near = set(values_in(function.result))
    for call in reversed(function.body):
        fused = Fused.of(call)
        is_barrier = fused.main.callee in (*LAYERS, torch.ops.aten.permute.default, QUANTIZE, ROUND)
        if call in near and isinstance(call.type, TensorType) and not (is_barrier or fused.calls("quantize")):
            tensors = (each for each in values_in(call.args) if isinstance(each.type, TensorType))
            near.update(each for each in tensors if typical(each.tensor_type.count) <= 4 * typical(call.type.count))
    return near


def layers_alike(function: Function) -> dict[Call, int]:
    """For each layer, how many in a row from it on have its sizes. They will all want the same layout."""
    counts, later, count = {}, None, 0
    for call in reversed(function.body):
        if (main := Fused.of(call).main).callee in LAYERS:
            sizes = main.type, type_of(main.args[1]), main.attrs.get("groups")
            counts[call] = count = count + 1 if sizes == later else 1
            later = sizes
    return counts
