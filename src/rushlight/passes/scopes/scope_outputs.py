"""Makes every definition dominate its uses: a value read after its scope is an output of each scope that it crosses."""

from collections import Counter

from rushlight.ir.nodes import Function, Value, values_in
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Replacements, Rewriter
from rushlight.ir.walk import all_calls


def scope_outputs(program: Program) -> Program:
    entry = program.entry
    all_reads = _count_reads(entry)
    replacements: Replacements = {}

    def rewritten_body(scope: Function) -> Rewriter:
        rewriter = Rewriter(replacements=replacements)
        for call in scope.body:
            rewriter.span = call.span
            if not isinstance(call.callee, Function):
                replacements[call] = rewriter.append(rewriter.copy(call))
                continue
            inner, inner_reads = call.callee, _count_reads(call.callee)
            escaping = tuple(each for each in all_calls(inner) if all_reads[each] > inner_reads[each])
            function = Function(inner.params, rewritten_body(inner).body, rewriter.rewritten(escaping), inner.attrs)
            outputs = rewriter.apply(function, *rewriter.rewritten(call.args))
            replacements.update({value: rewriter.item(outputs, index) for index, value in enumerate(escaping)})
        return rewriter

    rewriter = rewritten_body(entry)
    return program.with_entry(Function(entry.params, rewriter.body, rewriter.rewritten(entry.result), entry.attrs))


def _count_reads(scope: Function) -> Counter[Value]:
    return Counter(values_in((*(call.args for call in all_calls(scope)), scope.result)))
