"""Turns each call of a forked function into a fork, and a wait just before its result is first read."""

from collections.abc import Iterable

from rushlight.ir.nodes import FORK, ITEM, WAIT, Call, Function, Global, Value
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.types import FutureType
from rushlight.ir.walk import opened, reads


def make_forks(program: Program) -> Program:
    forked = {name for name, function in program.functions.items() if "fork" in function.attrs}
    return program.with_functions(lambda function: _with_forks(function, forked))


def _with_forks(function: Function, forked: set[str]) -> Function:
    rewriter = Rewriter()
    waiting: dict[Value, Call] = {}  # calls that are put off until something reads them

    def settle(values: Iterable[Value]) -> None:
        for value in values:
            if call := waiting.pop(value, None):
                emit(value, call)

    def emit(value: Value, call: Call) -> None:
        settle(reads(call))
        rewriter.replacements[value] = rewriter.append(rewriter.copy(call))

    for call in function.body:
        if isinstance(call.callee, Global) and call.callee.name in forked:
            future = Call(FutureType(call.type), "future", FORK, (call.callee, *call.args), {}, call.span)
            emit(future, future)
            waiting[call] = Call(call.type, call.name, WAIT, (future,), {}, call.span)
        elif call.callee is ITEM and call.args[0] in waiting:
            waiting[call] = call
        else:
            emit(call, call)
    settle(opened(function.result))
    return function.with_body(rewriter.body, rewriter.rewritten(function.result))
