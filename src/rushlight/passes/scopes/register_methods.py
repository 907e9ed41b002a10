"""Makes each closed scope a method of its module. Repeated calls give forward, forward1, forward2."""

from collections import Counter
from dataclasses import replace

from rushlight.ir.nodes import Call, Function, Global, Operand, join_path
from rushlight.ir.program import ENTRY, Program
from rushlight.ir.rewriter import Rewriter, rewrite


def register_methods(program: Program) -> Program:
    methods: dict[str, Function] = {}
    calls_so_far = Counter({"": 1})

    def register(rewriter: Rewriter, call: Call) -> Operand:
        if not isinstance(call.callee, Function):
            return None
        module = call.callee.attrs["module"]
        name = join_path(module, f"forward{calls_so_far[module] or ''}")
        calls_so_far[module] += 1
        methods[name] = call.callee
        return rewriter.apply(Global(call.callee.type, name), *call.args)

    return replace(program, functions={ENTRY: rewrite(program.entry, register), **methods})
