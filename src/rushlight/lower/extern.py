"""Calls of a user's C function, which gets dense row-major tensors and then its attributes."""

import math
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

import sympy
import torch

from rushlight.c_source import WEIGHTS_ALIGNMENT
from rushlight.errors import UnsupportedError
from rushlight.ir.attributes import FLOAT, INT, INTS, TEXT, Attribute, attributes_of
from rushlight.ir.nodes import Function, type_of
from rushlight.ir.types import TensorType, TupleType
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import scalar
from rushlight.plan.steps import Argument, Extern, Parameter, Step
from rushlight.plan.views import View

_ABSENT = {INT: -(2**63), FLOAT: math.nan}

Passed = tuple[Parameter, View | None]


def lower_extern(plan: Planner, function: Function, args: Sequence[Any]) -> View | tuple[View, ...]:
    plan.operator = name = function.attrs["extern"]
    result = type_of(function.result)
    types = result.items if isinstance(result, TupleType) else (result,)
    outputs = tuple(plan.allocate(each) for each in types if isinstance(each, TensorType))
    if len(outputs) < len(types) or not all(isinstance(arg, View | None) for arg in args):
        raise UnsupportedError("a bound function must take and return tensors")

    passed: list[Passed] = []
    for own, arg in zip(chain(_input_names(function), repeat("")), args, strict=False):
        parameter = Parameter(own, "input", arg and arg.dtype, arg.rank if arg else 0)
        passed.append((parameter, arg and _aligned(plan, plan.dense(arg))))
    passed += [(Parameter("", "output", each.dtype, each.rank), each) for each in outputs]
    passed += [_attribute(plan, each) for each in attributes_of(function)]

    arguments: dict[str, Argument] = {}
    for number, (parameter, view) in enumerate(passed):
        shape = view.shape if view else (0,) * parameter.rank
        arguments |= {f"tensor{number}": view, **{f"size{number}_{axis}": size for axis, size in enumerate(shape)}}
    extern = Extern(name, function.attrs.get("source"), tuple(parameter for parameter, _ in passed))
    plan.steps.append(Step(extern, 1, arguments, plan.operator, plan.span, plan.calls))
    return outputs if isinstance(result, TupleType) else outputs[0]


def _aligned(plan: Planner, view: View) -> View:
    """The user's C gets pointers that are aligned for their type, and the weights may be aligned to less."""
    is_loose = view.buffer.data is not None and view.dtype.itemsize > WEIGHTS_ALIGNMENT
    return plan.dense(plan.copied(view)) if is_loose else view


def _input_names(function: Function) -> list[str]:
    names = function.attrs.get("inputs")
    return list(map(str, names)) if isinstance(names, tuple) else []


def _attribute(plan: Planner, attribute: Attribute) -> Passed:
    """It lies among the weights, so calls that differ only in their attributes share their code."""
    name, kind, value = attribute
    if kind == TEXT:
        text = None if value is None else _vector(plan, [*value.encode(errors="replace"), 0], torch.uint8)
        return Parameter(name, "text", torch.uint8, 1), text
    dtype = torch.int64 if kind in (INT, INTS) else torch.float64
    if kind in (INT, FLOAT):
        number = _vector(plan, [_ABSENT[kind] if value is None else value], dtype)
        return Parameter(name, "number", dtype, 0), number.selected(0, 0)
    return Parameter(name, "list", dtype, 1, len(value or ())), _vector(plan, value, dtype) if value else None


def _vector(plan: Planner, numbers: Sequence[Any], dtype: torch.dtype) -> View:
    if not any(isinstance(each, sympy.Basic) for each in numbers):
        return plan.constant(torch.tensor(numbers, dtype=dtype).numpy())
    vector = plan.allocate(TensorType(dtype, (len(numbers),)))
    for place, number in enumerate(numbers):
        plan.store(vector.selected(0, place), scalar(number, dtype))
    return vector
