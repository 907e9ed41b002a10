"""Finds where a pattern occurs, and makes each occurrence a composite function."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from rushlight.errors import Error
from rushlight.ir.grouping import Grouping
from rushlight.ir.nodes import ITEM, Call, Constant, Function, Value, Var, values_in
from rushlight.ir.program import Program
from rushlight.ir.walk import all_calls
from rushlight.torch_api import OpOverload

aten = torch.ops.aten
_COMMUTATIVE = (aten.add.Tensor, aten.mul.Tensor, aten.maximum.default, aten.minimum.default)

Match = dict[Value, Any]  # from the pattern's values to the program's


def group(program: Program, pattern: Program, name: str) -> Program:
    """Replaces each occurrence of a traced function by a call of a function marked `composite=name`.

    Operators and their attributes must be the pattern's; its inputs match any tensor. An occurrence is left alone if
    a value inside it is read from outside, or if grouping it would form a cycle.
    """
    for role, given in {"program": program, "pattern": pattern}.items():
        if not isinstance(given, Program):
            raise Error(
                f"group takes a Program as its {role}, not a {type(given).__name__}: call rushlight.trace first"
            )
    wanted = pattern.flatten(leaves=[]).entry
    outputs = [value for value in values_in(wanted.result) if isinstance(value, Call)]
    if not outputs or len(set(outputs)) < len(list(values_in(wanted.result))):
        raise Error("a pattern must return distinct tensors that it computes")
    if not all(isinstance(call.callee, OpOverload) or call.callee is ITEM for call in all_calls(wanted)):
        raise Error("a pattern holds operators only: trace a plain function that takes its weights as inputs")
    return program.with_functions(lambda function: _grouped(function, wanted.params, outputs, name))


def _grouped(function: Function, params: Sequence[Var], outputs: Sequence[Call], name: str) -> Function:
    grouping = Grouping(function)
    candidates = defaultdict(list)
    for call in function.body:
        candidates[call.callee].append(call)

    def completions(rest: Sequence[Call], match: Match) -> Iterator[Match]:
        if not rest:
            yield match
            return
        known = next((match[arg] for arg in values_in(rest[0].args) if isinstance(match.get(arg), Value)), None)
        for call in grouping.users[known] if known else candidates[rest[0].callee]:
            for extended in _matches(rest[0], call, match):
                yield from completions(rest[1:], extended)

    for anchor in candidates[outputs[0].callee]:
        for match in (whole for start in _matches(outputs[0], anchor, {}) for whole in completions(outputs[1:], start)):
            calls = [found for value, found in match.items() if isinstance(value, Call)]
            inputs = [match[param] for param in params if param in match]
            if len(set(calls)) == len(calls) and grouping.add(calls, [match[each] for each in outputs], inputs):
                break
    return grouping.grouped(name)


def _matches(wanted: Any, found: Any, match: Match) -> Iterator[Match]:
    """Each way to extend `match` so that the pattern's operand stands for the program's."""
    if isinstance(wanted, Value) and wanted in match:
        if match[wanted] is found:
            yield match
    elif isinstance(wanted, Call):
        yield from _call_matches(wanted, found, match)
    elif isinstance(wanted, Var):
        if isinstance(found, Value):
            yield {**match, wanted: found}
    elif isinstance(wanted, tuple) and isinstance(found, tuple) and wanted and found:
        for start in _matches(wanted[0], found[0], match):
            yield from _matches(wanted[1:], found[1:], start)
    elif _is_same_constant(wanted, found):
        yield match


def _is_same_constant(wanted: Any, found: Any) -> bool:
    if isinstance(wanted, Constant) and isinstance(found, Constant):
        return found.type == wanted.type and torch.equal(found.tensor, wanted.tensor)
    return bool(found == wanted)


def _call_matches(wanted: Call, found: Any, match: Match) -> Iterator[Match]:
    if isinstance(found, Call) and found.callee is wanted.callee and found.attrs == wanted.attrs:
        commutes = wanted.callee in _COMMUTATIVE and wanted.attrs.get("alpha", 1) == 1
        for args in (found.args, found.args[::-1])[: 1 + commutes]:
            yield from _matches(wanted.args, args, {**match, wanted: found})
