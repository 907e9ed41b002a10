"""Drops the calls that no output depends on. Captured calls are functional, so nothing else can observe them."""

from rushlight.ir.nodes import Function, Value
from rushlight.ir.types import NumberType
from rushlight.ir.walk import opened, reads


def without_dead_code(function: Function) -> Function:
    live: set[Value] = set(opened(function.result))
    for call in reversed(function.body):
        # A number read from a tensor is used by name in later sizes, where no edge shows it.
        if call in live or isinstance(call.type, NumberType):
            live.update([call], reads(call))
    return function.with_body([call for call in function.body if call in live], function.result)
