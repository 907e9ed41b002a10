"""Which steps several threads may share, and in how small pieces."""

from dataclasses import replace
from math import prod

from rushlight.c_source import ALIGNMENT
from rushlight.ir.sizes import Size, same, typical, upper_bound
from rushlight.plan.nests import Nest
from rushlight.plan.signatures import CKernel
from rushlight.plan.steps import Argument, Step
from rushlight.plan.views import View

# In elements that a plain loop passes over, a piece of work that repays the microsecond of handing it to a thread.
WORTH_SHARING = 16_000
CACHE_LINE = ALIGNMENT // 4  # in floats, and a multiple of every vector


def grain(step: Step) -> int:
    """The fewest units of work that are worth a thread, or 0 if one thread must do them all."""
    if not (
        isinstance(step.kernel, CKernel) or (isinstance(step.kernel, Nest) and _has_own_outputs(step, step.kernel))
    ):
        return 0
    units = max(-(-WORTH_SHARING * typical(step.work) // max(effort(step), 1)), 1)
    if isinstance(step.kernel, CKernel):
        return step.kernel.grain(step.problem, units)
    return units + -units % CACHE_LINE if step.kernel.strides[0][0] == 1 else units


def effort(step: Step) -> int:
    """Roughly, in elements that are read or written. A scalar loop's count twice, and a product's by its depth."""
    if isinstance(step.kernel, Nest):
        touched = prod(map(typical, extents_of(step, step.kernel))) * len(step.kernel.strides)
        return touched * (1 if step.kernel.vector_axis is not None else 2)
    touched = sum(typical(each.count) for each in step.arguments.values() if isinstance(each, View))
    return touched * max(typical(step.problem.depth) // 16, 2)


def _has_own_outputs(step: Step, nest: Nest) -> bool:
    """Whether each turn of the outermost loop writes places that no other writes or reads."""
    return nest.operations[-1].op != "put" and nest.strides[0][0] != 0 and not reads_what_it_stored(step, nest)


def extents_of(step: Step, nest: Nest) -> list[Size]:
    return [step.work, *(step.arguments[f"extent{axis}"] for axis in range(1, nest.outer_rank + nest.reduced_rank))]


def accesses_of(step: Step, nest: Nest) -> list[list[Argument]]:
    """Each one's start, and then its step along each axis."""
    given = step.arguments
    return [
        [given[f"at{access}"], *(given.get(f"step{access}_{axis}", stride) for axis, stride in enumerate(strides))]
        for access, strides in enumerate(nest.strides)
    ]


def views_of(step: Step, nest: Nest) -> list[View]:
    """The tensors that a nest writes and reads, each over all of its loops. The output comes first."""
    shape, accesses = tuple(extents_of(step, nest)), accesses_of(step, nest)
    return [replace(start, shape=shape, strides=tuple(steps)) for start, *steps in accesses if isinstance(start, View)]


def reads_what_it_stored(step: Step, nest: Nest) -> bool:
    """An element that reads only its own place, as an update in place does, cannot see another's store."""
    accesses = accesses_of(step, nest)
    out, *steps = accesses[0]
    assert isinstance(out, View)
    for operation in nest.operations:
        source, *own = accesses[operation.access or 0]
        if operation.op == "load" and isinstance(source, View) and source.buffer is out.buffer:
            is_same_place = same(source.offset, out.offset) and own == steps and 0 not in steps
            if operation.operands or nest.operations[-1].op == "put" or not is_same_place:
                return True
    return False


def scratch_of(step: Step) -> View | None:
    """What each thread needs its own of."""
    scratch = step.arguments[step.kernel.scratch] if isinstance(step.kernel, CKernel) and step.kernel.scratch else None
    return scratch if isinstance(scratch, View) else None


def scratch_bytes(step: Step) -> int:
    scratch = scratch_of(step)
    return upper_bound(scratch.buffer.count) * scratch.dtype.itemsize if scratch else 0
