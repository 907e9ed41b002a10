"""Closes each scope: its free variables become parameters, which its caller passes."""

from rushlight.ir.nodes import Call, Function, Operand, Var
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.walk import free_vars


def lambda_lift(program: Program) -> Program:
    return program.with_entry(rewrite(program.entry, _close))


def _close(rewriter: Rewriter, call: Call) -> Operand:
    scope = call.callee
    if not isinstance(scope, Function):
        return None
    params = {value: Var(value.type, "x") for value in free_vars(scope)}
    widened = Function((*scope.params, *params.values()), scope.body, scope.result, scope.attrs)
    return rewriter.apply(Rewriter(replacements={**params}).function(widened), *call.args, *params)
