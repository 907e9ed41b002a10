"""Inlines the modules whose boundaries an occurrence crosses, and no others, so that it lies in one function."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from rushlight.ir.dead_code import without_dead_code
from rushlight.ir.nodes import ENTRY, Call, Function, Global, Operand, Value, values_in
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.walk import globals_used


class _Site(NamedTuple):
    """The program's call of a module, and what it became in the flat function."""

    call: Call
    inside: set[Call]
    args: set[Value]
    results: set[Value]


class FlatView:
    """A function with all its modules inlined, which remembers where each began and ended."""

    def __init__(self, function: Function, functions: Mapping[str, Function]) -> None:
        self._functions, self._body, self._sites = functions, list[Call](), list[_Site]()
        result = self._inline(function, function.params)
        self.function = without_dead_code(function.with_body(self._body, result))
        self.entered = {_callee_name(site.call) for site in self._sites}

    def _inline(self, function: Function, args: Iterable[Operand]) -> Operand:
        rewriter = Rewriter(replacements=dict(zip(function.params, args, strict=True)))
        rewriter.body = self._body
        for old in function.body:
            call, start = rewriter.copy(old), len(self._body)
            if isinstance(old.callee, Global) and _is_see_through(callee := self._functions[old.callee.name]):
                result = self._inline(callee, call.args)
                self._sites.append(_Site(old, {*self._body[start:]}, {*values_in(call.args)}, {*values_in(result)}))
            else:
                result = rewriter.visit(call)
            rewriter.replacements[old] = result
        return rewriter.rewritten(function.result)

    def crossed(self, calls: Collection[Call], inputs: Collection[Value], results: Collection[Call]) -> set[Call]:
        """The calls of modules that hold a part of an occurrence, or that hand on a value which it reads."""
        inner = set(calls).difference(results)

        def is_crossed(site: _Site) -> bool:
            if not (inner.isdisjoint(site.args) and inner.isdisjoint(site.results)):
                return True
            if site.inside.isdisjoint(calls):
                return any(each in site.args and each in site.results for each in inputs)
            return not site.inside.issuperset(calls)

        return {site.call for site in self._sites if is_crossed(site)}


def flat_views(program: Program) -> list[FlatView]:
    """Of the entry, and of each function that no other view shows."""
    views, entered = [], set[str]()
    for name, function in sorted(
        program.functions.items(), key=lambda item: (item[0] != ENTRY, "module" in item[1].attrs)
    ):
        if name not in entered:
            views.append(FlatView(function, program.functions))
            entered |= views[-1].entered
    return views


def with_calls_inlined(program: Program, calls: Collection[Call]) -> Program:
    def inlined(function: Function) -> Function:
        if not any(call in calls for call in function.body):
            return function
        rewriter = Rewriter()
        for old in function.body:
            call = rewriter.copy(old)
            rewriter.replacements[old] = (
                rewriter.inline(inlined(program.functions[_callee_name(old)]), call.args)
                if old in calls
                else rewriter.visit(call)
            )
        return without_dead_code(
            function.with_body(rewriter.body, rewriter.rewritten(function.result)), program.functions
        )

    kept: dict[str, Function] = {}
    pending = list(program.functions.keys() - set(map(_callee_name, calls)))
    while pending:
        if (name := pending.pop()) not in kept:
            kept[name] = inlined(program.functions[name])
            pending += globals_used(kept[name])
    return replace(program, functions={name: kept[name] for name in program.functions if name in kept})


def _is_see_through(function: Function) -> bool:
    """Forks and wrapped functions stay whole, as they do in `flatten`."""
    return ("module" in function.attrs or not function.attrs) and not function.type_params


def _callee_name(call: Call) -> str:
    assert isinstance(call.callee, Global)
    return call.callee.name
