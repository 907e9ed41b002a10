"""The body of a node that has no rule: one of the file's own functions, or the one that ONNX defines for it."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx import FunctionProto, ModelProto, NodeProto, TypeProto, helper

from rushlight.capture.onnx.file import nested_graphs
from rushlight.capture.onnx.graph import Tensor

Functions = Mapping[tuple[str, str, str], FunctionProto]


def own_functions(model: ModelProto) -> Functions:
    return {(each.domain, each.name, each.overload): each for each in model.functions}


def own_function(node: NodeProto, functions: Functions) -> FunctionProto | None:
    return functions.get((node.domain, node.op_type, node.overload))


def schema_with_body(node: NodeProto, opset: int) -> Any:
    try:
        schema = onnx.defs.get_schema(node.op_type, opset, "" if node.domain == "ai.onnx" else node.domain)
    except (onnx.defs.SchemaError, TypeError):
        return None
    return schema if schema.has_function or schema.has_context_dependent_function else None  # type: ignore[attr-defined]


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
    code = helper.np_dtype_to_tensor_dtype(onnx.helper.np.dtype(str(value.dtype).removeprefix("torch.")))
    return helper.make_tensor_type_proto(code, [each if isinstance(each, int) else None for each in value.shape])
