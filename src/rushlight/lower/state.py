"""The buffers that last between calls."""

from collections.abc import Mapping

import numpy as np
import torch

from rushlight.errors import Error, UnsupportedError
from rushlight.ir.noise.generator import SEED
from rushlight.ir.types import TensorType
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import scalar
from rushlight.plan.steps import Plan
from rushlight.plan.views import View


def plan_state(initial: Mapping[str, torch.Tensor], machine: Machine) -> tuple[dict[str, View], Plan]:
    """Where each buffer lives, and the plan that gives each its initial value. Zeros take no room among the weights."""
    plan, state = Planner(machine), {}
    plan.operator = "reset"
    for name, tensor in initial.items():
        try:
            state[name] = plan.allocate(TensorType(tensor.dtype, tuple(tensor.shape)))
        except UnsupportedError as error:
            raise Error(f"the model updates {name!r}, and as state {error}") from None
        if name == SEED:  # It outlasts a reset.
            continue
        array = tensor.numpy(force=True)
        if np.ascontiguousarray(array).reshape(-1).view(np.uint8).any():
            plan.copy(state[name], plan.constant(array))
        else:
            plan.store(state[name], scalar(0, tensor.dtype))
    return state, Plan(plan.steps, [], [], list(state.values()))
