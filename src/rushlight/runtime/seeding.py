"""How a model file with noise is seeded: by an entry like any other, so that the runtime needs no function for it."""

from dataclasses import replace

import torch

from rushlight.emit.interface import Interface, Port
from rushlight.ir.noise.generator import WORD
from rushlight.loader.manifest import RUNTIME
from rushlight.lower.order import Compilation
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import scalar
from rushlight.plan.steps import Plan
from rushlight.plan.views import Buffer, View

SEEDING = Interface(RUNTIME, [], [Port("seed", "in_seed", WORD)], [], "seed")


def seeding_plan(job: Compilation) -> Plan:
    plan, given = Planner(job.machine), View.dense(Buffer(torch.int64, 1), ())
    seed, draws = job.generator
    plan.operator = "seed"
    plan.copy(seed, given)
    plan.store(draws, scalar(0, torch.int64))
    return Plan(plan.steps, [given], [], job.reset.state)


def reset_with_seed(job: Compilation) -> Plan:
    """A runtime's init only resets. So here that has to give the seed its first value too."""
    plan = Planner(job.machine)
    plan.operator = "reset"
    plan.store(job.generator[0], scalar(0, torch.int64))
    return replace(job.reset, body=[*job.reset.body, *plan.steps])
