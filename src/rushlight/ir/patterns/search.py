"""Finds a pattern's occurrences in one function, and the places that just miss being one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import torch

from rushlight.ir.grouping import Grouping
from rushlight.ir.nodes import ATTRIBUTE, ITEM, Call, Constant, Function, Operand, Span, Value, Var, type_of, values_in
from rushlight.ir.patterns.folding import LAYERS, Fold, fixed_values, fold_ending_at
from rushlight.ir.patterns.pattern import Opening, Pattern, settings, short_name
from rushlight.ir.schema import argument_names
from rushlight.ir.types import TensorType
from rushlight.ir.usual_forms import changes_nothing, usual_form

aten = torch.ops.aten
_COMMUTATIVE = (aten.add.Tensor, aten.mul.Tensor, aten.maximum.default, aten.minimum.default)


class Difference(NamedTuple):
    """Why a place with the pattern's operators is no occurrence. Leaving `name` open would mend it, if there is one."""

    reason: str
    span: Span
    name: str = ""


class Step(NamedTuple):
    """One of the program's calls, and its usual form with the operands in the pattern's order."""

    call: Call
    usual: Call


@dataclass(frozen=True)
class Match:
    """The keys are the pattern's values. An absent input stands for None, and an absent call has no step."""

    values: Mapping[Value, Operand] = field(default_factory=dict)
    steps: Mapping[Call, Step] = field(default_factory=dict)
    folds: Mapping[Call, Fold] = field(default_factory=dict)
    copies: tuple[Call, ...] = ()  # calls in between that change nothing
    differences: tuple[Difference, ...] = ()

    @property
    def calls(self) -> list[Call]:
        """All that the occurrence replaces."""
        folded = [step for fold in self.folds.values() for step in fold.steps]
        return [*(step.call for step in self.steps.values()), *folded, *dict.fromkeys(self.copies)]

    @property
    def inputs(self) -> list[Value]:
        return [each for wanted, found in self.values.items() if isinstance(wanted, Var) for each in values_in(found)]

    def results(self, pattern: Pattern) -> list[Call]:
        return [found for each in pattern.outputs if isinstance(found := self.values[each], Call)]

    def having(self, wanted: Value, found: Operand) -> Self:
        return replace(self, values={**self.values, wanted: found})

    def differing(self, reason: str, call: Call, name: str = "") -> Self:
        return replace(self, differences=(*self.differences, Difference(reason, call.span, name)))


class Search:
    """`matches` do not overlap, and `grouping` holds them. Of two that would, the larger wins, and else the earlier."""

    def __init__(self, function: Function, pattern: Pattern) -> None:
        self.grouping, self.matches = Grouping(function), list[Match]()
        self.furthest = 0, ""  # how many calls matched where the operators came closest, and how they parted there
        self._pattern, self._fixed = pattern, fixed_values(function)
        self._usual = {call: usual_form(call) for call in function.body}
        self._by_callee = defaultdict[object, list[Call]](list)
        for call, usual in self._usual.items():
            self._by_callee[usual.callee].append(call)
        self._misses = list[Match]()

        first, *others = pattern.outputs
        starts = [match for anchor in self._candidates(first) for match in self._call(first, anchor, Match())]
        for start in sorted(starts, key=lambda match: -len(match.calls)):
            if start.differences:
                self._misses += [whole] if (whole := next(self._completions(others, start), None)) else []
            else:
                any(map(self._take, self._completions(others, start)))

    def near_misses(self) -> list[Sequence[Difference]]:
        """What sets each apart from the pattern."""
        seen, found = {call for match in self.matches for call in match.calls}, list[Sequence[Difference]]()
        for miss in sorted(self._misses, key=lambda miss: len(miss.differences)):
            if miss.calls and seen.isdisjoint(miss.calls):
                seen.update(miss.calls)
                found.append(miss.differences)
        return found

    def _take(self, match: Match) -> bool:
        calls, results = match.calls, match.results(self._pattern)
        if len(set(calls)) < len(calls) or len(set(results).intersection(calls)) < len(self._pattern.outputs):
            return False
        if not match.differences and self.grouping.add(calls, results, match.inputs):
            self.matches.append(match)
            return True
        reason = self.grouping.obstacle(calls, results, match.inputs)
        self._misses.append(match.differing(reason, calls[-1]) if reason else match)
        return False

    def _candidates(self, wanted: Call) -> list[Call]:
        callee = self._pattern.usual[wanted].callee
        return [*self._usual] if wanted in self._pattern.optional_calls or callee in LAYERS else self._by_callee[callee]

    def _completions(self, outputs: Sequence[Call], match: Match) -> Iterator[Match]:
        if not outputs:
            yield match
            return
        for call in self._candidates(outputs[0]):
            for extended in self._value(outputs[0], call, match):
                yield from self._completions(outputs[1:], extended)

    def _value(self, wanted: Value, found: Operand, match: Match) -> Iterator[Match]:
        """Each way to extend `match` so that the pattern's value stands for the program's."""
        if wanted in match.values:
            if match.values[wanted] is found:
                yield match
        elif isinstance(wanted, Call):
            yield from self._call(wanted, found, match)
        elif isinstance(found, Value) if isinstance(wanted, Var) else _is_same_constant(wanted, found):
            yield match.having(wanted, found) if isinstance(wanted, Var) else match

    def _call(self, wanted: Call, found: Operand, match: Match) -> Iterator[Match]:
        callee, match = self._pattern.usual[wanted].callee, match.having(wanted, found)
        if isinstance(found, Call) and found in self._usual:
            if self._usual[found].callee is callee:
                yield from self._step(wanted, found, match)
            elif callee in LAYERS and (fold := fold_ending_at(found, self._fixed)):
                yield from self._folded(wanted, fold, match)
        if passed_on := self._pattern.optional_calls.get(wanted):
            absent = [each for each in values_in(wanted.args) if each is not passed_on]
            if all(match.values.get(each) is None for each in absent):
                yield from self._value(
                    passed_on, found, replace(match, values={**match.values, **dict.fromkeys(absent)})
                )

    def _folded(self, wanted: Call, fold: Fold, match: Match) -> Iterator[Match]:
        pattern = self._pattern
        if not pattern.folds_at_outputs and (wanted in pattern.outputs or not fold.is_batch_norm):
            return
        if not all(map(pattern.is_read_once, wanted.args[1:])):
            reason = f"a norm follows {short_name(wanted)}, and the pattern has no weight and bias to fold it into"
            match = match.differing(reason, fold.layer)
        if self._usual[fold.layer].callee is pattern.usual[wanted].callee:
            yield from self._step(wanted, fold.layer, replace(match, folds={**match.folds, wanted: fold}))

    def _step(self, wanted: Call, found: Call, match: Match) -> Iterator[Match]:
        usual, given = self._usual[found], self._pattern.usual[wanted]
        commutes = usual.callee in _COMMUTATIVE and usual.attrs.get("alpha", 1) == 1
        for args in (usual.args, usual.args[::-1])[: 1 + commutes]:
            step = Step(found, replace(usual, args=args))
            start = self._compared(wanted, step, replace(match, steps={**match.steps, wanted: step}))
            pairs = list(zip(argument_names(given), given.args, args, strict=True))
            if wanted in match.folds:  # It will have a bias, whether or not it had one.
                pairs = pairs[:2]
            yield from self._operands(found, pairs, start)

    def _compared(self, wanted: Call, step: Step, match: Match) -> Match:
        """With the differences in all but the tensors' sources."""
        pattern, found = self._pattern, settings(step.usual)
        for name, value in settings(pattern.usual[wanted]).items():
            if name in found and found[name] != value and Opening(wanted, name) not in pattern.openings:
                reason = f"{short_name(step.call)} has {name}={found[name]!r}, and the pattern {value!r}"
                match = match.differing(reason, step.call, name * (wanted.callee is not ITEM))
        for own, theirs in zip(map(type_of, wanted.args), map(type_of, step.usual.args), strict=True):
            if isinstance(own, TensorType) and isinstance(theirs, TensorType) and pattern.compares_dtypes:
                if theirs.dtype != own.dtype:
                    reason = f"{short_name(step.call)} reads {theirs.dtype}, and the pattern's {own.dtype}"
                    match = match.differing(reason, step.call)
                elif _is_residual(wanted, pattern) and theirs != step.call.type:
                    match = match.differing(f"{short_name(step.call)} broadcasts", step.call)
        return match

    def _operands(self, reader: Call, pairs: Sequence[tuple[str, Any, Any]], match: Match) -> Iterator[Match]:
        """Each pair has the schema's name for it, the pattern's operand and the program's."""
        if not pairs:
            yield match
            return
        for extended in self._operand(reader, *pairs[0], match):
            yield from self._operands(reader, pairs[1:], extended)

    def _operand(self, reader: Call, name: str, wanted: Any, found: Any, match: Match) -> Iterator[Match]:
        operator = short_name(reader)
        if isinstance(wanted, tuple) and isinstance(found, tuple) and len(wanted) == len(found):
            yield from self._operands(reader, [(name, *pair) for pair in zip(wanted, found, strict=True)], match)
        elif wanted is None:
            yield match if found is None else match.differing(f"{operator} has a {name}, and the pattern none", reader)
        elif isinstance(wanted, Var) and found is None and match.values.get(wanted) is None:
            is_open, match = wanted in self._pattern.optional_inputs, match.having(wanted, None)
            yield match if is_open else match.differing(f"{operator} has no {name}", reader, wanted.name)
        elif not isinstance(wanted, Value | tuple) and not isinstance(found, Value | tuple | None):
            yield match  # Numbers are compared with the attributes.
        elif isinstance(wanted, Value) and (matches := list(self._value(wanted, found, match))):
            yield from matches
        elif isinstance(wanted, Call) and found in self._usual and changes_nothing(found):
            yield from self._operand(reader, name, wanted, found.args[0], replace(match, copies=(*match.copies, found)))
        elif len(match.steps) > self.furthest[0]:
            parting = f"{operator} reads {_described(found)}, where the pattern has {_described(wanted)}"
            self.furthest = len(match.steps), f"in {reader.span}, {parting}"


def _is_residual(wanted: Call, pattern: Pattern) -> bool:
    """An optional call on several tensors, which in the pattern all have the shape of its result."""
    types = [each.type for each in values_in(wanted.args)]
    return wanted in pattern.optional_calls and len(types) > 1 and set(types) == {wanted.type}


def _is_same_constant(wanted: Value, found: Operand) -> bool:
    if not (isinstance(wanted, Constant) and isinstance(found, Constant)):
        return False
    return found.type == wanted.type and torch.equal(found.tensor, wanted.tensor)


def _described(operand: Operand) -> str:
    while isinstance(operand, Call) and operand.callee is ITEM:
        operand = operand.args[0]
    if isinstance(operand, Call) and isinstance(operand.callee, Value):
        attrs = getattr(operand.callee, "attrs", {})
        return f"the result of {attrs.get('composite') or attrs.get('extern') or operand.callee.name or 'a function'}"
    if isinstance(operand, Call):
        return "a weight" if operand.callee is ATTRIBUTE else f"the result of {short_name(operand)}"
    if isinstance(operand, tuple):
        return f"{len(operand)} tensors"
    return (
        f"the input {operand.name!r}"
        if isinstance(operand, Var)
        else "a constant"
        if isinstance(operand, Value)
        else repr(operand)
    )
