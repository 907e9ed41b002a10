"""The grouped matrix product of a mixture of experts. An expert that no row goes to costs nothing."""

from typing import Any

import torch

from rushlight.errors import UnsupportedError
from rushlight.ir.sizes import at_most, upper_bound
from rushlight.ir.types import TensorType
from rushlight.kernels.common.layer import Epilogue, Product
from rushlight.kernels.gemm import MATMUL
from rushlight.kernels.gemm.packing import pack
from rushlight.ops.elements import computed
from rushlight.ops.registry import FOREIGN_LOWERINGS, lowers
from rushlight.plan.padding import constant_pad
from rushlight.plan.planner import Planner, require_float32
from rushlight.plan.scalars import scalar
from rushlight.plan.steps import Repeat
from rushlight.plan.views import View


@lowers("_grouped_mm")
def _grouped_product(
    plan: Planner,
    out: TensorType,
    x: View,
    weights: View,
    ends: View | None,
    bias: View | None = None,
    out_dtype: Any = None,
) -> View:
    """Each group of rows, up to its end, is multiplied by its own matrix. Rows after the last group give zeros."""
    require_float32(x)
    if ends is None or bias or (x.rank, weights.rank) != (2, 3):
        raise UnsupportedError("only groups of rows, with a stack of matrices and no bias, are supported")
    result, groups = computed(plan, out, scalar(0, torch.float32)), weights.shape[0]
    if x.count == 0 or weights.count == 0:
        return result
    x, packed = plan.rows(x), pack(plan, weights.broadcast((1, *weights.shape)))
    bounds = constant_pad(plan, TensorType(ends.dtype, (groups + 1,)), ends, (1, 0), 0)
    group = plan.variable(0, upper_bound(groups) - 1)
    with plan.block() as steps:
        start, end, count = (plan.variable(0, upper_bound(x.shape[0])) for _ in range(3))
        plan.settle(start, bounds.selected(0, group))
        plan.settle(end, bounds.selected(0, group + 1))
        plan.settle(count, end - start)
        plan.require(at_most(end, x.shape[0]))
        rows, y = (each.sliced(0, start, count).broadcast((1, count, each.shape[1])) for each in (x, result))
        weight = weights.sliced(0, group, 1).moved(1, 2)
        MATMUL.lower(plan, Product(rows, weight, y, Epilogue(), packed.selected(1, group)))
    plan.steps.append(Repeat(group, groups, steps))
    return result


# What transformers exports in its place, unless the weights are bfloat16.
FOREIGN_LOWERINGS["transformers.grouped_mm_fallback"] = _grouped_product
