"""Sizes that come from the data: the count of a mask, or an integer read from a tensor."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import sympy
import torch

from rushlight.errors import UnsupportedError
from rushlight.ir.builder import Builder
from rushlight.ir.detection import is_nms
from rushlight.ir.nodes import REQUIRE, Operand, Value, values_in
from rushlight.ir.sizes import LOWEST, Dimension, Size, at_most, blocks, simplified, upper_bound
from rushlight.ir.types import NoneType
from rushlight.torch_api import Max, Min, ValueRanges, expression_of, tree_leaves

aten = torch.ops.aten
SLICES = (aten.slice.Tensor, aten.slice_scatter.default)
SELECTS = (aten.select.int, aten.select_scatter.default)

_COUNTING = ("nonzero", "argwhere", "where.default", "masked_select", "unique", "index.Tensor")


class DataSizes:
    """Adds to `symbols` what each of PyTorch's symbols for such a size stands for."""

    def __init__(self, symbols: dict[sympy.Symbol, Size], ranges: Mapping[sympy.Symbol, ValueRanges[Any]]) -> None:
        self.symbols, self.ranges = symbols, ranges

    def new_in(self, example: object) -> list[sympy.Symbol]:
        sizes = (size for leaf in tree_leaves(example) for size in getattr(leaf, "shape", (leaf,)))
        known = (
            expression_of(size).xreplace(self.symbols)
            for size in sizes
            if isinstance(size, torch.SymInt | torch.SymBool)
        )
        found = {each for size in known for each in sympy.S(size).free_symbols if not isinstance(each, Dimension)}
        return sorted(found, key=str)

    def declare(self, symbol: sympy.Expr, low: int = LOWEST, high: int | None = None) -> Dimension:
        if known := self.ranges.get(symbol):
            low = low if math.isinf(known.lower) else max(low, int(known.lower))
            high = high if math.isinf(known.upper) else int(min(known.upper, math.inf if high is None else high))
        example = high if high is not None and (low >= 0 or high < 2) else 2
        dimension = self.symbols[symbol] = Dimension(f"u{len(self.symbols)}", min(low, 0), high, example)
        return dimension


def most_results(operator: object, args: Sequence[Operand]) -> int | None:
    """How many elements an operator that picks some can pick, if that is known."""
    if is_nms(operator):
        args = args[1:2]  # the scores
    elif not any(name in str(operator) for name in _COUNTING):
        return None
    tensors = [each.tensor_type for each in values_in(args[1] if operator is aten.index.Tensor else tuple(args))]
    with suppress(UnsupportedError):
        axes = zip_longest(*(reversed(each.shape) for each in tensors), fillvalue=1)
        return math.prod(max(map(upper_bound, sizes)) for sizes in axes)
    return None


def require(builder: Builder, truth: Size) -> None:
    if truth != 1:
        builder.add(NoneType(), REQUIRE, truth)


def settled_slice(x: Value, attrs: Mapping[str, Any]) -> tuple[dict[str, Any], Size]:
    """The slice's attributes with both ends counted from the start and inside the tensor, and its length."""
    size = x.tensor_type.shape[attrs["dim"]]
    start = _inside(attrs["start"] or 0, size, size)
    end = size if attrs["end"] is None else _inside(attrs["end"], size, size)
    return {**attrs, "start": start, "end": end}, blocks(simplified(Max(0, end - start)), attrs["step"])


def settled_select(builder: Builder, x: Value, attrs: Mapping[str, Any]) -> dict[str, Any]:
    size, index = x.tensor_type.shape[attrs["dim"]], attrs["index"]
    require(builder, simplified(Min(at_most(-size, index), at_most(index, size - 1))))
    return {**attrs, "index": _inside(index, size, size - 1)}


def _inside(index: Size, size: Size, last: Size) -> Size:
    if isinstance(index, int) and index >= 2**62:
        return last
    from_start = index if sympy.S(index).is_nonnegative else index + size * at_most(index, -1)
    return simplified(Max(0, Min(last, from_start)))
