"""Spells every operator in the few that have kernels, by our own rules first and PyTorch's after."""

from dataclasses import replace

from rushlight.capture.decomposition import has_decomposition, pytorch_decomposition
from rushlight.errors import Error
from rushlight.ir.nodes import Call, Function, Operand, type_of, values_in
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.schema import is_random, operator_name
from rushlight.ir.sizes import dimensions_in
from rushlight.ir.types import sizes_in
from rushlight.ops.registry import (
    DECOMPOSITIONS,
    EXPANSIONS,
    FOREIGN_DECOMPOSITIONS,
    FOREIGN_EXPANSIONS,
    has_kernel,
    refused,
)
from rushlight.passes.fold_constants import fold
from rushlight.passes.resolve_strides import resolve_strides
from rushlight.torch_api import OpOverload

# Some of PyTorch's decompositions call themselves once for each axis, and some for ever.
_DEEPEST_RECURSION = 8
_ONLY_FIXED = "it cannot be compiled for this range of dynamic sizes; narrow the range, or fix the sizes"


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
            for expansion in EXPANSIONS.get(operator) or filter(None, [FOREIGN_EXPANSIONS.get(name)]):
                result = expansion(self, call.type, *call.args, **call.attrs)
                # A type differs if inferring it fixed a dynamic size, and the expansion holds for that size alone.
                if result is not None and type_of(result) == call.type:
                    return result
            if has_kernel(operator) or call.span.origin.count(name) == _DEEPEST_RECURSION:
                return None
            own = DECOMPOSITIONS.get(operator) or FOREIGN_DECOMPOSITIONS.get(name)
            if function := pytorch_decomposition(call, self.span, own):
                return self.inline(resolve_strides(function), list(values_in(call.args)))
            return refused(self, call.type, _ONLY_FIXED) if _fails_for_its_sizes(operator, call) else None
        except Error as error:  # A rule asked for what PyTorch cannot type.
            return refused(self, call.type, str(error))
        finally:
            self.span = outer


def _fails_for_its_sizes(operator: OpOverload, call: Call) -> bool:
    has_rule = operator in DECOMPOSITIONS or has_decomposition(operator)
    return has_rule and not is_random(call) and any(map(dimensions_in, sizes_in(type_of(call.args))))
