"""Decodes an archive's JSON into PyTorch's schema classes, trusting none of it.

Every value must have the type that the schema declares, which PyTorch's own decoder does not check. Every string
must be an identifier, unless the table here gives its field another rule; so a field that a later PyTorch adds
starts out under the strict one.
"""

import dataclasses
import enum
import functools
import types
import typing
from collections.abc import Callable
from typing import Any

from rushlight.capture.pt2 import strings
from rushlight.capture.pt2.trees import vet_signature
from rushlight.errors import Error
from rushlight.torch_api import Pt2Union, pt2_schema

Rule = Callable[[str], str]

_RULES: dict[str, Rule] = {
    "Argument.as_operator": strings.operator_name,
    "Argument.as_string": strings.any_text,
    "Argument.as_strings": strings.any_text,
    "Argument.as_string_to_argument": strings.any_text,
    "BufferMutationSpec.buffer_name": strings.attribute_path,
    "ConstantValue.as_string": strings.quotable,
    "ExportedProgram.range_constraints": strings.range_key,
    "ExportedProgram.torch_version": strings.any_text,
    "GradientToParameterSpec.parameter_name": strings.attribute_path,
    "GraphArgument.name": strings.subgraph_name,
    "GraphModule.metadata": strings.any_text,
    "GraphModule.treespec_namedtuple_fields": strings.any_text,
    "InputToBufferSpec.buffer_name": strings.attribute_path,
    "InputToParameterSpec.parameter_name": strings.attribute_path,
    "InputToTensorConstantSpec.tensor_constant_name": strings.attribute_path,
    "ModuleCallEntry.fqn": strings.attribute_path,
    "ModuleCallSignature.in_spec": strings.any_text,  # Left to vet_signature, like out_spec.
    "ModuleCallSignature.out_spec": strings.any_text,
    "NamedArgument.name": strings.argument_name,
    "Node.metadata": strings.any_text,
    "Node.target": strings.operator_name,
    "ParameterMutationSpec.parameter_name": strings.attribute_path,
    "PayloadConfig.config": strings.attribute_path,
    "SymExpr.expr_str": strings.size_expression,
}
_OTHER_RELEASE = "Export it again with this version, or install the one that wrote it."
# Not source_fn_stack, whose names PyTorch follows with getattr.
_KEPT_METADATA = ("stack_trace", "nn_module_stack", "torch_fn", "custom")


def decode_program(data: dict[str, Any]) -> pt2_schema.ExportedProgram:
    """The program, with nothing left in it that PyTorch would run or import."""
    if data["schema_version"]["major"] != pt2_schema.SCHEMA_VERSION[0]:
        raise Error(f"its schema is not that of this torch. {_OTHER_RELEASE}")
    # Guards are Python source, which PyTorch would run.
    program: pt2_schema.ExportedProgram = decode(pt2_schema.ExportedProgram, data | {"guards_code": []})
    module = program.graph_module
    for argument in module.graph.inputs:
        if argument.type == "as_string":
            strings.quotable(argument.as_string)
    for entry in module.module_call_graph:
        if entry.signature is not None:
            vet_signature(entry.signature, module.treespec_namedtuple_fields)
    return program


def decode(kind: Any, data: Any, rule: Rule = strings.identifier) -> Any:
    """`data` as an instance of the type `kind`. `rule` vets the strings directly in it, keys included."""
    container, parameters = typing.get_origin(kind), typing.get_args(kind)
    if container in (types.UnionType, typing.Union):  # The schema's only unions are `X | None`.
        return None if data is None else decode(parameters[0], data, rule)
    if container is list:
        return [decode(parameters[0], item, rule) for item in _expect(list, data)]
    if container is dict:
        decoded = {rule(key): decode(parameters[1], item, rule) for key, item in _expect(dict, data).items()}
        if len(decoded) < len(data):
            raise ValueError("two names differ only in how they are escaped")
        return decoded
    if dataclasses.is_dataclass(kind):
        return _for_this_process(_decode_record(kind, _expect(dict, data)))
    if issubclass(kind, enum.Enum):
        return kind(_expect(int, data))
    if kind is float:
        return float(data)  # Infinity and NaN are stored as strings.
    return rule(_expect(str, data)) if kind is str else _expect(kind, data)


def _decode_record(kind: Any, data: dict[str, Any]) -> object:
    if kind is pt2_schema.CustomObjArgument:
        raise Error(
            f"it holds a pickled object of the class {data.get('class_fqn')!r}, and loading one can run any code. "
            "Keep the model's state in tensors."
        )
    declared = _field_types(kind)
    fields = {
        name: decode(declared[name], value, _RULES.get(f"{kind.__name__}.{name}", strings.identifier))
        for name, value in data.items()
        if name in declared
    }
    if issubclass(kind, Pt2Union) and data and not fields:
        raise Error(f"it holds a kind of {kind.__name__} that this torch lacks: {min(data)!r:.60}. {_OTHER_RELEASE}")
    return kind.create(**fields) if issubclass(kind, Pt2Union) else kind(**fields)


def _for_this_process(record: object) -> object:
    if isinstance(record, pt2_schema.Device) and record.type != "meta":
        return pt2_schema.Device("cpu")  # A model that was exported on a GPU compiles like any other.
    if isinstance(record, pt2_schema.Node):
        record.metadata = {key: text for key, text in record.metadata.items() if key in _KEPT_METADATA}
    return record


@functools.cache
def _field_types(kind: type) -> dict[str, Any]:
    hints = typing.get_type_hints(kind, vars(pt2_schema))
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _expect(kind: type, data: object) -> Any:
    if not isinstance(data, kind):
        raise TypeError(f"expected {kind.__name__}, found {data!r:.60}")
    return data
