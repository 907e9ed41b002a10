"""Inlines methods, and drops the functions that nothing calls any more."""

from collections.abc import Collection, Mapping

from rushlight.ir.dead_code import without_dead_code
from rushlight.ir.inline import inline_with_record
from rushlight.ir.nodes import ATTRIBUTE, ENTRY, Call, Function, Operand
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.walk import globals_used


def flatten(functions: Mapping[str, Function], leaves: Collection[str]) -> dict[str, Function]:
    """Forks, wrapped functions and composites are not modules, and stay."""

    def keep(function: Function) -> bool:
        return function.attrs["module"] in leaves if "module" in function.attrs else bool(function.attrs)

    flat: dict[str, Function] = {}
    pending = [ENTRY]
    while pending:
        if (name := pending.pop()) not in flat:
            flat[name] = without_dead_code(_read_once(inline_with_record(functions[name], functions, keep)))
            pending += reversed(globals_used(flat[name]))
    return flat


def _read_once(function: Function) -> Function:
    """Two calls of one module read the same attributes."""
    seen: dict[tuple[Rewriter, Operand, str], Call] = {}

    def reuse(rewriter: Rewriter, call: Call) -> Operand:
        return seen.setdefault((rewriter, call.args[0], call.attrs["name"]), call) if call.callee is ATTRIBUTE else None

    return Rewriter(reuse).function(function)
