"""What a Plan knows of a hand-written kernel and of the problem that it solves. kernels/registry.py has the rest."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from rushlight import c_source
from rushlight.ir.sizes import Size


@dataclass(frozen=True, eq=False)
class CKernel:
    """`NAME(const NAME_args *, rl_size begin, rl_size end)` in `header`. Every argument is one word."""

    name: str
    header: str

    backend: ClassVar[str] = "CPU"
    scratch: ClassVar[str | None] = None  # the argument that each thread needs its own of
    has_parts: ClassVar[bool] = False  # It holds other kernels' arguments, with names such as "first.x".

    def grain(self, problem: Any, estimate: int) -> int:
        """The fewest units that are worth a thread. The estimate goes by the sizes of the examples."""
        return estimate

    @cached_property
    def fields(self) -> tuple[c_source.Field, ...]:
        return c_source.fields(self.header, f"{self.name}_args", self.has_parts)

    @property
    def can_fail(self) -> bool:
        return c_source.return_type(self.header, self.name) != "void"

    @property
    def check_header(self) -> str:
        """It declares what the kernel reads and writes, for a shared runtime to check."""
        return f"{self.header.rpartition('/')[0]}/checks.h"


@dataclass(frozen=True)
class Problem:
    """What a kernel is asked to compute: its operands, its result and its options."""

    @property
    def rows(self) -> Size:
        """The size on which the choice of kernel may turn at run time."""
        return 1

    @property
    def depth(self) -> Size:
        """How many adjacent products each sum takes."""
        return 0

    @property
    def multiply_adds(self) -> Size:
        return 0

    def mapped(self, change: Callable[[Any], Any]) -> Self:
        return replace(self, **{each.name: change(getattr(self, each.name)) for each in fields(self)})
