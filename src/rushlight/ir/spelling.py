"""The pass that rewrites method calls as function calls."""

from dataclasses import replace

from rushlight.ir.nodes import Call, Operand
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter, rewrite


def methods_to_functions(program: Program) -> Program:
    """x.add(y) -> torch.add(x, y). The operator is the same; only its spelling in the table and in FX changes."""
    return program.with_functions(lambda function: rewrite(function, _as_function))


def _as_function(rewriter: Rewriter, call: Call) -> Operand:
    return rewriter.append(replace(call, span=replace(call.span, as_method=False))) if call.span.as_method else None
