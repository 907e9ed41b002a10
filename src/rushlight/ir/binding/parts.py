"""Tells what kind of part `bind` was given, and says why if the program has no such part."""

import inspect
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from rushlight.errors import Error, first_line
from rushlight.ir.attributes import extern_attrs
from rushlight.ir.binding.functions import bound_method, bound_wrapped, wrapped_calls
from rushlight.ir.binding.operators import bound_operator, overloads_of
from rushlight.ir.grouping import is_composite
from rushlight.ir.leaves import choose_modules
from rushlight.ir.nodes import Call, Function, Operand
from rushlight.ir.patterns import group
from rushlight.ir.patterns.pattern import Pattern, PlainPattern
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.walk import all_calls, operands
from rushlight.torch_api import OpOverload


def bind(program: Program, part: Any, function: str, source: str | os.PathLike[str] | None = None) -> Program:
    """Has the compiled library call the C `function` in place of a part of the model.

    The part is an operator; a module's class or path; a wrapped function; a pattern; or a composite's name. `source`
    is the C file that defines the function. Without it, the library imports the function from the application.
    """
    if not isinstance(program, Program):
        raise Error(f"bind takes a Program, not a {type(program).__name__}: call rushlight.trace first")
    if not re.fullmatch(r"(?!rl_|RL_)[A-Za-z_][A-Za-z0-9_]*", function):
        raise Error(f"{function!r} cannot be the name of a C function here")
    attrs = {"extern": function} | ({} if source is None else {"source": _read(Path(source))})
    if isinstance(part, nn.Module):
        raise Error(
            "bind takes a module's class or path, and not the module itself. For several layers in a row, give a "
            "traced function that takes its weights as inputs, such as lambda x, w, b: F.conv2d(x, w, b).relu()"
        )
    if isinstance(part, str) and part.startswith("aten.") and part not in program.methods():
        part = part.replace(".", "::", 1)  # as a program's text spells it
    if isinstance(part, Program | Pattern):
        program, part = group(program, PlainPattern(part) if isinstance(part, Program) else part, function), function
    if operators := overloads_of(part):
        bound = program.with_functions(lambda each: rewrite(each, partial(bound_operator, operators, attrs)))
    elif isinstance(part, str) and any(each.attrs.get("composite") == part for each in _literals(program)):
        bound = program.with_functions(lambda each: rewrite(each, partial(_composite, part, attrs)))
    elif calls := wrapped_calls(program, part):
        bound = program.with_functions(lambda f: bound_wrapped(f, calls, program, attrs) if f in calls else f)
    else:
        paths = _module_paths(program, part)
        bound = program.with_functions(
            lambda f: bound_method(f, program, attrs) if f.attrs.get("module") in paths else f
        )
    if _count(bound, function) == _count(program, function):
        raise Error(f"there is nothing to bind to {function}: {_why_not(program, part, operators)}")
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


def _composite(name: str, attrs: Mapping[str, Any], rewriter: Rewriter, call: Call) -> Operand:
    if not is_composite(old := call.callee, name):
        return None
    described = extern_attrs({**old.attrs, **attrs}, (param.name for param in old.params))
    extern = Function(old.params, old.body, old.result, described)
    return rewriter.append(replace(call, callee=extern))


def _module_paths(program: Program, part: Any) -> set[str]:
    if isinstance(part, str) and "::" in part:
        raise Error(f"there is no operator {part}; a custom one must be imported first")
    try:
        return choose_modules(part, program.functions, program.modules)
    except (TypeError, AttributeError, ValueError) as error:  # It was called as a predicate of modules.
        raise Error(
            f"the program has no call of {getattr(part, '__name__', part)}: mark it with @rushlight.wrap before "
            f"tracing the model, or trace it as a pattern. As a test of modules it failed with {first_line(error)}"
        ) from error


def _why_not(program: Program, part: Any, operators: Sequence[OpOverload]) -> str:
    reason = f"the program never calls {part.__name__ if inspect.isroutine(part) else part}"
    if isinstance(part, str) and part in program.modules:
        return reason + ", or it was inlined by `flatten` or by a pattern that crosses into it: bind it before that"
    if not operators:
        return reason + "; only a function marked with @rushlight.wrap is kept whole" * inspect.isroutine(part)
    calls = [call for each in program.functions.values() for call in all_calls(each)]
    if any(call.callee in operators for call in calls):
        return f"each call of {part} is bound already"
    names = {call.callee.name().partition(".")[0] for call in calls if isinstance(call.callee, OpOverload)}
    word = operators[0].overloadpacket.__name__
    alike = sorted(name for name in names if word[:4] in name.partition("::")[2])
    return reason + f", but it calls {', '.join(alike)}" * bool(alike)
