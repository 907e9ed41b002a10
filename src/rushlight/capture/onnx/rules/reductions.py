"""Sums, extremes and their running forms."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from rushlight.capture.onnx import known
from rushlight.capture.onnx.extents import extent
from rushlight.capture.onnx.node import Node, rule
from rushlight.capture.onnx.tensors import Tensor
from rushlight.ir.types import TensorType


def _extreme(name: str, x: Tensor, axes: Sequence[int], keeps: bool) -> Tensor:
    """Of nothing, it is the other end of the dtype."""
    if x.dtype == torch.bool:
        return x.reduce("any.dims" if name == "amax" else "all.dims", axes, keeps)
    ends = (-math.inf, math.inf) if x.dtype.is_floating_point else (torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max)
    extra = [int(axis in axes and extent(size)[0] == 0) for axis, size in enumerate(x.shape)]
    return x.pad([0] * x.rank, extra, ends[name == "amin"]).reduce(name, axes, keeps)


def _product(x: Tensor, axes: Sequence[int], keeps: bool) -> Tensor:
    for axis in sorted(axes, reverse=True):
        shape = (*x.shape[:axis], *[1] * keeps, *x.shape[axis + 1 :])
        x = x.shaped(shape, "prod.dim_int", axis, keeps, dtype=x.dtype)
    return x


def _in_floats(function: Callable[..., Tensor], x: Tensor, axes: Sequence[int], keeps: bool) -> Tensor:
    return function(x if x.dtype.is_floating_point else x.to(torch.float64), axes, keeps).to(x.dtype)


def _log_sum_exp(x: Tensor, axes: Sequence[int], keeps: bool) -> Tensor:
    return x.reduce("logsumexp", axes, keeps) if x.count != 0 else x.sum(axes, keeps).like("log")


def _reduce(
    function: Callable[..., Tensor],
    node: Node,
    x: Tensor,
    axes: Any = None,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    given = [] if isinstance(axes, Tensor) and axes.count == 0 else [*map(x.axis, known.numbers(axes))]
    return function(x, sorted({*given} or range(0 if noop_with_empty_axes else x.rank)), bool(keepdims))


_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "Sum": Tensor.sum,
    "Prod": _product,
    "Max": partial(_extreme, "amax"),
    "Min": partial(_extreme, "amin"),
    "Mean": partial(_in_floats, lambda x, *where: x.reduce("mean.dim", *where)),
    "L1": lambda x, *where: x.like("abs").sum(*where),
    "L2": partial(_in_floats, lambda x, *where: (x * x).sum(*where).like("sqrt")),
    "SumSquare": lambda x, *where: (x * x).sum(*where),
    "LogSum": partial(_in_floats, lambda x, *where: x.sum(*where).like("log")),
    "LogSumExp": partial(_in_floats, _log_sum_exp),
}
for _name, _function in _REDUCTIONS.items():
    rule(f"Reduce{_name}")(partial(_reduce, _function))


def place_of(name: str, node: Node, x: Tensor, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    axis = x.axis(axis)
    type = TensorType(torch.int64, (*x.shape[:axis], *[1] * keepdims, *x.shape[axis + 1 :]))
    found: Tensor = (x.like("flip", [axis]) if select_last_index else x).call(name, axis, bool(keepdims), type=type)
    return -found + (x.shape[axis] - 1) if select_last_index else found


rule("ArgMax")(partial(place_of, "argmax"))
rule("ArgMin")(partial(place_of, "argmin"))


def _running(name: str, node: Node, x: Tensor, axis: Tensor, reverse: int = 0, exclusive: int = 0) -> Tensor:
    along = x.axis(known.number(axis))
    x = x.like("flip", [along]) if reverse else x
    if exclusive:
        shift = [int(each == along) for each in range(x.rank)]
        x = x.pad(shift, [0] * x.rank, int(name == "cumprod")).slice(along, 0, x.shape[along])
    x = x.like(name, along, dtype=x.dtype)
    return x.like("flip", [along]) if reverse else x


rule("CumSum")(partial(_running, "cumsum"))
rule("CumProd")(partial(_running, "cumprod"))


@rule("LogCumSumExp")
def _running_log_sum(node: Node, x: Tensor, axis: int = 0) -> Tensor:
    return x.like("logcumsumexp", x.axis(axis))
