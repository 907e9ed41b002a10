"""Makes every definition dominate its uses: a value read after its scope is an output of each scope that it crosses."""

from collections import Counter

from rushlight.ir.nodes import Function, Value, values_in
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Replacements, Rewriter
from rushlight.ir.walk import Visitor, all_calls


def scope_outputs(program: Program) -> Program:
    all_reads = _Reads(program.entry).counts
    replacements: Replacements = {}

    def rewritten_body(scope: Function) -> Rewriter:
        rewriter = Rewriter(replacements=replacements)
        for call in scope.body:
            rewriter.span = call.span
            if not isinstance(inner := call.callee, Function):
                replacements[call] = rewriter.append(rewriter.copy(call))
                continue
            # What forward returned comes first, then whatever got out some other way.
            inner_reads, returned = _Reads(inner).counts, tuple(values_in(inner.result))
            escaping = [each for each in all_calls(inner) if all_reads[each] > inner_reads[each]]
            outputs = (*returned, *(each for each in escaping if each not in returned))
            function = inner.with_body(rewritten_body(inner).body, rewriter.rewritten(outputs))
            results = rewriter.call(function, *rewriter.rewritten(call.args))
            replacements.update({value: rewriter.item(results, outputs.index(value)) for value in escaping})
        return rewriter

    rewriter = rewritten_body(program.entry)
    return program.with_entry(program.entry.with_body(rewriter.body, rewriter.rewritten(program.entry.result)))


class _Reads(Visitor):
    def __init__(self, scope: Function) -> None:
        self.counts: Counter[Value] = Counter()
        self.visit_function(scope)

    def visit_operand(self, value: Value) -> None:
        self.counts[value] += 1
        super().visit_operand(value)
