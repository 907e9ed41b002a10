"""A plain function has no `self` to hang methods on, so the scopes of the modules that it calls are inlined."""

from rushlight.ir.inline import inline_calls
from rushlight.ir.program import Program


def inline_scopes(program: Program) -> Program:
    if "module" in program.entry.attrs:
        return program
    return program.with_functions(
        lambda function: inline_calls(function, program.functions, keep=lambda callee: "module" not in callee.attrs)
    )
