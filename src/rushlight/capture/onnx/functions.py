"""The body of a node that has no rule: one of the file's own functions, or the one that ONNX defines for it."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import onnx
from onnx import FunctionProto, ModelProto, NodeProto, TypeProto, helper

from rushlight.capture.onnx.file import DEEPEST_GRAPHS, nested_graphs
from rushlight.capture.onnx.node import code_of
from rushlight.capture.onnx.tensors import Tensor
from rushlight.errors import Error

MOST_NODES = 200_000
Functions = Mapping[tuple[str, str, str], FunctionProto]


def own_functions(model: ModelProto) -> Functions:
    return {(each.domain, each.name, each.overload): each for each in model.functions}


def own_function(node: NodeProto, functions: Functions) -> FunctionProto | None:
    return functions.get((node.domain, node.op_type, node.overload))


def check_inlined_size(model: ModelProto) -> None:
    """A few functions that call each other can stand for any number of nodes."""
    functions = own_functions(model)

    @cache
    def size(key: tuple[str, str, str] | None, depth: int) -> int:
        if depth > DEEPEST_GRAPHS:
            raise Error(f"the model's functions nest more than {DEEPEST_GRAPHS} deep, or call themselves")
        graphs = nested_graphs(functions[key] if key else model.graph)
        keys = ((node.domain, node.op_type, node.overload) for graph in graphs for node in graph.node)
        return sum(size(each, depth + 1) if each in functions else 1 for each in keys)

    if size(None, 0) > MOST_NODES:
        raise Error(f"the model has more than {MOST_NODES:,} nodes, with its functions inlined")


def schema_with_body(node: NodeProto, opset: int) -> Any:
    try:
        schema: Any = onnx.defs.get_schema(node.op_type, opset, "" if node.domain == "ai.onnx" else node.domain)
    except (onnx.defs.SchemaError, TypeError):
        return None
    return schema if schema.has_function or schema.has_context_dependent_function else None


def body_of(node: NodeProto, opset: int, inputs: Sequence[Any], functions: Functions) -> FunctionProto | None:
    """With the node's attributes filled in."""
    body = FunctionProto()
    if own := own_function(node, functions):
        body.CopyFrom(own)
        defaults = list(own.attribute_proto)
    elif schema := schema_with_body(node, opset):
        body.ParseFromString(_defined_body(schema, node, opset, inputs))
        defaults = [each.default_value for each in schema.attributes.values()]
    else:
        return None
    given = {each.name: each for each in (*defaults, *node.attribute)}
    for inner in [inner for graph in nested_graphs(body) for inner in graph.node]:
        for attribute in [each for each in inner.attribute if each.ref_attr_name]:
            if (name := attribute.name) and attribute.ref_attr_name in given:
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            else:
                inner.attribute.remove(attribute)
    return body if body.output else None


def _defined_body(schema: Any, node: NodeProto, opset: int, inputs: Sequence[Any]) -> bytes:
    """A body may be written in a later opset than its operator."""
    is_fixed = not schema.has_context_dependent_function
    versions = schema.function_opset_versions if is_fixed else schema.context_dependent_function_opset_versions
    version = max((each for each in versions if each <= opset), default=min(versions))
    if is_fixed:
        return bytes(schema.get_function_with_opset_version(version))
    types = [_type_of(each).SerializeToString() for each in inputs]
    return bytes(schema.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), types))


def _type_of(value: Any) -> TypeProto:
    if not isinstance(value, Tensor):
        return TypeProto()
    return helper.make_tensor_type_proto(
        code_of(value.dtype), [each if isinstance(each, int) else None for each in value.shape]
    )
