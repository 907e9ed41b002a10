"""Finds the chains of three steps that run better in strips."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise, takewhile

from rushlight.kernels.common.layer import Layer
from rushlight.kernels.strips import STRIPS, Chain
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Plan, Statement, Step


def fuse_strips(plan: Plan, machine: Machine) -> Plan:
    uses = Counter([*plan.buffers(), *(view.buffer for view in (*plan.outputs, *plan.state))])

    def hands_on(step: Step, reader: Step) -> bool:
        if not (isinstance(step.problem, Layer) and isinstance(reader.problem, Layer)):
            return False
        y, x = step.problem.y, reader.problem.x
        return bool(y.buffer is x.buffer and uses[y.buffer] == 2 and y.offset == x.offset == 0)

    body: list[Statement] = []
    for statement in plan.body:
        body.append(statement)
        steps = [each for each in body[-3:] if isinstance(each, Step)]
        is_chain = len(steps) == 3 and all(hands_on(*pair) for pair in pairwise(steps))
        if is_chain and machine.holds(STRIPS.name) and STRIPS.applies(Chain(*steps), machine):
            body[-3:] = _fused(steps, Planner(machine))
    return replace(plan, body=body)


def _fused(steps: list[Step], plan: Planner) -> list[Statement]:
    """It is charged to the module that holds all three."""
    paths = zip(*(step.span.module.split(".") for step in steps), strict=False)
    module = ".".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, paths))
    plan.operator, plan.span = steps[1].operator, replace(steps[1].span, module=module)
    plan.calls = [call for step in steps for call in step.calls]
    STRIPS.lower(plan, Chain(*steps))
    return plan.steps
