"""The kernels that pass over each row of a matrix."""

from collections.abc import Mapping
from dataclasses import dataclass

from rushlight.ir.sizes import Size
from rushlight.plan.signatures import Problem
from rushlight.plan.steps import Argument
from rushlight.plan.views import View


@dataclass(frozen=True)
class Rows(Problem):
    """The elements of a row of x are adjacent, and y is dense. `options` has the kernel's further arguments."""

    x: View
    y: View
    options: Mapping[str, Argument]

    @property
    def rows(self) -> Size:
        return self.x.shape[0]
