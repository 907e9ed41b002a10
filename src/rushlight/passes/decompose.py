"""Spells every operator in the few that have kernels, by our own rules first and PyTorch's after."""

from dataclasses import replace

from torch._ops import OpOverload

from rushlight.capture.decomposition import pytorch_decomposition
from rushlight.ir.nodes import Call, Function, Operand, type_of, values_in
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.schema import operator_name
from rushlight.ops.registry import DECOMPOSITIONS, EXPANSIONS, has_kernel
from rushlight.passes.fold_constants import fold
from rushlight.passes.resolve_strides import resolve_strides

# Some of PyTorch's decompositions call themselves once for each axis, and some for ever.
_DEEPEST_RECURSION = 8


def decompose(function: Function) -> Function:
    return _Decomposer().function(resolve_strides(function))


class _Decomposer(Rewriter):
    """Each new call is decomposed in turn, and folded if it can be, so that rules see their constants."""

    def append(self, call: Call) -> Operand:
        for step in (fold, self._expand):
            if (replacement := step(call)) is not None:
                return replacement
        return super().append(call)

    def _expand(self, call: Call) -> Operand:
        operator = call.callee
        if not isinstance(operator, OpOverload):
            return None
        outer, name = self.span, operator_name(operator)
        self.span = replace(call.span, origin=(*call.span.origin, name))
        try:
            for expansion in EXPANSIONS.get(operator, ()):
                result = expansion(self, call.type, *call.args, **call.attrs)
                # A type differs if inferring it fixed a dynamic size, and the expansion holds for that size alone.
                if result is not None and type_of(result) == call.type:
                    return result
            if has_kernel(operator) or call.span.origin.count(name) == _DEEPEST_RECURSION:
                return None
            function = pytorch_decomposition(call, self.span, DECOMPOSITIONS.get(operator))
            return function and self.inline(resolve_strides(function), list(values_in(call.args)))
        finally:
            self.span = outer
