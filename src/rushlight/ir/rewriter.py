"""Rebuilds a function call by call, offering each call to a rule."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import ITEM, Call, Function, Operand, Value, map_values, values_in
from rushlight.ir.walk import find_users

# Gets a call whose operands are already rewritten. Returns what replaces it, or None to keep it.
Rule = Callable[["Rewriter", Call], Operand]
Replacements = dict[Value, Operand]


class Rewriter(Builder):
    def __init__(self, rule: Rule | None = None, replacements: Replacements | None = None) -> None:
        super().__init__()
        self.rule = rule
        self.replacements = {} if replacements is None else replacements
        self._reads: Counter[Value] = Counter()

    def read_once(self, value: Operand) -> bool:
        """Whether the call at hand is the only reader of one of its operands."""
        return isinstance(value, Value) and self._reads[value] == 1

    def rewritten(self, operand: Operand) -> Any:
        return map_values(operand, self._rewritten_value)

    def _rewritten_value(self, value: Value) -> Operand:
        if isinstance(value, Function) and "extern" not in value.attrs:  # A body that C replaces is left as it is.
            return self.nested().function(value)
        return self.replacements.get(value, value)

    def nested(self) -> "Rewriter":
        """What rewrites a function literal."""
        return Rewriter(self.rule, self.replacements)

    def copy(self, call: Call) -> Call:
        return replace(call, callee=self.rewritten(call.callee), args=self.rewritten(call.args))

    def visit(self, call: Call) -> Operand:
        """What stands for a call in the new function."""
        if call.callee is ITEM and isinstance(call.args[0], tuple):
            return call.args[0][call.attrs["index"]]
        replacement = self.rule(self, call) if self.rule else None
        return self.append(call) if replacement is None or replacement is call else replacement

    def function(self, function: Function) -> Function:
        users = find_users(function)
        for old in function.body:
            self.span = old.span
            new = self.replacements[old] = self.visit(self.copy(old))
            for value in values_in(new):
                self._reads[value] += len(users[old])
            # A name stays with the result that it was given to, so a compiled value can be compared with the trace's.
            if isinstance(new, Call) and not new.name:
                new.name = old.name
        return function.with_body(self.body, self.rewritten(function.result))

    def inline(self, function: Function, args: Sequence[Operand]) -> Operand:
        """Visits a function's body here, on the given arguments, and returns its result."""
        inner = Rewriter(replacements=dict(zip(function.params, args, strict=True)))
        for old in function.body:
            self.span = old.span
            inner.replacements[old] = self.visit(inner.copy(old))
        return inner.rewritten(function.result)


def rewrite(function: Function, rule: Rule) -> Function:
    """Applies a rule to every call, those inside function literals included."""
    return Rewriter(rule).function(function)
