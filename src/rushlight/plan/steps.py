"""What a Plan is made of."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

import torch

from rushlight.ir.nodes import Call, Span
from rushlight.ir.sizes import Dimension, Size
from rushlight.plan.nests import Nest, Operation
from rushlight.plan.scalars import Scalar
from rushlight.plan.signatures import CKernel, Problem
from rushlight.plan.views import Buffer, View


@dataclass(frozen=True)
class Activation:
    """A function of one float that a kernel applies to its results while they are in cache."""

    operations: tuple[Operation, ...]
    calls: Sequence[Call] = field(default=(), compare=False)  # that it computes


class Parameter(NamedTuple):
    """Of a user's C function. An attribute is passed from memory, like a tensor. An absent tensor has no dtype."""

    name: str
    role: Literal["input", "output", "number", "list", "text"]
    dtype: torch.dtype | None
    rank: int
    length: int = 0  # of a list


@dataclass(frozen=True)
class Extern:
    """A user's C function. For parameter N, its step has the arguments `tensorN` and `sizeN_AXIS`."""

    function: str
    source: str | None
    parameters: tuple[Parameter, ...]


# A View is passed as the address of its first element, and None as a null pointer or zero.
Argument: TypeAlias = View | Size | float | Activation | None


@dataclass(frozen=True)
class Elementwise(Problem):
    """What a nest that reduces nothing was made from."""

    out: View
    value: Scalar


@dataclass(frozen=True)
class Step:
    """One kernel call. The kernel can do any range of [0, work) without the rest."""

    kernel: CKernel | Nest | Extern
    work: Size
    arguments: Mapping[str, Argument]
    operator: str
    span: Span
    calls: Sequence[Call] = ()  # all that it helps to compute
    problem: Problem = field(default_factory=Problem)  # without the values of its weights
    cycles: float = 0  # as a hand-written kernel estimates them, at the examples' sizes
    tile_shapes: frozenset[str] = frozenset()  # that its kernel uses, as kernels/common/tile_shapes.h names them

    def buffers(self) -> Iterator[Buffer]:
        return (argument.buffer for argument in self.arguments.values() if isinstance(argument, View))


@dataclass(frozen=True)
class Let:
    """Gives a size that depends on the data its value: a tensor's one element, or a formula. It must be in range."""

    dimension: Dimension
    value: View | Size

    def buffers(self) -> Iterator[Buffer]:
        return iter([self.value.buffer] if isinstance(self.value, View) else [])


@dataclass(frozen=True)
class Require:
    """The run fails where `truth` is 0."""

    truth: Size
    span: Span


@dataclass(frozen=True)
class Branch:
    test: Size
    yes: "Block"
    no: "Block"


@dataclass(frozen=True)
class Repeat:
    """Runs the body with the counter at 0, 1 and so on."""

    counter: Dimension
    count: Size
    body: "Block"


@dataclass(frozen=True)
class While:
    """`before` runs ahead of each test."""

    before: "Block"
    test: Size
    body: "Block"


Statement: TypeAlias = Step | Let | Require | Branch | Repeat | While
Block: TypeAlias = list[Statement]


def walk(block: Block) -> Iterator[Statement]:
    """Each statement, and after it those inside it."""
    for statement in block:
        yield statement
        for inner in vars(statement).values():
            if isinstance(inner, list) and not isinstance(statement, Step):
                yield from walk(inner)


def with_steps(block: Block, rewrite: Callable[[Step], Block]) -> Block:
    """With each step rewritten, those in branches and loops too."""

    def rewritten(statement: Statement) -> Block:
        if isinstance(statement, Step):
            return rewrite(statement)
        inner = {name: with_steps(each, rewrite) for name, each in vars(statement).items() if isinstance(each, list)}
        return [replace(statement, **inner)]  # type: ignore[arg-type]

    return [each for statement in block for each in rewritten(statement)]


@dataclass(frozen=True)
class Plan:
    """One entry point. Inputs and outputs are dense, row-major and the caller's, and `state` lasts between calls.

    Other buffers are weights or workspace. `leads` has the pairs (result, operand) that may share bytes while both are
    alive, if the result starts at least so many bytes before the operand. Their steps must do their work in order.
    """

    body: Block
    inputs: list[View]
    outputs: list[View]
    state: Sequence[View] = ()
    leads: Mapping[tuple[Buffer, Buffer], int] = field(default_factory=dict)

    @property
    def steps(self) -> list[Step]:
        """The kernel calls, those in branches and loops too."""
        return [each for each in walk(self.body) if isinstance(each, Step)]

    def buffers(self) -> Iterator[Buffer]:
        return (buffer for each in walk(self.body) if isinstance(each, Step | Let) for buffer in each.buffers())
