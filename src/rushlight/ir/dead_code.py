"""Drops the calls that no output depends on. Captured calls are functional, so little else can observe them."""

from collections.abc import Iterable, Mapping, Sequence

import torch

from rushlight.ir.nodes import REQUIRE, Call, Function, Global, Value
from rushlight.ir.noise.distributions import is_draw
from rushlight.ir.sizes import Dimension, dimensions_in
from rushlight.ir.types import NumberType, Type, sizes_in
from rushlight.ir.walk import opened, operands, reads

aten = torch.ops.aten
_CHECKS = (REQUIRE, aten._assert_async.default, aten._assert_async.msg, aten._linalg_check_errors.default)


def without_dead_code(
    function: Function, functions: Mapping[str, Function] | None = None, keeps_draws: bool = True
) -> Function:
    """`functions` shows what the calls of global functions do. An unread draw still moves the generator on."""
    live: set[Value] = {*opened(function.result), *_with_effects(function, functions or {}, keeps_draws)}
    return function.with_body(needed_for(live, function.body), function.result)


def needed_for(values: Iterable[Value], calls: Sequence[Call]) -> list[Call]:
    """Those of the calls that give these values, or what they are computed from."""
    live = set(values)
    for call in reversed(calls):
        if call in live:
            live.update(reads(call))
    return [call for call in calls if call in live]


def _with_effects(function: Function, functions: Mapping[str, Function], keeps_draws: bool) -> list[Call]:
    """Checks, and the calls that give a size from the data. Later sizes use it by name, where no edge shows it."""
    known = {each for param in function.params for each in _sizes_from_data(param.type)}
    found = []
    for call in function.body:
        inner = (functions.get(each.name) if isinstance(each, Global) else each for each in operands(call))
        given = _sizes_from_data(call.type)
        is_needed = call.callee in _CHECKS or isinstance(call.type, NumberType) or not given <= known
        within = (_with_effects(each, functions, keeps_draws) for each in inner if isinstance(each, Function))
        if is_needed or (keeps_draws and is_draw(call)) or any(within):
            found.append(call)
        known |= given
    return found


def _sizes_from_data(type: Type) -> set[Dimension]:
    return {each for size in sizes_in(type) for each in dimensions_in(size) if each.depends_on_data}
