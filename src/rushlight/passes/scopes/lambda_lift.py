"""Closes each scope: its free variables become parameters, which its caller passes."""

from rushlight.ir.nodes import Call, Function, Operand, Value, Var
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.walk import free_vars


def lambda_lift(program: Program) -> Program:
    return program.with_entry(rewrite(program.entry, _close))


def _close(rewriter: Rewriter, call: Call) -> Operand:
    """The arguments that the scope was called with already have their parameters, in Python's order."""
    scope = call.callee
    if not isinstance(scope, Function):
        return None
    passed = {
        arg: param for arg, param in zip(call.args[::-1], scope.params[::-1], strict=True) if isinstance(arg, Value)
    }
    added = {value: Var(value.type, value.name or "x") for value in free_vars(scope) if value not in passed}
    widened = Function((*scope.params, *added.values()), scope.body, scope.result, scope.attrs)
    return rewriter.call(Rewriter(replacements={**passed, **added}).function(widened), *call.args, *added)
