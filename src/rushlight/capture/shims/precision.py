"""A model in float16 or bfloat16 is compiled as the same model in float32."""

from dataclasses import replace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from rushlight.ir.narrow_floats import note_narrow, widened
from rushlight.ir.nodes import Call, Constant, Function, Operand, Value, Var
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.types import TensorType, TupleType, Type
from rushlight.torch_api import tree_map


class InFloat32(TorchFunctionMode):
    """The model's own casts to its narrow type give float32."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.Tensor.half, torch.Tensor.bfloat16):
            func = torch.Tensor.float
        args, kwargs = tree_map(lambda each: widened(each) if isinstance(each, torch.dtype) else each, (args, kwargs))
        return func(*args, **kwargs or {})


def widened_program(program: Program) -> Program:
    """For a graph that was exported in the narrow type. It is still a scoped trace, with one function."""
    dtypes = [*(each.dtype for each in program.weights.values()), *(each.tensor_type.dtype for each in program.inputs)]
    if not note_narrow(dtypes):
        return program
    weights = {name: widened(weight) for name, weight in program.weights.items()}
    return replace(program.with_entry(_Widener().function(program.entry)), weights=weights)


class _Widener(Rewriter):
    def nested(self) -> Rewriter:
        return _Widener(replacements=self.replacements)

    def function(self, function: Function) -> Function:
        params = {param: Var(_wide_type(param.type), param.name) for param in function.params}
        self.replacements.update(params.items())
        return super().function(Function([*params.values()], function.body, function.result, function.attrs))

    def _rewritten_value(self, value: Value) -> Operand:
        return Constant(widened(value.tensor)) if isinstance(value, Constant) else super()._rewritten_value(value)

    def visit(self, call: Call) -> Operand:
        attrs = {name: widened(value) for name, value in call.attrs.items()}
        return super().visit(replace(call, type=_wide_type(call.type), attrs=attrs))


def _wide_type(type: Type) -> Type:
    if isinstance(type, TupleType):
        return TupleType(tuple(map(_wide_type, type.items)))
    return TensorType(widened(type.dtype), type.shape) if isinstance(type, TensorType) else type
