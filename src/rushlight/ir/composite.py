"""Groups calls into functions marked `composite`, whose bodies still say what they mean."""

from collections.abc import Iterable
from typing import TypeGuard

from rushlight.ir.nodes import Call, Function, Var
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.walk import find_users, reads


def is_composite(callee: object, kind: str) -> TypeGuard[Function]:
    return isinstance(callee, Function) and callee.attrs.get("composite") == kind


def group_calls(function: Function, kind: str, groups: Iterable[list[Call]]) -> Function:
    """Each group lists its calls in order, and only its last may be read from outside.

    The composite call takes the place of that last call, so grouping cannot form a cycle.
    """
    users = find_users(function)
    by_result = {group[-1]: group for group in groups}
    for group in by_result.values():
        assert all(user in group for call in group[:-1] for user in users[call]), "an inner value is read outside"
    inner = {call for group in by_result.values() for call in group[:-1]}

    rewriter = Rewriter()
    for call in function.body:
        if call not in inner:
            new = _composite_call(kind, by_result[call]) if call in by_result else call
            rewriter.replacements[call] = rewriter.append(rewriter.copy(new))
    return Function(function.params, rewriter.body, rewriter.rewritten(function.result), function.attrs)


def _composite_call(kind: str, group: list[Call]) -> Call:
    outside = [value for call in group for value in reads(call) if value not in group]
    params = {value: Var(value.type, "") for value in outside}
    open_function = Function(tuple(params.values()), group, group[-1], {"composite": kind})
    closed = Rewriter(replacements={**params}).function(open_function)
    return Call(group[-1].type, group[-1].name, closed, tuple(params), {}, group[-1].span)
