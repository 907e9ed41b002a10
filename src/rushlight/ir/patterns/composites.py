"""Replaces each occurrence of a pattern by a call of a composite function."""

import math
import sys
import warnings
from dataclasses import replace
from typing import Any

import torch

from rushlight.errors import Error, Note
from rushlight.ir.attributes import INT, Attribute, declared_attribute
from rushlight.ir.grouping import Group
from rushlight.ir.nodes import CONTROL_FLOW, Call, Function, Operand, Value, Var, type_of, values_in
from rushlight.ir.patterns.boundaries import flat_views, with_calls_inlined
from rushlight.ir.patterns.folding import folded_weights
from rushlight.ir.patterns.pattern import Opening, Pattern, PlainPattern, settings, short_name
from rushlight.ir.patterns.report import summary, why_nothing_matched
from rushlight.ir.patterns.search import Match, Search
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.usual_forms import evenly_padded

_NO_BOUNDS = {"min": -math.inf, "max": math.inf}


class NoMatchError(Error):
    pass


def group(program: Program, pattern: Pattern | Program, name: str) -> Program:
    """Replaces each occurrence of a pattern, across modules too, by a call of a function marked `composite=name`.

    It prints how many there were. An occurrence is left alone if a value inside it is read from outside, or if
    grouping it would form a cycle. A Pattern that matches nothing is an error, and a bare Program gets a warning.
    """
    for role, given, types in (("program", program, (Program,)), ("pattern", pattern, (Program, Pattern))):
        if not isinstance(given, types):
            raise Error(
                f"group takes a Program as its {role}, not a {type(given).__name__}: call rushlight.trace first"
            )
    if isinstance(pattern, Pattern):
        return _group_somewhere(program, pattern, name)
    try:
        return _group_somewhere(program, PlainPattern(pattern), name)
    except NoMatchError as error:  # Passes try such patterns on any model, and rely on getting it back.
        warnings.warn(str(error), Note, stacklevel=2)
        return program


def _group_somewhere(program: Program, pattern: Pattern, name: str) -> Program:
    if any(each.attribute == "padding" and short_name(each.call).startswith("conv") for each in pattern.openings):
        program = program.with_functions(lambda function: rewrite(function, _pad_evenly))
    searches, crossed = [], set[Call]()
    for view in flat_views(program):
        searches.append(search := Search(view.function, pattern))
        for match in search.matches:
            crossed |= view.crossed(match.calls, match.inputs, match.results(pattern))
    grouper = _Grouper(pattern, name)
    grouped = with_calls_inlined(program, crossed).with_functions(grouper.function)
    if not grouper.matches:
        raise NoMatchError(why_nothing_matched(name, program, pattern, searches))
    print(summary(name, pattern, grouper.matches, searches), file=sys.stderr)
    return grouped


def _pad_evenly(rewriter: Rewriter, call: Call) -> Any:
    padded = evenly_padded(rewriter, call)
    return None if padded is call else rewriter.append(padded)


class _Grouper:
    def __init__(self, pattern: Pattern, name: str) -> None:
        self.pattern, self.name, self.matches = pattern, name, list[Match]()

    def function(self, function: Function) -> Function:
        function = self._with_bodies_grouped(function)
        search = Search(function, self.pattern)
        matches = {match.results(self.pattern)[0]: match for match in search.matches}
        self.matches += search.matches
        return search.grouping.replaced(lambda rewriter, each: self._call(rewriter, each, matches[each.outputs[0]]))

    def _with_bodies_grouped(self, function: Function) -> Function:
        """Those of its branches and loops."""
        rewriter = Rewriter()
        for old in function.body:
            call = rewriter.copy(old)
            if call.callee in CONTROL_FLOW:
                call.args = tuple(self.function(arg) if isinstance(arg, Function) else arg for arg in call.args)
            rewriter.replacements[old] = rewriter.append(call)
        return function.with_body(rewriter.body, rewriter.rewritten(function.result))

    def _call(self, rewriter: Rewriter, occurrence: Group, match: Match) -> Any:
        """It takes the pattern's inputs, and then its constants. Across modules, it counts as the first one's."""
        if (first := occurrence.calls[0].span).module != rewriter.span.module:
            rewriter.span = first
        args: dict[Value, Operand] = {each: rewriter.rewritten(match.values.get(each)) for each in self.pattern.inputs}
        for layer, fold in match.folds.items():
            args |= zip(values_in(layer.args[1:]), folded_weights(rewriter, fold), strict=True)
        args |= {each: each for each in self.pattern.constants}
        return rewriter.call(self._composite(occurrence, match, args), *args.values())

    def _composite(self, occurrence: Group, match: Match, args: dict[Value, Operand]) -> Function:
        pattern, params = self.pattern, {each: Var(type_of(arg), each.name) for each, arg in args.items()}
        values: dict[Value, Operand] = {each: arg and params[each] for each, arg in args.items()}

        def own(wanted: Any, found: Any = None) -> Any:
            """The composite's operand for the pattern's. Numbers are the program's."""
            if isinstance(wanted, tuple):
                return tuple(map(own, wanted, found))
            if not isinstance(wanted, Value):
                return found
            return (
                values[wanted]
                if wanted in values or not isinstance(wanted, Call)
                else own(pattern.optional_calls[wanted])
            )

        body = []
        for wanted, (call, usual) in sorted(match.steps.items(), key=lambda item: occurrence.calls.index(item[1].call)):
            body.append(replace(call, args=own(wanted.args, usual.args)))
            values[wanted] = body[-1]
        results = tuple(map(own, pattern.outputs))
        attrs: dict[str, Any] = {"composite": self.name}
        if pattern.openings:
            attrs["attributes"] = tuple(tuple(_attribute(pattern, each, match)) for each in pattern.openings)
        return Function([*params.values()], body, results if len(results) > 1 else results[0], attrs)


def _attribute(pattern: Pattern, opening: Opening, match: Match) -> Attribute:
    wanted, name = opening
    if name is None:
        return Attribute(short_name(wanted), INT, int(wanted in match.steps))
    usual = pattern.usual[wanted]
    if wanted in match.steps:
        return declared_attribute(found := match.steps[wanted].usual, name, settings(found)[name])
    return declared_attribute(usual, name, _NO_BOUNDS[name] if usual.callee is torch.ops.aten.clamp.default else None)
