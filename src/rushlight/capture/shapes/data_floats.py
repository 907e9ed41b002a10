"""A float read from a tensor stays a tensor, of no dimensions, and so does Python's arithmetic on it."""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Primitive, Value
from rushlight.ir.schema import parameters, split_arguments
from rushlight.ir.types import TensorType, Type
from rushlight.torch_api import OpOverload, schema_of

aten = torch.ops.aten

_ON_TENSORS: dict[Any, OpOverload] = {
    **{getattr(operator, name): getattr(aten, name).Tensor for name in ("add", "sub", "mul")},
    **{getattr(operator, name): getattr(aten, name).Tensor for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{getattr(math, name): getattr(aten, name).default for name in ("floor", "ceil", "trunc")},
    **{getattr(torch, f"_sym_{name}"): getattr(aten, name).default for name in ("sqrt", "sin", "cos", "tanh")},
    operator.truediv: aten.div.Tensor,
    operator.floordiv: aten.floor_divide.default,
    operator.mod: aten.remainder.Tensor,
    operator.pow: aten.pow.Tensor_Tensor,
    operator.neg: aten.neg.default,
    operator.abs: aten.abs.default,
    torch.sym_max: aten.maximum.default,
    torch.sym_min: aten.minimum.default,
    torch.sym_float: aten.alias.default,
    torch.sym_int: aten.trunc.default,
    round: aten.round.default,
}
_FILLS = {aten.scalar_tensor.default: 0, aten.full.default: 1, aten.full_like.default: 1, aten.new_full.default: 2}


def as_tensor(builder: Builder, number: Operand, dtype: torch.dtype) -> Any:
    if isinstance(number, Value):
        return builder.call(aten._to_copy.default, builder.call(aten.reshape.default, number, ()), dtype=dtype)
    tensors, attrs = split_arguments(aten.scalar_tensor.default, (number,), {"dtype": dtype})
    return builder.add(TensorType(dtype, ()), aten.scalar_tensor.default, *tensors, **attrs)


def arithmetic(builder: Builder, function: Any, operands: Sequence[Operand]) -> Any:
    tensors = [as_tensor(builder, each, torch.float64) for each in operands]
    if function in _ON_TENSORS and (function is not round or len(operands) == 1):
        return builder.call(_ON_TENSORS[function], *tensors)
    return builder.add(TensorType(torch.float64, ()), Primitive(f"{function.__name__} of .item()"), *tensors)


def call_with_floats(
    builder: Builder, type: Type, callee: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any], floats: set[Value]
) -> Operand:
    """Calls the overload that takes a tensor wherever this call has one of `floats`."""
    given = {each.name: value for each, value in zip(parameters(callee), args, strict=False)} | dict(kwargs)
    if isinstance(type, TensorType) and callee in _FILLS:
        value = given[parameters(callee)[_FILLS[callee]].name]
        return builder.call(aten.expand.default, as_tensor(builder, value, type.dtype), type.shape)

    # A Python float takes the type of the floats beside it, or else the default one.
    beside = [each.tensor_type.dtype for each in given.values() if isinstance(each, Value) and each not in floats]
    dtype = next((each for each in beside if each.is_floating_point), torch.float32)
    values = [given.get(each.name, each.default) for each in parameters(callee)]
    for name in (schema_of(callee).overload_name, *callee.overloadpacket.overloads()):
        overload = getattr(callee.overloadpacket, name or "default")
        pairs = list(zip(parameters(overload), values, strict=False))
        fits = all(parameter.is_tensor or not isinstance(value, Value) for parameter, value in pairs)
        if fits and len(parameters(overload)) == len(values) and not schema_of(overload).is_mutable:
            tensors = [value for parameter, value in pairs if parameter.is_tensor]
            are_numbers = [value in floats if isinstance(value, Value) else value is not None for value in tensors]
            operands = [as_tensor(builder, v, dtype) if n else v for v, n in zip(tensors, are_numbers, strict=True)]
            return builder.add(type, overload, *operands, **{p.name: value for p, value in pairs if not p.is_tensor})
    return builder.add(type, Primitive(f"{callee} with a float from .item()"), *floats)
