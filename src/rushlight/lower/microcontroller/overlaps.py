"""On a microcontroller, lets a calibrated layer store its results over the inputs that it is done with.

A depthwise layer then runs in place, with a row or so to spare, and so does any other whose input ends with it.
"""

from collections.abc import Sequence
from dataclasses import replace

from rushlight.kernels.quantized.sweeps import Sweep
from rushlight.machine.processors import Machine
from rushlight.plan.memory import lifetimes
from rushlight.plan.steps import Let, Plan, Statement, Step, walk
from rushlight.plan.views import Buffer


def overlap_results(plan: Plan, machine: Machine) -> Plan:
    # Threads would take the rows out of order, and a model file may be run on any runtime's.
    if not machine.is_compact or machine.held_kernels is not None:
        return plan
    alive, statements = lifetimes(plan), list(walk(plan.body))
    straight = {id(each) for each in plan.body}
    leads = {}
    for result, life in alive.items():
        if not (id(statements[life.start]) in straight and Sweep.of(statements[life.start])):
            continue
        for operand in (each for each, other in alive.items() if other.start < life.start < other.stop <= life.stop):
            meanwhile = statements[life.start : alive[operand].stop]
            if (
                all(id(each) in straight for each in meanwhile)
                and (lead := lead_over(result, operand, meanwhile)) is not None
            ):
                leads[result, operand] = lead
    return replace(plan, leads=leads)


def lead_over(result: Buffer, operand: Buffer, statements: Sequence[Statement]) -> int | None:
    """None if any statement uses either buffer in a way that is not known."""
    lead, written = 0, 0
    for statement in statements:
        if not isinstance(statement, Step | Let) or {result, operand}.isdisjoint(statement.buffers()):
            continue
        if not (sweep := Sweep.of(statement)) or sweep.result.buffer is operand:
            return None
        if (first := sweep.first_read(operand)) is not None:
            lead = max(lead, written - first)
        if sweep.result.buffer is result:
            lead = max([lead, *(sweep.lead(name) for name, each in sweep.operands().items() if each.buffer is operand)])
            written = max(written, sweep.written)
    return lead
