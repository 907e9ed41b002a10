"""Hands the copies that turn a tensor over to the kernels that do so on vectors."""

from dataclasses import replace

import torch

from rushlight.ir.sizes import Size
from rushlight.kernels.quantized import INTERLEAVE
from rushlight.kernels.registry import Kernel
from rushlight.kernels.transpose import TRANSPOSES, Transposition
from rushlight.machine.processors import Machine
from rushlight.plan.nests import Nest
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Block, Plan, Step, with_steps
from rushlight.plan.threads import views_of
from rushlight.plan.views import View


def block_transposes(plan: Plan, machine: Machine) -> Plan:
    # A model with no integer layer must not come to need their backend.
    is_quantized = any(isinstance(each.kernel, Kernel) and each.kernel.backend == "QuantizedCPU" for each in plan.steps)
    by_dtype = {torch.float32: TRANSPOSES, torch.uint8: (INTERLEAVE,) * is_quantized}

    def blocked(step: Step) -> Block:
        problem = _as_transposition(step)
        if not problem:
            return [step]
        held = (each for each in by_dtype.get(problem.x.dtype, ()) if machine.holds(each.name))
        kernels = [each for each in held if each.applies(problem, machine)]
        if not kernels:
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
    if x.buffer is y.buffer or x.rank > 5 or 1 not in x.strides or 1 not in y.strides:
        return None
    rows, columns = y.strides.index(1), x.strides.index(1)
    if rows == columns or x.strides[rows] == 0:
        return None
    order = [*(axis for axis in range(x.rank) if axis not in (rows, columns)), rows, columns]

    def stacked(view: View) -> View:
        shape: tuple[Size, ...] = (1,) * (5 - view.rank) + view.permuted(order).shape
        return view.permuted(order).broadcast(shape)

    return Transposition(stacked(x), stacked(y))
