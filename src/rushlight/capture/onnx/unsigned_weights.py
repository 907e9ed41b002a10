"""Keeps ONNX Runtime's integer products exact.

Without VNNI, it adds pairs of uint8 times int8 in 16 bits, which overflow. Its own remedy is a graph optimization, and
the check runs with those off. So the same is done here: 128 is added to the weights and to their zero point.
"""

from collections.abc import Iterator, Mapping
from itertools import count

import torch
from onnx import ModelProto, NodeProto, TensorProto, helper

from rushlight.capture.onnx.file import nested_graphs
from rushlight.ir.types import TensorType, Type

# The places of the weights and of their zero point among a node's inputs.
_PRODUCTS = {
    "MatMulInteger": (1, 3),
    "QLinearMatMul": (3, 5),
    "QLinearConv": (3, 5),
    "QGemm": (3, 5),
    "QAttention": (1, 7),
    "MatMulIntegerToFloat": (1, 5),
    "DynamicQuantizeMatMul": (1, 3),
}


def make_weights_unsigned(model: ModelProto, types: Mapping[str, Type]) -> None:
    """`types` are those of the inputs and results. A product of two int8 does not overflow."""
    graphs, numbers = list(nested_graphs(model.graph)), count()
    signed = {name for name, type in types.items() if isinstance(type, TensorType) and type.dtype == torch.int8}
    signed |= {each.name for graph in graphs for each in graph.initializer if each.data_type == TensorProto.INT8}
    for graph in graphs:
        for place, node in reversed(list(enumerate(graph.node))):
            if node.op_type not in _PRODUCTS or node.input[0] in signed:
                continue
            weights, zero = _PRODUCTS[node.op_type]
            if node.input[weights] in signed:
                node.input.extend([""] * (zero + 1 - len(node.input)))
                for operand in (weights, zero):
                    given, node.input[operand] = node.input[operand], f"rushlight unsigned {next(numbers)}"
                    for offset, each in enumerate(_shifted(given, node.input[operand])):
                        graph.node.insert(place + offset, each)


def _shifted(given: str, result: str) -> Iterator[NodeProto]:
    """An absent zero point is 0."""
    total = shift = f"{result} shift"
    yield helper.make_node("Constant", [], [shift], value=helper.make_tensor(shift, TensorProto.INT32, [], [128]))
    if given:
        yield helper.make_node("Cast", [given], [wide := f"{result} wide"], to=TensorProto.INT32)
        yield helper.make_node("Add", [wide, shift], [total := f"{result} sum"])
    yield helper.make_node("Cast", [total], [result], to=TensorProto.UINT8)
