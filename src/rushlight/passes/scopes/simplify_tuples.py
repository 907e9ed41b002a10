"""Returns as it is a tuple that would be taken apart only to be put together again."""

from rushlight.ir.nodes import ENTRY, ITEM, Call, Function, type_of
from rushlight.ir.program import Program


def simplify_tuples(program: Program) -> Program:
    """(item(t, 0), item(t, 1)) -> t. The reverse, item((a, b), 0) -> a, is done by every rewrite."""
    return program.with_functions(lambda each: each if each is program.functions[ENTRY] else _forwarded(each))


def _forwarded(function: Function) -> Function:
    result = function.result
    if not (isinstance(result, tuple) and result and isinstance(result[0], Call) and result[0].callee is ITEM):
        return function
    (whole,) = result[0].args
    is_repacked = type_of(whole) == type_of(result) and all(
        isinstance(each, Call) and (each.callee, each.args, each.attrs) == (ITEM, (whole,), {"index": index})
        for index, each in enumerate(result)
    )
    return function.with_body(function.body, whole) if is_repacked else function
