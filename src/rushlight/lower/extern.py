"""Calls of a user's C function, which gets dense row-major tensors."""

from collections.abc import Sequence
from typing import Any

from rushlight.c_source import WEIGHTS_ALIGNMENT
from rushlight.errors import UnsupportedError
from rushlight.ir.nodes import Function, type_of
from rushlight.ir.types import TensorType, TupleType
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Argument, Extern, Step
from rushlight.plan.views import View


def lower_extern(plan: Planner, function: Function, args: Sequence[Any]) -> View | tuple[View, ...]:
    plan.operator = name = function.attrs["extern"]
    result = type_of(function.result)
    types = result.items if isinstance(result, TupleType) else (result,)
    outputs = tuple(plan.allocate(each) for each in types if isinstance(each, TensorType))
    if len(outputs) < len(types) or not all(isinstance(arg, View | None) for arg in args):
        raise UnsupportedError("a bound function must take and return tensors")

    views: list[View | None] = [*(arg and _aligned(plan, plan.dense(arg)) for arg in args), *outputs]
    arguments: dict[str, Argument] = {}
    for number, view in enumerate(views):
        if view:
            arguments |= {f"tensor{number}": view, **{f"size{number}_{a}": size for a, size in enumerate(view.shape)}}
    tensors = tuple((view.dtype, view.rank, n >= len(args)) if view else None for n, view in enumerate(views))
    extern = Extern(name, function.attrs.get("source"), tensors, function.attrs.get("numbers", ()))
    plan.steps.append(Step(extern, 1, arguments, plan.operator, plan.span, plan.calls))
    return outputs if isinstance(result, TupleType) else outputs[0]


def _aligned(plan: Planner, view: View) -> View:
    """The user's C gets pointers that are aligned for their type, and the weights may be aligned to less."""
    is_loose = view.buffer.data is not None and view.dtype.itemsize > WEIGHTS_ALIGNMENT
    return plan.dense(plan.copied(view)) if is_loose else view
