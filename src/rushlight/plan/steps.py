"""What a Plan is made of."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import torch

from rushlight.ir.nodes import Span
from rushlight.ir.sizes import Size
from rushlight.kernels import Kernel
from rushlight.plan.nests import Nest, Operation
from rushlight.plan.views import Buffer, View


@dataclass(frozen=True)
class Activation:
    """A function of one float that a kernel applies to its results while they are in cache."""

    operations: tuple[Operation, ...]


@dataclass(frozen=True)
class Extern:
    """A user's C function. Each tensor is (dtype, rank, is an output), or None for a null one; numbers follow them."""

    function: str
    source: str | None
    tensors: tuple[tuple[torch.dtype, int, bool] | None, ...]
    numbers: tuple[int | float, ...]


# A View is passed as the address of its first element, and None as a null pointer or zero.
Argument: TypeAlias = View | Size | float | Activation | None


@dataclass(frozen=True)
class Step:
    """One kernel call. The kernel can do any range of [0, work) without the rest."""

    kernel: Kernel | Nest | Extern
    work: Size
    arguments: Mapping[str, Argument]
    operator: str
    span: Span

    def buffers(self) -> Iterator[Buffer]:
        return (argument.buffer for argument in self.arguments.values() if isinstance(argument, View))


@dataclass(frozen=True)
class Plan:
    """Inputs and outputs are dense, row-major and the caller's. Other buffers are weights or workspace."""

    steps: list[Step]
    inputs: list[View]
    outputs: list[View]
