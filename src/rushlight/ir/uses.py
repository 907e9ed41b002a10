"""Which operators a program calls, where, and what they were decomposed from."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

from rushlight.ir.nodes import Call, Function
from rushlight.ir.program import Program
from rushlight.ir.schema import operator_name
from rushlight.ir.walk import all_calls
from rushlight.torch_api import OpOverload


class Use(NamedTuple):
    module: str
    file: str  # its name alone, so that a built folder is the same wherever it was made
    line: int
    chain: tuple[str, ...]  # the operator that the model calls, then each that it was decomposed into


def uses_of(calls: Iterable[Call]) -> list[Use]:
    """A function literal stands for the calls in it."""
    uses = []
    for call in calls:
        span, own = call.span, operator_name(call.callee) if isinstance(call.callee, OpOverload) else ""
        if isinstance(call.callee, Function):
            uses += uses_of(all_calls(call.callee))
        elif chain := tuple(filter(None, (span.called, *span.origin, own))):
            uses.append(Use(span.module, PurePath(span.file).name, span.line, chain))
    return list(dict.fromkeys(uses))


def uses_in(program: Program) -> list[Use]:
    return uses_of(call for function in program.functions.values() for call in all_calls(function))
