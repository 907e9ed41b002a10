"""Reads an ONNX file as data, and refuses one that is damaged, foreign or past a limit."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper, version_converter

from rushlight.capture.pt2.foreign import describe_other_file
from rushlight.errors import Error, first_line
from rushlight.ir.narrow_floats import note_narrow

DEEPEST_GRAPHS = 16
FIRST_OPSET = 11
_NARROW = {TensorProto.FLOAT16: torch.float16, TensorProto.BFLOAT16: torch.bfloat16}
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype", "softmax_precision", "stash_type")


def read_model(path: Path) -> ModelProto:
    """With its weights inside it, its nodes in order, and float32 for narrow floats."""
    try:
        model = onnx.load_model(path, "protobuf", load_external_data=False)
    except DecodeError:
        model = ModelProto()
    if not model.graph.output or not model.opset_import:
        damaged = f"it is cut short, damaged, no ONNX file, without outputs, or nested over {DEEPEST_GRAPHS} deep."
        raise Error(f"Cannot read {path}: {describe_other_file(path) or damaged}")
    try:
        for graph in graphs_in(model):
            _sort(graph)
        for tensor in tensors_in(model):
            if tensor.data_location == TensorProto.EXTERNAL:
                _load_external(tensor, path)
        _widen(model)
        _unzip(model.graph)
        return _in_known_opset(model)
    except Error as error:
        raise Error(f"Cannot read {path}: {error}.") from error


def opsets_of(owner: Any) -> dict[str, int]:
    """Of a model or a function, by domain."""
    return {"" if each.domain == "ai.onnx" else each.domain: each.version for each in owner.opset_import}


def graphs_in(model: ModelProto) -> Iterator[Any]:
    """Functions count as graphs."""
    for root in (model.graph, *model.functions):
        yield from nested_graphs(root)


def nested_graphs(graph: Any, depth: int = 0) -> Iterator[Any]:
    if depth > DEEPEST_GRAPHS:
        raise Error(f"its graphs nest more than {DEEPEST_GRAPHS} deep")
    yield graph
    for node in graph.node:
        for inner in _subgraphs(node):
            yield from nested_graphs(inner, depth + 1)


def _subgraphs(node: NodeProto) -> list[Any]:
    return [each.g for each in node.attribute if each.HasField("g")]


def tensors_in(model: ModelProto) -> Iterator[TensorProto]:
    for graph in graphs_in(model):
        yield from getattr(graph, "initializer", ())
        yield from (each.t for node in graph.node for each in node.attribute if each.HasField("t"))


def describe(node: NodeProto) -> str:
    return f"the {node.op_type} node {node.name!r}" if node.name else f"the {node.op_type} that gives {node.output[:1]}"


def names_read(node: NodeProto) -> set[str]:
    """Its subgraphs may read from the graph around it."""
    names = set(node.input)
    for graph in _subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}.union(*(each.output for each in graph.node))
        names |= {each.name for each in graph.output}.union(*map(names_read, graph.node)) - own
    return names - {""}


def _sort(graph: Any) -> None:
    """The format asks for sorted nodes, and ONNX Runtime does not."""
    makers = {name: place for place, node in enumerate(graph.node) for name in node.output}
    needs = [[makers[name] for name in names_read(node) if name in makers] for node in graph.node]
    if all(each < place for place, earlier in enumerate(needs) for each in earlier):
        return
    try:
        nodes = [graph.node[place] for place in TopologicalSorter(dict(enumerate(needs))).static_order()]
    except CycleError as cycle:
        raise Error(f"its graph has a cycle, through {describe(graph.node[cycle.args[1][0]])}") from None
    del graph.node[:]
    graph.node.extend(nodes)


def _load_external(tensor: TensorProto, path: Path) -> None:
    """In a model hub's cache both files are links into one other folder, which the package `onnx` would refuse."""
    fields = {each.key: each.value for each in tensor.external_data}
    location, where = fields.get("location", ""), f"the weight {tensor.name!r}"
    try:
        file = (path.parent / location).resolve()
        is_beside_link = path.is_symlink() and file.parent == path.resolve().parent
        if Path(location).is_absolute() or not (file.is_relative_to(path.parent.resolve()) or is_beside_link):
            raise Error(f"{where} is in {location!r}, which is outside the model's folder")
        if not file.is_file():
            raise Error(f"{where} is in {location!r}, which is missing: keep that file beside the model")
        offset, room = int(fields.get("offset", 0)), file.stat().st_size
        if not 0 <= offset <= offset + (length := int(fields.get("length", room - offset))) <= room:
            raise Error(f"{where} reaches past the end of {location!r}, which may be cut short")
    except (ValueError, RuntimeError) as error:
        raise Error(f"{where} has no valid place: {first_line(error)}") from error
    with file.open("rb") as opened:
        opened.seek(offset)
        tensor.raw_data = opened.read(length)
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")


def array_of(tensor: TensorProto) -> Any:
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise Error(f"the tensor {tensor.name!r} is damaged: {first_line(error)}") from error


def _widen(model: ModelProto) -> None:
    """A model in float32 that only casts to a narrow type is left alone, and refused later."""
    stored = [each.data_type for each in model.graph.initializer]
    if not note_narrow(map(_NARROW.get, [*stored, *(each.type.tensor_type.elem_type for each in model.graph.input)])):
        return
    for tensor in tensors_in(model):
        if tensor.data_type in _NARROW:
            tensor.CopyFrom(numpy_helper.from_array(array_of(tensor).astype("float32"), tensor.name))
    for graph in graphs_in(model):
        for port in (*graph.input, *graph.output, *graph.value_info):
            if not isinstance(port, str) and port.type.tensor_type.elem_type in _NARROW:
                port.type.tensor_type.elem_type = TensorProto.FLOAT
        for each in (each for node in graph.node for each in node.attribute):
            if each.type == AttributeProto.INT and each.name in _TYPE_ATTRIBUTES and each.i in _NARROW:
                each.i = TensorProto.FLOAT


def _unzip(graph: Any) -> None:
    """scikit-learn's exporter gives probabilities as dicts by label. They stay a tensor, in the labels' order."""
    zipped = {node.output[0]: node for node in graph.node if node.op_type == "ZipMap" and node.output}
    for node in zipped.values():
        node.CopyFrom(helper.make_node("Identity", node.input, node.output, node.name))
    for port in (each for each in graph.output if each.name in zipped):
        port.ClearField("type")


def _in_known_opset(model: ModelProto) -> ModelProto:
    opset, newest = opsets_of(model).get("", FIRST_OPSET), onnx.defs.onnx_opset_version()
    if opset > newest:
        raise Error(f"it is of opset {opset}, and the package onnx knows them up to {newest}: upgrade that")
    try:
        return model if opset >= FIRST_OPSET else version_converter.convert_version(model, FIRST_OPSET)
    except Exception as error:  # The converter has several kinds.
        raise Error(f"it is of opset {opset}, and cannot be converted to {FIRST_OPSET}: {first_line(error)}") from error
