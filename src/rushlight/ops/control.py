"""Branches, loops and checks. A body comes as a function from views to views that adds its steps to the plan."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rushlight.errors import UnsupportedError
from rushlight.ir.nodes import COND, REQUIRE, SCAN, WHILE, Callee
from rushlight.ir.sizes import Size, dimensions_in, simplified, upper_bound
from rushlight.ir.types import NumberType, TensorType, TupleType, sizes_in
from rushlight.ops.registry import LOWERINGS, lowers
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Repeat, While
from rushlight.plan.views import View

Body = Callable[..., Any]
Views = Sequence[View]


@lowers("item _local_scalar_dense")
def _item(plan: Planner, out: NumberType, x: View) -> None:
    if out.size is None or x.dtype.is_floating_point:
        raise UnsupportedError("it turns a tensor into a Python float")
    plan.settle(out.size, x)


@lowers("_assert_async _assert_async.msg")
def _assert(plan: Planner, out: None, test: View | Size, assert_msg: str = "") -> None:
    plan.require(plan.truth(test))


def _allocated(plan: Planner, types: Sequence[object]) -> list[View]:
    return [plan.allocate(each) for each in types if isinstance(each, TensorType)]


def _cond(plan: Planner, out: TupleType, test: View | Size, yes: Body, no: Body, args: Views) -> tuple[View, ...]:
    results, where = _allocated(plan, out.items), (plan.operator, plan.span)

    def branch(body: Body) -> None:
        found = body(*args)
        plan.operator, plan.span = where
        for result, view in zip(results, found, strict=True):
            for size, actual in zip(result.shape, view.shape, strict=True):
                if size != actual:
                    plan.settle(size, actual)
            plan.copy(View(result.buffer, view.shape, result.strides), view)

    plan.either(plan.truth(test), partial(branch, yes), partial(branch, no))
    plan.assume_settled(each for size in sizes_in(out) for each in dimensions_in(size))
    return tuple(results)


def _while_loop(plan: Planner, out: TupleType, test: Body, body: Body, start: Views, args: Views) -> tuple[View, ...]:
    carried, where = [plan.copied(each) for each in start], (plan.operator, plan.span)
    with plan.block() as before:
        truth = plan.truth(test(*carried, *args))
    with plan.block(carried) as steps:
        results = body(*carried, *args)
        plan.operator, plan.span = where
        plan.assign(carried, results)
    plan.steps.append(While(before, truth, steps))
    return tuple(carried)


def _scan(
    plan: Planner, out: TupleType, body: Body, start: Views, sequences: Views, args: Views, reverse: bool
) -> tuple[View, ...]:
    carried, where = [plan.copied(each) for each in start], (plan.operator, plan.span)
    stacks, length = _allocated(plan, out.items[len(start) :]), sequences[0].shape[0]
    counter = plan.variable(0, max(upper_bound(length) - 1, 0))
    index = simplified(length - 1 - counter) if reverse else counter
    with plan.block(carried) as steps:
        results = body(*carried, *(each.selected(0, index) for each in sequences), *args)
        plan.operator, plan.span = where
        slices = [each.selected(0, index) for each in stacks]
        plan.assign([*slices, *carried], [*results[len(start) :], *results[: len(start)]])
    plan.steps.append(Repeat(counter, length, steps))
    return (*carried, *stacks)


_PRIMITIVES: dict[Callee, Body] = {COND: _cond, WHILE: _while_loop, SCAN: _scan, REQUIRE: _assert}
LOWERINGS.update(_PRIMITIVES)
