"""Lets a product write over its residual, where nothing reads that afterwards. It saves a tensor, and its cache."""

from dataclasses import replace
from typing import Any

from rushlight.ir.sizes import same
from rushlight.kernels.common.layer import Layer
from rushlight.kernels.registry import Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.memory import lifetimes
from rushlight.plan.steps import Plan, Statement, Step, walk
from rushlight.plan.views import Buffer, View


def reuse_residuals(plan: Plan, machine: Machine) -> Plan:
    alive, moved = lifetimes(plan), dict[Buffer, Buffer]()
    for number, step in enumerate(walk(plan.body)):
        if not (isinstance(step, Step) and isinstance(step.kernel, Kernel) and step.kernel.overwrites_residual):
            continue
        assert isinstance(step.problem, Layer)
        y, residual = step.problem.y, step.problem.epilogue.residual
        if not (residual and {y.buffer, residual.buffer} <= alive.keys()):
            continue
        is_handed_on = alive[y.buffer].start == number == alive[residual.buffer][-1]
        is_alike = y.offset == residual.offset == 0 and same(y.buffer.count, residual.buffer.count)
        if is_handed_on and is_alike and list(step.buffers()).count(residual.buffer) == 1:
            moved[y.buffer] = moved.get(residual.buffer, residual.buffer)
    return replace(plan, body=_with_buffers(plan.body, moved)) if moved else plan


def _with_buffers(part: Any, moved: dict[Buffer, Buffer]) -> Any:
    if isinstance(part, View):
        return replace(part, buffer=moved.get(part.buffer, part.buffer))
    if isinstance(part, Step):
        return replace(part, arguments={name: _with_buffers(each, moved) for name, each in part.arguments.items()})
    if isinstance(part, Statement):
        return replace(part, **{name: _with_buffers(each, moved) for name, each in vars(part).items()})
    return [_with_buffers(each, moved) for each in part] if isinstance(part, list) else part
