"""The tensors in which ONNX's rules are written. Their methods add calls to a Graph, and work out each shape."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import sympy
import torch
from numpy.typing import NDArray

from rushlight.capture.onnx.extents import blocks, equal, extent, least, most
from rushlight.errors import Error
from rushlight.ir.nodes import Call, Constant, Value, values_in
from rushlight.ir.sizes import (
    Dimension,
    Shape,
    Size,
    dimensions_in,
    format_size,
    is_from_data,
    lower_bound,
    product,
    simplified,
)
from rushlight.ir.types import TensorType
from rushlight.torch_api import Max

if TYPE_CHECKING:
    from rushlight.capture.onnx.graph import Graph

aten = torch.ops.aten
_UNSIGNED = (torch.uint16, torch.uint32)  # PyTorch has no arithmetic for these.


class ShapeError(Error):
    """A node cannot run on tensors of these shapes, in ONNX Runtime either."""


@dataclass(eq=False)
class Tensor:
    """One that holds dynamic sizes, as a shape does, has them in `sizes`, and is computed only if it is needed."""

    graph: Graph
    type: TensorType
    _value: Value | None
    sizes: NDArray[Any] | None = None
    name: str = ""
    producer: Any = None  # the Node
    origins: frozenset[str] = field(default_factory=frozenset)  # the inputs whose values it depends on; "" for others
    range: tuple[int, int] | None = None  # of a loop's counter
    levels: Any = None  # of a quantized tensor: see rules/quantized.py
    is_widened: bool = False  # The file has it in a type of 8 bits or fewer that PyTorch lacks.

    @property
    def value(self) -> Value:
        if self._value or self.sizes is None:
            assert self._value
            return self._value
        parts = [self._element(each) for each in self.sizes.flat]
        return concatenated(parts, 0).reshape(self.shape).value

    def _element(self, size: Size) -> Tensor:
        count, divisor = map(simplified, sympy.fraction(sympy.together(size)))
        element = self.graph.full((1,), count, self.dtype)
        return element if divisor == 1 else element / self.graph.full((1,), divisor, self.dtype)

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return self.type.rank

    @property
    def dtype(self) -> torch.dtype:
        return self.type.dtype

    @property
    def count(self) -> Size:
        return self.type.count

    @property
    def data(self) -> torch.Tensor | None:
        """Of a constant."""
        return self._value.tensor if isinstance(self._value, Constant) else None

    @property
    def number(self) -> Any:
        """Of a constant with one element. Otherwise None."""
        return self.data.item() if self.data is not None and self.count == 1 else None

    def axis(self, axis: int, added: int = 0) -> int:
        if not -self.rank - added <= axis < self.rank + added:
            raise ShapeError(f"{self.type} has no axis {axis}")
        return axis % (self.rank + added)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return self.graph.call(name, self, *args, **kwargs)

    def shaped(self, shape: Sequence[Size], name: str, /, *args: Any, **kwargs: Any) -> Tensor:
        """A call whose result has this dtype and that shape. PyTorch would guess at what dynamic sizes allow."""
        result: Tensor = self.call(name, *args, type=TensorType(self.dtype, tuple(map(simplified, shape))), **kwargs)
        return result

    def like(self, name: str, /, *args: Any, **kwargs: Any) -> Tensor:
        return self.shaped(self.shape, name, *args, **kwargs)

    def to(self, dtype: torch.dtype) -> Tensor:
        type = TensorType(dtype, self.shape)
        return self if dtype == self.dtype else self.call("_to_copy", dtype=dtype, type=type)

    def reshape(self, shape: Sequence[Size]) -> Tensor:
        if (shape := tuple(map(simplified, shape))) == self.shape:
            return self
        problem = f"{self.type} cannot be reshaped to {TensorType(self.dtype, shape)}"
        self.graph.require(equal(self.count, product(shape)), problem)
        return self.shaped(shape, "reshape", shape)

    def unsqueeze(self, axis: int) -> Tensor:
        axis = self.axis(axis, 1)
        return self.reshape((*self.shape[:axis], 1, *self.shape[axis:]))

    def along(self, axis: int, rank: int) -> Tensor:
        """A vector, made to broadcast along an axis of a tensor of that rank."""
        return self.reshape((self.count, *[1] * (rank - 1 - axis % rank)) if self.count != 1 else ())

    def permute(self, *axes: int) -> Tensor:
        if axes == tuple(range(self.rank)):
            return self
        if isinstance(call := self._value, Call) and call.callee is aten.permute.default:
            return self.graph.tensor(*values_in(call.args)).permute(*(call.attrs["dims"][axis] for axis in axes))
        return self.shaped([self.shape[axis] for axis in axes], "permute", axes)

    def moved(self, axis: int, place: int) -> Tensor:
        axes = [each for each in range(self.rank) if each != self.axis(axis)]
        axes.insert(self.axis(place), self.axis(axis))
        return self.permute(*axes)

    def expand(self, shape: Sequence[Size]) -> Tensor:
        shape = tuple(shape)
        return self if shape == self.shape else self.fitted(shape).shaped(shape, "expand", shape)

    def fitted(self, shape: Sequence[Size]) -> Tensor:
        """With each size but 1 spelled as in a shape that it must broadcast to."""
        result = self
        for axis in range(-self.rank, 0):
            if self.shape[axis] != 1:
                result = result.sized(axis, shape[axis])
        return result

    def sized(self, axis: int, size: Size) -> Tensor:
        """The same tensor, whose axis must have that size."""
        if self.shape[axis] == size:
            return self
        for own, other in itertools.permutations((self.shape[axis], size)):
            if isinstance(own, Dimension) and not is_from_data(own, other) and dimensions_in(other) not in ([], [own]):
                self.graph.equalities.append((own, other))
        problem = f"axis {self.axis(axis)} of {self.type} must have size {format_size(size)}"
        self.graph.require(equal(self.shape[axis], size), problem)
        return self.slice(axis, 0, size)

    def slice(self, axis: int, start: Size, length: Size, step: int = 1) -> Tensor:
        if (shape := replaced(self.shape, axis, length)) == self.shape and start == 0 and step == 1:
            return self
        start = _never_negative(start)
        return self.shaped(shape, "slice.Tensor", self.axis(axis), start, simplified(start + length * step), step)

    def select(self, axis: int, index: Size) -> Tensor:
        axis = self.axis(axis)
        return self.shaped((*self.shape[:axis], *self.shape[axis + 1 :]), "select.int", axis, _never_negative(index))

    def split(self, axis: int, parts: int) -> list[Tensor]:
        length = blocks(self.shape[axis], parts)
        return [self.slice(axis, part * length, length) for part in range(parts)]

    def pad(self, before: Sequence[Size], after: Sequence[Size], value: Any = 0) -> Tensor:
        """The last axes. A negative amount crops, perhaps into the other side's padding."""
        by_axis = zip(self.shape[self.rank - len(before) :], before, after, strict=True)
        if any(extent(simplified(n + least(a, 0) + least(b, 0)))[0] < 0 < extent(most(a, b))[1] for n, a, b in by_axis):
            padded = self.pad([most(each, 0) for each in before], [most(each, 0) for each in after], value)
            return padded.pad([least(each, 0) for each in before], [least(each, 0) for each in after])
        amounts = [simplified(each) for pair in zip(before[::-1], after[::-1], strict=True) for each in pair]
        while amounts[-2:] == [0, 0]:
            del amounts[-2:]
        sizes = map(sum, zip(self.shape[self.rank - len(before) :], before, after, strict=True))
        shape = (*self.shape[: self.rank - len(before)], *sizes)
        return self.shaped(shape, "constant_pad_nd", amounts, value) if amounts else self

    def reduce(self, name: str, axes: Sequence[int], keeps: bool = True, **kwargs: Any) -> Tensor:
        axes = sorted({self.axis(each) for each in axes})
        shape = [1 if axis in axes else size for axis, size in enumerate(self.shape) if keeps or axis not in axes]
        return self.shaped(shape, name, axes, keeps, **kwargs) if axes else self

    def sum(self, axes: Sequence[int], keeps: bool = True) -> Tensor:
        wide = self.to(torch.int64) if self.dtype in _UNSIGNED else self
        return wide.reduce("sum.dim_IntList", axes, keeps, dtype=wide.dtype).to(self.dtype)

    def take(self, axis: int, indices: Tensor) -> Tensor:
        shape = (*self.shape[: (axis := self.axis(axis))], *indices.shape, *self.shape[axis + 1 :])
        return self.shaped(shape, "index.Tensor", (*[None] * axis, indices.to(torch.int64)))

    def clamp(self, low: Any = None, high: Any = None) -> Tensor:
        return self.like("clamp", low, high)

    def compare(self, name: str, other: Any) -> Tensor:
        return pointwise(f"{name}.{'Tensor' if isinstance(other, Tensor) else 'Scalar'}", self, other, is_test=True)

    def choose(self, yes: Any, no: Any) -> Tensor:
        """One of the two may be a number."""
        dtype = (yes if isinstance(yes, Tensor) else no).dtype
        operands = broadcast(self, *(x if isinstance(x, Tensor) else self.graph.full((), x, dtype) for x in (yes, no)))
        result: Tensor = self.graph.call("where.self", *operands[1:], type=TensorType(dtype, operands[0]))
        return result

    def __add__(self, other: Any) -> Tensor:
        return pointwise("add.Tensor", self, other)

    def __sub__(self, other: Any) -> Tensor:
        return pointwise("sub.Tensor", self, other)

    def __mul__(self, other: Any) -> Tensor:
        return pointwise("mul.Tensor", self, other)

    def __truediv__(self, other: Any) -> Tensor:
        return pointwise("div.Tensor", self, other)

    def __neg__(self) -> Tensor:
        return self.like("neg")

    def __and__(self, other: Tensor) -> Tensor:
        return pointwise("logical_and", self, other)

    def __or__(self, other: Tensor) -> Tensor:
        return pointwise("logical_or", self, other)

    def __matmul__(self, other: Tensor) -> Tensor:
        if other.rank == 2 and other.data is not None and self.dtype == torch.float32:
            return self.linear(other.permute(1, 0))
        a, b = self.unsqueeze(0) if self.rank == 1 else self, other.unsqueeze(1) if other.rank == 1 else other
        batch, depth = common_shape(a.shape[:-2], b.shape[:-2]), _simpler(a.shape[-1], b.shape[-2])
        a, b = a.sized(-1, depth), b.sized(-2, depth)
        a, b = a.fitted((*batch, *a.shape[-2:])), b.fitted((*batch, *b.shape[-2:]))
        result = a.shaped((*batch, a.shape[-2], b.shape[-1]), "matmul", b)
        return result.reshape((*batch, *a.shape[-2:-1] * (self.rank > 1), *b.shape[-1:] * (other.rank > 1)))

    def linear(self, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return self.sized(-1, weight.shape[1]).shaped((*self.shape[:-1], weight.shape[0]), "linear", weight, bias)


def replaced(shape: Shape, axis: int, size: Size) -> Shape:
    return tuple(simplified(size) if place == axis % len(shape) else each for place, each in enumerate(shape))


def _never_negative(index: Size) -> Size:
    """Lowering knows less of a size's range, and takes a negative index to count from the end."""
    return simplified(index if lower_bound(simplified(index)) >= 0 else Max(index, 0))


def _simpler(a: Size, b: Size) -> Size:
    """Of two sizes that must be equal."""
    return min(a, b, key=lambda size: (not isinstance(size, int), is_from_data(size), len(str(size))))


def common_shape(*shapes: Sequence[Size]) -> Shape:
    """A dynamic size does not broadcast, even where it happens to be 1: that call fails its check."""
    common: list[Size] = []
    for sizes in itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1):
        common.insert(0, 1)
        for size in sizes:
            common[0] = size if common[0] == 1 else common[0] if size == 1 else _simpler(common[0], size)
    return tuple(common)


def broadcast(*operands: Any) -> list[Any]:
    """Their common shape, and then each of them made to fit it."""
    shape = common_shape(*(each.shape for each in operands if isinstance(each, Tensor)))
    return [shape, *(each.fitted(shape) if isinstance(each, Tensor) else each for each in operands)]


def pointwise(name: str, x: Tensor, *others: Any, is_test: bool = False, **attrs: Any) -> Tensor:
    if x.dtype in _UNSIGNED:
        wide = (each.to(torch.int64) if isinstance(each, Tensor) else each for each in (x, *others))
        return pointwise(name, *wide, is_test=is_test, **attrs).to(torch.bool if is_test else x.dtype)
    shape, *operands = broadcast(x, *others)
    result: Tensor = x.graph.call(name, *operands, type=TensorType(torch.bool if is_test else x.dtype, shape), **attrs)
    return result


def concatenated(parts: Sequence[Tensor], axis: int) -> Tensor:
    parts, axis = [each for each in parts if each.count != 0] or parts[:1], parts[0].axis(axis)
    if len(parts) == 1:
        return parts[0]
    if len({each.rank for each in parts}) > 1:
        raise ShapeError(f"{' and '.join(str(each.type) for each in parts)} cannot be joined")
    for other in set(range(parts[0].rank)) - {axis}:
        parts = [each.sized(other, common_shape(*(part.shape[other:][:1] for part in parts))[0]) for each in parts]
    type = TensorType(parts[0].dtype, replaced(parts[0].shape, axis, sum(each.shape[axis] for each in parts)))
    result: Tensor = parts[0].graph.call("cat", parts, axis, type=type)
    return result


def stacked(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    return concatenated([each.unsqueeze(axis) for each in parts], axis)


def inside(index: Size, size: Size, low: Size, high: Size) -> Size:
    """An index that may count from the end, counted from the start and clamped."""
    first, last = extent(index)
    from_start = index if first >= 0 else index + size if last < 0 else index + size * least(1, most(-index, 0))
    return least(most(from_start, low), high)
