"""Hands the copies that turn a tensor over to the kernels that do so on vectors."""

from dataclasses import replace

import torch

from rushlight.ir.sizes import Size
from rushlight.kernels.transpose import TRANSPOSES, Transposition
from rushlight.machine.processors import Machine
from rushlight.plan.nests import Nest
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Block, Plan, Step, with_steps
from rushlight.plan.threads import views_of
from rushlight.plan.views import View


def block_transposes(plan: Plan, machine: Machine) -> Plan:
    def blocked(step: Step) -> Block:
        problem = _as_transposition(step)
        kernels = [
            each for each in TRANSPOSES if problem and machine.holds(each.name) and each.applies(problem, machine)
        ]
        if not (problem and kernels):
            return [step]
        planner = Planner(machine)
        planner.operator, planner.span, planner.calls = step.operator, step.span, step.calls
        kernels[0].lower(planner, problem)
        return planner.steps

    return replace(plan, body=with_steps(plan.body, blocked))


def _as_transposition(step: Step) -> Transposition | None:
    if not isinstance(step.kernel, Nest) or [each.op for each in step.kernel.operations] != ["load"]:
        return None
    y, x = views_of(step, step.kernel)
    if x.dtype != torch.float32 or x.buffer is y.buffer or x.rank > 5 or 1 not in x.strides or 1 not in y.strides:
        return None
    rows, columns = y.strides.index(1), x.strides.index(1)
    if rows == columns or x.strides[rows] == 0:
        return None
    order = [*(axis for axis in range(x.rank) if axis not in (rows, columns)), rows, columns]

    def stacked(view: View) -> View:
        shape: tuple[Size, ...] = (1,) * (5 - view.rank) + view.permuted(order).shape
        return view.permuted(order).broadcast(shape)

    return Transposition(stacked(x), stacked(y))
