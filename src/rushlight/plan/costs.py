"""What one run of a step computes and touches, at the examples' sizes."""

from math import prod

from rushlight.ir.sizes import typical
from rushlight.plan.nests import Nest
from rushlight.plan.steps import Step
from rushlight.plan.threads import scratch_of, views_of
from rushlight.plan.views import View


def flops(step: Step) -> int:
    """Those of its products, as the plain formula has them, whatever the kernel saves."""
    return 2 * typical(step.problem.multiply_adds)


def touched_bytes(step: Step) -> int:
    """An element that is read several times counts once."""
    if isinstance(step.kernel, Nest):
        views = views_of(step, step.kernel)
    else:
        views = [each for each in step.arguments.values() if isinstance(each, View) and each != scratch_of(step)]
    return sum(_distinct(view) * view.dtype.itemsize for view in views)


def _distinct(view: View) -> int:
    count = prod(typical(size) for size, stride in zip(view.shape, view.strides, strict=True) if stride != 0)
    return min(count, typical(view.buffer.count))
