"""The record that each kernel has, and the choice among those that solve the same problem."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

import sympy
import torch

from rushlight.ir.sizes import Dimension, Size, at_most, dimensions_in
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import CKernel, Problem
from rushlight.plan.steps import Argument, Step
from rushlight.plan.views import Buffer, View

P = TypeVar("P", bound=Problem)
Arguments: TypeAlias = dict[str, Argument]

BACKENDS = ("CPU", "QuantizedCPU", "SparseCPU")  # Model files know them by place.
KERNELS: dict[str, "Kernel[Any]"] = {}

_WORTH_A_BRANCH = 1.5  # A second kernel brings its own code and weights, so it must be this much faster somewhere.
_SAMPLES = 1024  # between the ends of a dynamic size


@dataclass(frozen=True, eq=False)
class Kernel(CKernel, Generic[P]):
    """A subclass says where a kernel applies, what it costs, how it packs weights, and its units of work.

    It competes for the problems that it `solves`. One that has no rival is lowered by name.
    """

    solves: InitVar[Sequence["Choice[Any]"]] = ()

    dtype: ClassVar[torch.dtype | None] = torch.float32  # of the operators that use it. None is any.
    overwrites_residual: ClassVar[bool] = False  # It reads each element of one once, before it stores that element.
    operations_per_element: ClassVar[int] = 4

    def __post_init__(self, solves: Sequence["Choice[Any]"]) -> None:
        KERNELS[self.name] = self
        for choice in solves:
            choice.kernels.append(self)

    def applies(self, problem: P, machine: Machine) -> bool:
        """At every one of the problem's sizes."""
        return True

    def cycles(self, problem: P, machine: Machine) -> float:
        """An estimate, for a problem whose sizes are numbers. By default the kernel passes over its tensors."""
        elements = sum(math.prod(each.shape) for each in vars(problem).values() if isinstance(each, View))
        return machine.cycles(elements * self.operations_per_element)

    def prepare(self, plan: Planner, problem: P) -> P:
        """The same problem, with its operands laid out as the kernel reads them."""
        return problem

    def weights(self, plan: Planner, problem: P) -> Arguments:
        """The arguments that hold packed weights."""
        return {}

    def units(self, problem: P, machine: Machine) -> Size:
        """Any range of these can be computed without the rest."""
        return problem.rows

    def tile_shapes(self, problem: P, machine: Machine) -> set[str]:
        """Those in common/tile_shapes.h that are worth linking for it."""
        return set()

    def arguments(self, plan: Planner, problem: P) -> Arguments:
        """All the others."""
        raise NotImplementedError

    def lower(self, plan: Planner, problem: P) -> None:
        problem = self.prepare(plan, problem)
        given = self.weights(plan, problem) | self.arguments(plan, problem)
        if (units := self.units(problem, plan.machine)) != 0:
            arguments = {each.name: given.pop(each.name) for each in self.fields}
            assert not given, f"{self.name} takes no {', '.join(given)}"
            kept, cycles = problem.mapped(_without_values), self.cycles(at_sizes(problem), plan.machine)
            shapes = frozenset(self.tile_shapes(problem, plan.machine))
            plan.steps.append(Step(self, units, arguments, plan.operator, plan.span, plan.calls, kept, cycles, shapes))


@dataclass(frozen=True)
class Choice(Generic[P]):
    """The kernels that solve one kind of problem. Of two that cost the same, the one defined first is taken."""

    kernels: list[Kernel[P]] = field(default_factory=list)

    def cheapest(self, problem: P, machine: Machine) -> Kernel[P]:
        """At the examples' sizes."""
        return _cheapest(self._candidates(problem, machine), at_sizes(problem), machine)

    def lower(self, plan: Planner, problem: P) -> None:
        """By the cheapest kernel or, where that changes with a dynamic size, by a branch between two."""
        machine, kernels = plan.machine, self._candidates(problem, plan.machine)
        usual = _cheapest(kernels, at_sizes(problem), machine)
        rivals = [each for each in kernels if each.backend == usual.backend]  # Weights are never dense and sparse.
        if len(rivals) == 1 or not dimensions_in(problem.rows):
            return usual.lower(plan, problem)
        ends = _along(problem, 0), _along(problem, _SAMPLES)
        small, large = (_cheapest(rivals, end, machine) for end in ends)
        bearable = [_WORTH_A_BRANCH * best.cycles(end, machine) for best, end in zip((small, large), ends, strict=True)]
        for kernel in (usual, *rivals):
            if all(kernel.cycles(end, machine) <= most for end, most in zip(ends, bearable, strict=True)):
                return kernel.lower(plan, problem)
        pair = small, large
        turn = bisect_left(range(_SAMPLES), 1, key=lambda at: _cheapest(pair, _along(problem, at), machine) is large)
        ways = (partial(each.lower, plan, problem) for each in pair)
        return plan.either(at_most(problem.rows, _along(problem, turn - 1).rows), *ways)

    def _candidates(self, problem: P, machine: Machine) -> list[Kernel[P]]:
        """If a runtime holds none, packing goes on in order to name all that it lacks."""
        kernels = [each for each in self.kernels if each.applies(problem, machine)]
        return [each for each in kernels if machine.holds(each.name)] or kernels


def _cheapest(kernels: Sequence[Kernel[P]], problem: P, machine: Machine) -> Kernel[P]:
    return min(kernels, key=lambda each: each.cycles(problem, machine))


def _along(problem: P, sample: int) -> P:
    """At one of the sizes from the smallest to the largest, which grow by a constant factor."""

    def size(dimension: Dimension) -> int:
        low, high = max(dimension.low, 1), max(dimension.high or dimension.example, 1)
        return round(low * math.pow(high / low, sample / _SAMPLES))

    return at_sizes(problem, {each: size(each) for each in dimensions_in(problem.rows)})


def at_sizes(problem: P, sizes: Mapping[Dimension, int] | None = None) -> P:
    """With numbers for its shapes. Dimensions that are not given are as in the examples."""

    def settled(part: Any) -> Any:
        if isinstance(part, View):
            return replace(part, shape=tuple(map(settled, part.shape)))
        if not isinstance(part, sympy.Expr):
            return part
        given = {each: sympy.Integer((sizes or {}).get(each, each.example)) for each in part.free_symbols}
        return int(part.xreplace(given))

    return problem.mapped(settled)


def _without_values(part: Any) -> Any:
    """A step that kept its unpacked weights would hold them twice."""
    is_weight = isinstance(part, View) and part.buffer.data is not None
    return replace(part, buffer=Buffer(part.dtype, part.buffer.count)) if is_weight else part
