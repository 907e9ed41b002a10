"""Binds a module's method or a wrapped function, which keeps its name and calls C for all that it did."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from rushlight.errors import Error
from rushlight.ir.attributes import extern_attrs
from rushlight.ir.builder import Builder
from rushlight.ir.dead_code import without_dead_code
from rushlight.ir.inline import inline_calls
from rushlight.ir.nodes import (
    ATTRIBUTE,
    Call,
    Constant,
    Function,
    Operand,
    Value,
    Var,
    attribute_path,
    join_path,
    type_of,
    values_in,
)
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Replacements, Rewriter
from rushlight.ir.types import ModuleType, TensorType
from rushlight.ir.walk import all_calls
from rushlight.ir.wrapped_arguments import ABSENT, TENSOR, arguments_of


def wrapped_calls(program: Program, part: Any) -> list[Function]:
    """Each call of a wrapped function was traced into a function of its own. A module's path comes before its name."""
    if isinstance(part, type) or (isinstance(part, str) and (part in program.modules or part in program.methods())):
        return []
    name = part if isinstance(part, str) else getattr(part, "__name__", None)
    return [each for each in program.functions.values() if name and each.attrs.get("function") == name]


def bound_wrapped(
    function: Function, calls: Sequence[Function], program: Program, attrs: Mapping[str, Any]
) -> Function:
    """C gets the tensors that the function got, with null for None, then those that it reads from elsewhere."""
    if not any(values_in(function.result)):
        return function
    flat = without_dead_code(inline_calls(function, program.functions, lambda _: False))
    arguments = arguments_of(function, calls)
    tensors = [param for param in flat.params if not isinstance(param.type, ModuleType)]
    inputs: list[tuple[str, Value | None]] = []
    for name, kind, _ in arguments:
        if kind in (TENSOR, ABSENT):
            inputs.append((name, tensors.pop(0) if kind == TENSOR and tensors else None))
    # The parameters that are left were lifted from around it. A text from an earlier release does not tell them apart.
    attribute_reads = [call for call in flat.body if call.callee is ATTRIBUTE]
    read = [value for call in all_calls(flat) for value in values_in(call.args) if isinstance(value.type, TensorType)]
    outside = [each for each in read if isinstance(each, Constant) or each in attribute_reads or each in tensors]
    inputs += [(each.name, each) for each in dict.fromkeys(outside + tensors if arguments else tensors + outside)]

    params = [Var(type_of(value), "") for _, value in inputs]
    attributes = [each for each in arguments if each.kind not in (TENSOR, ABSENT)]
    body = [call for call in flat.body if call.callee is not ATTRIBUTE]
    extern = Function(params, body, flat.result, extern_attrs(attrs, (name for name, _ in inputs), attributes))
    own: Replacements = {value: param for (_, value), param in zip(inputs, params, strict=True) if value}
    builder = Builder(body[-1].span if body else None)
    call = builder.call(Rewriter(replacements=own).function(extern), *(value for _, value in inputs))
    return function.with_body([*attribute_reads, call], call)


def bound_method(method: Function, program: Program, attrs: Mapping[str, Any]) -> Function:
    """C gets the tensors that forward got, then the module's parameters and buffers."""
    path: str = method.attrs["module"]
    inputs = [param for param in method.params if not isinstance(param.type, ModuleType)]
    flat = inline_calls(method, program.functions, lambda _: False)
    read = {
        attribute_path(call) for call in flat.body if call.callee is ATTRIBUTE and isinstance(call.type, TensorType)
    }
    names = [n for n in program.weights if n.startswith(f"{path}.") and (n in read or n not in program.embedded)]
    if outside := read.difference(names):
        raise Error(
            f"module {path!r} cannot be bound, since it calls modules outside itself that read {sorted(outside)}"
        )

    builder = Builder(replace(flat.body[-1].span, module=path) if flat.body else None)
    weights = [_read_weight(builder, method.params[0], name, program.weights[name]) for name in names]
    params = {name: Var(weight.type, weight.name) for name, weight in zip(names, weights, strict=True)}
    own = {param: Var(param.type, param.name) for param in inputs}

    def as_parameter(rewriter: Rewriter, call: Call) -> Operand:
        return params.get(attribute_path(call)) if call.callee is ATTRIBUTE else None

    described = extern_attrs(attrs, [*(each.name for each in inputs), *(name[len(path) + 1 :] for name in names)])
    extern = Function([*own.values(), *params.values()], flat.body, flat.result, described)
    call = builder.call(
        without_dead_code(Rewriter(as_parameter, dict(own.items())).function(extern)), *inputs, *weights
    )
    if not any(values_in(method.result)):
        return method
    return method.with_body(builder.body, call)


def _read_weight(builder: Builder, module: Value, name: str, weight: torch.Tensor) -> Value:
    assert isinstance(module.type, ModuleType)
    path = module.type.path
    for part in name.removeprefix(f"{path}.").split("."):
        path = join_path(path, part)
        type = TensorType(weight.dtype, tuple(weight.shape)) if path == name else ModuleType(path)
        module = builder.append(Call(type, part, ATTRIBUTE, (module,), {"name": part}, builder.span))
    return module
