"""Binds each call of an operator."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from rushlight.errors import Error
from rushlight.ir.attributes import extern_attrs, operator_attributes
from rushlight.ir.nodes import Call, Constant, Function, Operand, Value, Var, type_of, values_in
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.schema import argument_names
from rushlight.ir.types import TensorType
from rushlight.ir.usual_forms import evenly_padded, plain_convolution, with_whole_lists
from rushlight.torch_api import CustomOpDef, OpOverload, OpOverloadPacket, overload_of


def overloads_of(part: Any) -> list[OpOverload]:
    """Of an operator, its name, or a function of PyTorch's that has the name of one."""
    if isinstance(part, str) and "::" in part:
        names, part = re.split(r"::|\.", part), torch.ops
        for name in names:
            part = getattr(part, name, None)
    elif inspect.isroutine(part) and _is_pytorchs(part):
        part = getattr(torch.ops.aten, part.__name__, part)
    if isinstance(part, CustomOpDef):
        part = overload_of(part)
    if isinstance(part, OpOverloadPacket):
        return [getattr(part, name) for name in part.overloads()]
    return [part] if isinstance(part, OpOverload) else []


def _is_pytorchs(function: Any) -> bool:
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    return package == "torch" and not hasattr(function, "__wrapped__")


def bound_operator(
    operators: Sequence[OpOverload], attrs: Mapping[str, Any], rewriter: Rewriter, call: Call
) -> Operand:
    """C gets the operator's tensors, with null for None, and after the results its attributes."""
    if call.callee in operators and len(operators) > 1:  # So that all overloads of a convolution have one prototype.
        call = evenly_padded(rewriter, call)
    if (plain := plain_convolution(call)).callee in operators:
        call = plain
    elif call.callee not in operators:
        return None
    names, args, params = [], [], []

    def passed(name: str, operand: Operand) -> Operand:
        """What stands for the operand inside."""
        if isinstance(operand, tuple):
            return tuple(passed(name, each) for each in operand)
        names.append(name)
        args.append(operand if isinstance(operand, Value | None) else _as_tensor(operand, call))
        params.append(Var(type_of(args[-1]), ""))
        return params[-1] if isinstance(operand, Value) else operand

    inner = replace(call, name="", args=tuple(map(passed, argument_names(call), call.args)))
    extern = Function(params, [inner], inner, extern_attrs(attrs, names, operator_attributes(with_whole_lists(call))))
    return rewriter.append(replace(call, callee=extern, args=tuple(args), attrs={}))


def _as_tensor(number: Any, call: Call) -> Constant:
    """The 2 of x * 2 has no axis, so that one C function serves x * y too."""
    tensors = [each.type for each in values_in(call.args) if isinstance(each.type, TensorType)]
    if not isinstance(number, int | float) or not tensors:
        raise Error(f"{call.callee} in {call.span} takes {number} in place of a tensor, which C cannot be given")
    return Constant(torch.tensor(number, dtype=torch.result_type(torch.empty(1, dtype=tensors[0].dtype), number)))
