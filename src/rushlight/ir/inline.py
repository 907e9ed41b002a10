"""Replaces calls of functions by their bodies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy

from rushlight.ir.nodes import FORK, WAIT, Call, Function, Global, InlinedCall, Operand, Var, type_of
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.sizes import Dimension, Size, substitute
from rushlight.ir.types import FutureType, with_sizes


def inline_calls(function: Function, functions: Mapping[str, Function], keep: Callable[[Function], bool]) -> Function:
    """A fork that is not kept runs on the spot, and its wait does nothing."""
    return _Inliner(functions, keep).function(function)


def inline_with_record(
    function: Function, functions: Mapping[str, Function], keep: Callable[[Function], bool]
) -> Function:
    """The same, and each span notes the calls of modules that were around it."""
    return _RecordingInliner(functions, keep).function(function)


class _Inliner(Rewriter):
    def __init__(self, functions: Mapping[str, Function], keep: Callable[[Function], bool]) -> None:
        super().__init__()
        self.functions, self.keep = functions, keep

    def visit(self, call: Call) -> Operand:
        if call.callee is WAIT and not isinstance(type_of(call.args[0]), FutureType):
            return call.args[0]
        callee, *args = call.args if call.callee is FORK else (call.callee, *call.args)
        callee = self.functions[callee.name] if isinstance(callee, Global) else callee
        if not isinstance(callee, Function) or self.keep(callee):
            return super().visit(call)
        if call.type_args:
            callee = _Specializer(dict(zip(callee.type_params, call.type_args, strict=True))).function(callee)
        return self.inline(callee, args)


class _RecordingInliner(_Inliner):
    around: tuple[InlinedCall, ...] = ()

    def visit(self, call: Call) -> Operand:
        outer = self.around
        self.around += call.span.inlined
        result = super().visit(replace(call, span=replace(call.span, inlined=self.around)))
        self.around = outer
        return result

    def inline(self, function: Function, args: Sequence[Operand]) -> Operand:
        if "module" in function.attrs:
            self.around += (InlinedCall(function.attrs["module"], function.attrs.get("class", "")),)
        return super().inline(function, args)


class _Specializer(Rewriter):
    """Puts a call's type arguments in place of a function's type parameters."""

    def __init__(self, sizes: Mapping[Dimension, Size], outer: Rewriter | None = None) -> None:
        super().__init__(replacements=outer.replacements if outer else None)
        self.sizes = sizes

    def nested(self) -> Rewriter:
        return _Specializer(self.sizes, self)

    def function(self, function: Function) -> Function:
        params = {param: Var(with_sizes(param.type, self.sizes), param.name) for param in function.params}
        self.replacements.update(params.items())
        remaining = [each for each in function.type_params if each not in self.sizes]
        return super().function(Function([*params.values()], function.body, function.result, function.attrs, remaining))

    def visit(self, call: Call) -> Operand:
        attrs = {name: self._sized(value) for name, value in call.attrs.items()}
        args, type_args = self._sized(call.args), self._sized(call.type_args)
        type = with_sizes(call.type, self.sizes)
        return super().visit(replace(call, type=type, args=args, attrs=attrs, type_args=type_args))

    def _sized(self, operand: Any) -> Any:
        if isinstance(operand, tuple):
            return tuple(map(self._sized, operand))
        return substitute(operand, self.sizes) if isinstance(operand, sympy.Expr) else operand
