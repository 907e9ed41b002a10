"""Collects the steps of a Plan. Operators lower by calling it."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight.errors import UnsupportedError
from rushlight.ir.nodes import Call, Span
from rushlight.ir.schema import operator_name
from rushlight.ir.sizes import LOWEST, Dimension, Shape, Size, equal, lower_bound, product, upper_bound
from rushlight.ir.types import TensorType
from rushlight.machine.processors import Machine
from rushlight.plan.nests import make_nest
from rushlight.plan.scalars import Scalar, load
from rushlight.plan.signatures import Problem
from rushlight.plan.steps import Block, Branch, Elementwise, Let, Require, Step
from rushlight.plan.views import Buffer, View, dense_strides

# Integers are compared and divided as int64, which rules out uint64.
_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint32, torch.uint16, torch.uint8)
DTYPES = (torch.float32, torch.float64, torch.bool, *_INTEGERS)


def check_dtype(dtype: torch.dtype) -> None:
    if dtype not in DTYPES:
        advice = "; compute in float32" if dtype.is_floating_point else ""
        raise UnsupportedError(f"{dtype} is not supported{advice}")


def require_float32(view: View) -> None:
    if view.dtype != torch.float32:
        raise UnsupportedError(f"it is computed only in float32, not {view.dtype}")


class Planner:
    """Layout is settled here: a kernel asks for the order that it needs, and gets a copy only if it must."""

    def __init__(self, machine: Machine, derived: dict[Hashable, View] | None = None) -> None:
        self.machine = machine
        self.steps: Block = []
        self.operator = ""
        self.span = Span()
        self.calls: Sequence[Call] = ()
        self.tied: set[View] = set()  # weights that a linear layer packs
        self.packed: dict[View, View] = {}
        self.spare_bytes = 0  # after each new tensor of bytes
        self.owned: set[Buffer] = set()  # what the block at hand may write over, once nothing reads it
        self.spare: View | None = None  # an operand of the call at hand that nothing reads afterwards
        self.nears_output = False  # whether the call at hand is best laid out as an output is
        self.layers_alike = 1  # the layer at hand, and those like it that follow
        # For that call's own result alone, in some order. It may have gaps, if it is a part of a concatenation.
        self.allocate_result: Callable[[Sequence[int] | None], View]
        self._derived = {} if derived is None else derived
        self._copies: dict[tuple[View, tuple[int, ...]], View] = {}
        self._known: set[Dimension] = set()
        self._variables = itertools.count()

    def enter(self, call: Call) -> None:
        """The steps from here on are charged to this call."""
        self.operator, self.span = operator_name(call.callee), call.span

    def allocate(self, type: TensorType, order: Sequence[int] | None = None) -> View:
        check_dtype(type.dtype)
        upper_bound(type.count)
        self.owned.add(buffer := Buffer(type.dtype, type.count + self.spare_bytes * (type.dtype == torch.uint8)))
        return View.dense(buffer, type.shape, order)

    def constant(self, array: NDArray[Any]) -> View:
        """Stores each element once, in whatever order they already lie."""
        distinct = array[*(slice(None) if stride else slice(1) for stride in array.strides), ...]
        order = sorted(range(array.ndim), key=lambda axis: -abs(distinct.strides[axis]))
        data = np.ascontiguousarray(distinct.transpose(order)).reshape(-1)
        buffer = Buffer(getattr(torch, data.dtype.name), data.size, data)
        return View.dense(buffer, distinct.shape, order).broadcast(array.shape)

    def zeros(self, count: int) -> View:
        return self.constant(np.zeros(count, np.float32))

    def derived(self, source: Hashable, make: Callable[[], NDArray[Any]]) -> View:
        """A constant that is made only once for all entries. `source` tells all that it depends on."""
        if source not in self._derived:
            self._derived[source] = self.constant(make())
        return self._derived[source]

    def forget(self, buffer: Buffer) -> None:
        """Drops what was made from the buffer's present values."""
        self._copies = {key: to for key, to in self._copies.items() if buffer not in (key[0].buffer, to.buffer)}
        self.packed = {key: to for key, to in self.packed.items() if key.buffer is not buffer}

    def store(self, out: View, value: Scalar, reduced: Sequence[int] = (), is_scan: bool = False) -> None:
        """Computes `value` for each element of `out`, which is broadcast along the axes that are reduced."""
        if product(size for axis, size in enumerate(out.shape) if is_scan or axis not in reduced) != 0:
            nest, work, arguments = make_nest(out, value.to(out.dtype), reduced, is_scan)
            problem = Problem() if reduced or is_scan else Elementwise(out, value.to(out.dtype))
            self.steps.append(Step(nest, work, arguments, self.operator, self.span, self.calls, problem))

    def copy(self, out: View, source: View) -> None:
        self.store(out, load(source.broadcast(out.shape)))

    def copied(self, view: View) -> View:
        result = self.allocate(
            TensorType(view.dtype, view.shape), view.order() if view.is_dense(view.order()) else None
        )
        self.copy(result, view)
        return result

    def writable(self, view: View) -> View:
        """The same tensor, to be changed: where it is, if its old value is of no more use."""
        if view != self.spare:
            return self.copied(view)
        self.forget(view.buffer)
        return view

    def assign(self, targets: Sequence[View], sources: Sequence[View]) -> None:
        """Copies as if all at once, since a source may lie in a target."""
        pairs = [(to, source) for to, source in zip(targets, sources, strict=True) if not to.is_same_place(source)]
        changing = {to.buffer for to, _ in pairs}
        for to, source in [(to, self.copied(each) if each.buffer in changing else each) for to, each in pairs]:
            self.copy(to, source)

    @contextmanager
    def block(self, owned: Sequence[View] = ()) -> Iterator[Block]:
        """Collects the steps of a branch or loop. Nothing that they make is relied on afterwards."""
        outer = self.steps, self.owned, self.packed, self._copies, self._known
        self.steps, self.owned = [], {view.buffer for view in owned}
        self.packed, self._copies, self._known = dict(self.packed), dict(self._copies), set(self._known)
        try:
            yield self.steps
        finally:
            self.steps, self.owned, self.packed, self._copies, self._known = outer

    def either(self, test: Size, yes: Callable[[], None], no: Callable[[], None]) -> None:
        """Lowers both ways, unless the test is settled already."""
        if lower_bound(test) == upper_bound(test):
            return yes() if upper_bound(test) else no()
        blocks = []
        for way in (yes, no):
            with self.block() as steps:
                way()
            blocks.append(steps)
        return self.steps.append(Branch(test, *blocks))

    def variable(self, low: int, high: int | None) -> Dimension:
        """A size that has no value until it is settled."""
        return Dimension(f"t{next(self._variables)}", low, high, high or 0)

    def settle(self, size: Size, value: View | Size) -> None:
        """Gives a size from the data its value or, if it has one, requires that the two are equal."""
        if isinstance(size, Dimension) and size.depends_on_data and size not in self._known:
            self.assume_settled([size])
            self.steps.append(Let(size, value))
            return
        if isinstance(value, View):
            self.settle(found := self.variable(LOWEST, None), value)
            value = found
        self.require(equal(size, value))

    def assume_settled(self, dimensions: Iterable[Dimension]) -> None:
        self._known.update(dimensions)

    def truth(self, test: View | Size) -> Size:
        """0 where a size, or a tensor's one element, is 0."""
        if not isinstance(test, View):
            return test
        if test.dtype != torch.bool:
            self.copy(flag := self.allocate(TensorType(torch.bool, test.shape)), test)
            test = flag
        self.settle(truth := self.variable(0, 1), test)
        return truth

    def require(self, truth: Size) -> None:
        if truth != 1:
            self.steps.append(Require(truth, self.span))

    def dense(self, view: View, order: Sequence[int] | None = None) -> View:
        """The same tensor with no gaps, and its axes in memory in `order`. Row-major by default."""
        order = tuple(range(view.rank) if order is None else order)
        if view.is_dense(order):
            return replace(view, strides=dense_strides(view.shape, order))
        if view.is_constant:
            data = np.ascontiguousarray(view.array().transpose(order))
            return View.dense(self.constant(data).buffer, view.shape, order)
        if (view, order) not in self._copies:
            self._copies[view, order] = self.allocate(TensorType(view.dtype, view.shape), order)
            self.copy(self._copies[view, order], view)
        return self._copies[view, order]

    def reshape(self, view: View, shape: Shape) -> View:
        if reshaped := view.reshaped(shape):
            return reshaped
        dense = self.dense(view)
        return replace(View.dense(dense.buffer, shape), offset=dense.offset)

    def rows(self, view: View) -> View:
        """As a matrix of the last axis, whose rows may lie apart but have adjacent elements."""
        shape = (product(view.shape[:-1]), view.shape[-1])
        return self.reshape(view if view.has_unit_stride() else self.dense(view), shape)
