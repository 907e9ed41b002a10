"""Replaces calls of functions by their bodies."""

from collections.abc import Callable, Mapping

from rushlight.ir.nodes import Call, Function, Global, Operand
from rushlight.ir.rewriter import Rewriter


class _Inliner(Rewriter):
    def __init__(self, functions: Mapping[str, Function], keep: Callable[[Function], bool]) -> None:
        super().__init__()
        self.functions, self.keep = functions, keep

    def visit(self, call: Call) -> Operand:
        callee = self.functions[call.callee.name] if isinstance(call.callee, Global) else call.callee
        if isinstance(callee, Function) and not self.keep(callee):
            return self.inline(callee, call.args)
        return super().visit(call)


def inline_calls(
    function: Function, functions: Mapping[str, Function], keep: Callable[[Function], bool] = lambda _: False
) -> Function:
    return _Inliner(functions, keep).function(function)
