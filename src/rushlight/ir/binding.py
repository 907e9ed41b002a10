"""Binds part of a program to the user's C function. The part becomes a function marked `extern`."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from rushlight.errors import Error
from rushlight.ir.builder import Builder
from rushlight.ir.dead_code import without_dead_code
from rushlight.ir.inline import inline_calls
from rushlight.ir.leaves import choose_modules
from rushlight.ir.nodes import (
    ATTRIBUTE,
    Call,
    Function,
    Operand,
    Value,
    Var,
    attribute_path,
    join_path,
    type_of,
    values_in,
)
from rushlight.ir.patterns import group
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.types import ModuleType, TensorType
from rushlight.ir.walk import all_calls, operands
from rushlight.torch_api import CustomOpDef, OpOverload, OpOverloadPacket, overload_of


def bind(program: Program, part: Any, function: str, source: str | os.PathLike[str] | None = None) -> Program:
    """Has the compiled library call the C `function` in place of a part of the model.

    The part is a custom operator; a module's class or path; a traced pattern; or a composite's name. `source` is the
    C file that defines the function. Without it, the library imports the function from the application.
    """
    if not isinstance(program, Program):
        raise Error(f"bind takes a Program, not a {type(program).__name__}: call rushlight.trace first")
    if not re.fullmatch(r"(?!rl_|RL_)[A-Za-z_][A-Za-z0-9_]*", function):
        raise Error(f"{function!r} cannot be the name of a C function here")
    attrs = {"extern": function} | ({} if source is None else {"source": _read(Path(source))})
    if isinstance(part, Program):
        program, part = group(program, part, function), function
    operators = _overloads(part)
    if operators:
        bound = _bind_calls(program, lambda call: _operator(call, attrs) if call.callee in operators else None)
    elif isinstance(part, str) and any(each.attrs.get("composite") == part for each in _literals(program)):
        bound = _bind_calls(program, lambda call: _composite(call, part, attrs))
    else:
        paths = choose_modules(part, program.functions, program.modules)
        bound = program.with_functions(lambda f: _method(f, program, attrs) if f.attrs.get("module") in paths else f)
    if _count(bound, function) == _count(program, function):
        raise Error(f"there is nothing to bind to {function}: the program never calls {part}")
    return bound


def imported_functions(program: Program) -> list[str]:
    """The bound functions that come with no source."""
    externs = [each.attrs for each in _literals(program) if "extern" in each.attrs]
    return sorted({attrs["extern"] for attrs in externs if "source" not in attrs})


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise Error(f"cannot read the C source {str(path)[:200]!r} as a UTF-8 file: {error}") from error


def _literals(program: Program) -> list[Function]:
    calls = [call for function in program.functions.values() for call in all_calls(function)]
    return [value for call in calls for value in operands(call) if isinstance(value, Function)]


def _count(program: Program, function: str) -> int:
    return sum(each.attrs.get("extern") == function for each in _literals(program))


def _overloads(part: Any) -> list[OpOverload]:
    if isinstance(part, str) and "::" in part:
        namespace, _, name = part.partition("::")
        part = getattr(getattr(torch.ops, namespace), name, part)
    if isinstance(part, CustomOpDef):
        part = overload_of(part)
    if isinstance(part, OpOverloadPacket):
        return [getattr(part, name) for name in part.overloads()]
    return [part] if isinstance(part, OpOverload) else []


def _bind_calls(program: Program, extern_call: Any) -> Program:
    def rule(rewriter: Rewriter, call: Call) -> Operand:
        return (new := extern_call(call)) and rewriter.append(new)

    return program.with_functions(lambda function: rewrite(function, rule))


def _operator(call: Call, attrs: Mapping[str, Any]) -> Call:
    """C gets the operator's tensors, with null for None, and then its numbers."""
    numbers = tuple(call.attrs.values())
    if not all(isinstance(each, Value | None) for each in call.args) or not all(
        isinstance(n, int | float) for n in numbers
    ):
        raise Error(f"{call.callee} in {call.span} takes more than tensors and fixed numbers, which is all that C gets")
    params = [Var(type_of(arg), "") for arg in call.args]
    inner = replace(call, name="", args=tuple(arg and param for arg, param in zip(call.args, params, strict=True)))
    extern = Function(params, [inner], inner, {**attrs, "numbers": numbers})
    return replace(call, callee=extern, attrs={})


def _composite(call: Call, name: str, attrs: Mapping[str, Any]) -> Call | None:
    old = call.callee
    if not isinstance(old, Function) or old.attrs.get("composite") != name:
        return None
    return replace(call, callee=Function(old.params, old.body, old.result, {**old.attrs, **attrs}))


def _method(method: Function, program: Program, attrs: Mapping[str, Any]) -> Function:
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

    extern = Function([*own.values(), *params.values()], flat.body, flat.result, attrs)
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
