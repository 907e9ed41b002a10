"""A scope returns several values as a tuple, one as itself and none as None."""

from rushlight.ir.nodes import Call, Function, Operand
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter, rewrite


def pack_results(program: Program) -> Program:
    return program.with_entry(rewrite(program.entry, _unwrap_short_tuple))


def _unwrap_short_tuple(rewriter: Rewriter, call: Call) -> Operand:
    scope = call.callee
    if not isinstance(scope, Function) or not isinstance(scope.result, tuple) or len(scope.result) > 1:
        return None
    result = scope.result[0] if scope.result else None
    return (rewriter.call(scope.with_body(scope.body, result), *call.args),)
