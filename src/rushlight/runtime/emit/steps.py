"""What a model file says of each kind of step: the kernel's name, and its arguments in order."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from rushlight import c_source
from rushlight.errors import Error
from rushlight.ir.sizes import Size, typical
from rushlight.plan.nests import Nest
from rushlight.plan.steps import Activation, Extern, Step
from rushlight.plan.threads import accesses_of, extents_of, reads_what_it_stored
from rushlight.plan.views import View
from rushlight.runtime.emit.arithmetic import F32, function_name
from rushlight.runtime.emit.idioms import IDIOMS
from rushlight.runtime.emit.numbering import BOUND_FUNCTION, DTYPES, LOOP, OPERATIONS, Opcode
from rushlight.runtime.emit.recipes import Recipe, activation_recipe, loop_recipe

_FEW_LANES = 16
_MOST_TENSORS = c_source.constants("runtime/c/table.h")["RL_MOST_TENSORS"]

Word = View | Size | Recipe


class PackedStep(NamedTuple):
    kernel: str
    backend: str
    arguments: Sequence[Word]

    def opcodes(self) -> set[Opcode]:
        return {opcode for each in self.arguments if isinstance(each, Recipe) for opcode in each.opcodes()}

    def arithmetic(self) -> set[Opcode]:
        """The opcodes that each need a function of their own."""
        return {each for each in self.opcodes() if each.op not in OPERATIONS}


def packed_step(step: Step, arithmetic: Collection[str]) -> PackedStep:
    """`arithmetic` names the runtime's functions, of which the step takes any that are quicker than their parts."""
    idioms = tuple(name for name in IDIOMS if function_name(Opcode(name, F32, F32)) in arithmetic)
    if isinstance(step.kernel, Nest):
        return PackedStep(LOOP, "CPU", _loop(step, step.kernel, idioms))
    if isinstance(step.kernel, Extern):
        return PackedStep(BOUND_FUNCTION, "CPU", list(_bound_function(step, step.kernel)))
    return PackedStep(step.kernel.name, step.kernel.backend, [_word(each, idioms) for each in step.arguments.values()])


def operator_of(step: Step) -> str:
    """As the model calls it. A bound function goes by its own name."""
    called = step.span.called or (*step.span.origin, step.operator)[0]
    return step.operator if isinstance(step.kernel, Extern) else called.replace(".", "::", 1)


def _word(argument: View | Size | float | Activation | None, idioms: tuple[str, ...]) -> Word:
    if isinstance(argument, float):
        with np.errstate(over="ignore"):
            return int(np.float32(argument).view(np.int32))
    if isinstance(argument, Activation):
        return activation_recipe(argument, idioms)
    return 0 if argument is None else argument


def _loop(step: Step, nest: Nest, idioms: tuple[str, ...]) -> list[Word]:
    """As rl_loop_args has them."""
    extents = extents_of(step, nest)
    accesses, reads_output = accesses_of(step, nest), reads_what_it_stored(step, nest)
    is_sequential = reads_output and nest.vector_axis is None
    lane_axis = _lane_axis(nest, list(map(typical, extents)), reads_output or nest.operations[-1].op == "put")
    head = [loop_recipe(nest, lane_axis, idioms), nest.outer_rank, len(extents), lane_axis, int(is_sequential)]
    return [*head, *extents, *(word for access in accesses for word in access)]


def _lane_axis(nest: Nest, extents: list[int], keeps_order: bool) -> int:
    """The axis that the compiled loop would run along, unless it is short and another is longer."""
    last_outer, last = nest.outer_rank - 1, len(extents) - 1
    if keeps_order or any(each.op == "reduce_logsumexp" for each in nest.operations):
        return last_outer
    usual = last if nest.vector_axis is None else nest.vector_axis
    longest = max([usual, last, *range(nest.outer_rank)], key=extents.__getitem__)
    return usual if extents[usual] >= _FEW_LANES else longest


def _bound_function(step: Step, extern: Extern) -> Iterator[Word]:
    """Attributes are tensors here, and follow the other inputs."""
    inputs, outputs = list[list[Word]](), list[list[Word]]()
    for number, (_, role, dtype, rank, _) in enumerate(extern.parameters):
        sizes = [step.arguments[f"size{number}_{axis}"] for axis in range(rank)]
        address = step.arguments[f"tensor{number}"] or 0
        (outputs if role == "output" else inputs).append([address, DTYPES[dtype or torch.float32], rank, *sizes])
    if (count := len(extern.parameters)) > _MOST_TENSORS:
        raise Error(f"{extern.function} takes {count} tensors and attributes, and a runtime passes {_MOST_TENSORS}")
    yield len(inputs)
    yield from (word for tensor in (*inputs, *outputs) for word in tensor)
