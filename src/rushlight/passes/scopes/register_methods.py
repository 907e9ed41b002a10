"""Makes each module scope a method of its module. Repeated calls give forward, forward1, forward2.

Forks and wrapped functions become global functions in the same way.
"""

from collections import Counter
from dataclasses import replace

from rushlight.ir.nodes import ENTRY, Call, Function, Global, Operand, join_path
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter, rewrite


def register_methods(program: Program) -> Program:
    functions = {ENTRY: program.entry}
    calls_so_far: Counter[str] = Counter()

    def register(rewriter: Rewriter, call: Call) -> Operand:
        scope = call.callee
        if not isinstance(scope, Function) or ("module" in scope.attrs and "module" not in program.entry.attrs):
            return None
        attrs = scope.attrs
        stem = join_path(attrs["module"], "forward") if "module" in attrs else attrs.get("function", "fork")
        while (name := f"{stem}{calls_so_far[stem] or ''}") in functions:
            calls_so_far[stem] += 1
        functions[name] = scope
        label = attrs["module"].rpartition(".")[2] if "module" in attrs else stem
        return rewriter.append(replace(call, name=label, callee=Global(scope.type, name)))

    functions[ENTRY] = rewrite(program.entry, register)
    return replace(program, functions=functions)
