"""Spells as_strided and its relatives as plain views.

They address a tensor's storage, which no Value has. So the function is run on fake tensors, which lie in memory as
eager PyTorch's would. A call whose storage cannot be told that way stays as it is, and is refused.
"""

from contextlib import suppress
from typing import Any

import sympy
import torch

from rushlight.errors import UnsupportedError, quietly
from rushlight.ir.builder import Builder
from rushlight.ir.fake import FakeWorld, size_from_fake
from rushlight.ir.nodes import ITEM, Call, Constant, Function, Operand, Value, map_values, values_in
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.schema import invoke
from rushlight.ir.sizes import Dimension, Shape, Size, product, simplified, upper_bound
from rushlight.ir.types import TensorType
from rushlight.ops.views import STORAGE_OPERATORS
from rushlight.plan.views import Buffer, View, dense_strides
from rushlight.torch_api import FloorDiv, OpOverload, enable_python_dispatcher

aten = torch.ops.aten


def resolve_strides(function: Function) -> Function:
    if not any(call.callee in STORAGE_OPERATORS for call in function.body):
        return function
    layouts = _Layouts(function)

    def resolve(rewriter: Rewriter, call: Call) -> Operand:
        result = None
        if call.callee in STORAGE_OPERATORS:
            with suppress(UnsupportedError):
                result = _resolved(rewriter, call, layouts)
        layouts.run(call, result or call)
        return result

    return rewrite(function, resolve)


class _Layouts:
    """How each value would lie in memory, and which value's result first held that memory."""

    def __init__(self, function: Function) -> None:
        self.world = FakeWorld()
        self.fakes: dict[Value, Any] = {}
        self.owners: dict[torch.UntypedStorage, Value] = {}
        for param in function.params:
            self._define(param, self.world.fake(param))

    def run(self, call: Call, result: Value) -> None:
        for value in values_in(call.args):
            if isinstance(value, Constant) and value not in self.fakes:
                self._define(value, self.world.mode.from_tensor(value.tensor, static_shapes=True))
        with suppress(Exception), quietly(), enable_python_dispatcher(), self.world.mode:  # It then stays unknown.
            args = map_values(call.args, self.fakes.__getitem__)
            if call.callee is ITEM:
                self._define(result, args[0][call.attrs["index"]])
            elif isinstance(call.callee, OpOverload):
                attrs = {name: self.world.fake(value) for name, value in call.attrs.items()}
                self._define(result, invoke(call.callee, args, attrs))

    def _define(self, value: Value, fake: Any) -> None:
        self.fakes[value] = fake
        if isinstance(fake, torch.Tensor):
            self.owners.setdefault(fake.untyped_storage(), value)

    def view(self, value: Value) -> View:
        fake, type = self.fakes[value], value.tensor_type
        *strides, offset = (
            size_from_fake(each, self.world.symbols) for each in (*fake.stride(), fake.storage_offset())
        )
        return View(Buffer(type.dtype, type.count), type.shape, tuple(strides), offset)

    def storage(self, builder: Builder, value: Value) -> Any:
        """All the memory that the value is a view of, as a tensor of one axis."""
        if value not in self.fakes:
            raise UnsupportedError("its layout is not known")
        owner = self.owners[self.fakes[value].untyped_storage()]
        view = self.view(owner)
        if view.offset != 0 or not view.is_dense(view.order()) or view.dtype != value.tensor_type.dtype:
            raise UnsupportedError("no tensor holds all of its storage")
        in_order = builder.call(aten.permute.default, owner, view.order())
        return builder.call(aten.reshape.default, in_order, (view.count,))


def _resolved(builder: Builder, call: Call, layouts: _Layouts) -> Any:
    x, *others = values_in(call.args)
    storage, own = layouts.storage(builder, x), layouts.view(x)
    shape = call.attrs.get("size", call.tensor_type.shape)
    strides = call.attrs.get("stride", dense_strides(shape, range(len(shape))))
    offset = own.offset if call.attrs.get("storage_offset") is None else call.attrs["storage_offset"]
    if call.callee is not aten.as_strided_scatter.default:
        return _strided(builder, storage, shape, strides, offset)
    places = _strided(builder, builder.call(aten.arange.default, storage.type.count), shape, strides, offset)
    written = builder.call(aten._to_copy.default, others[0], dtype=own.dtype)
    storage = builder.call(aten.index_put.default, storage, (places,), written)
    return _strided(builder, storage, own.shape, own.strides, own.offset)


def _strided(builder: Builder, storage: Value, shape: Shape, strides: Shape, offset: Size) -> Any:
    """Each axis unfolds the last one into windows that are just wide enough for the axes still to come."""
    dtype = storage.tensor_type.dtype
    if product(shape) == 0:
        return builder.call(aten.full.default, shape, 0, dtype=dtype)
    steps = [(size, stride) for size, stride in zip(shape, strides, strict=True) if size != 1 and stride != 0]
    width = simplified(1 + sum((size - 1) * stride for size, stride in steps))
    if _may_be_positive(offset + width - storage.tensor_type.count):
        raise UnsupportedError("it may reach beyond the storage")
    span = {"dim": 0, "start": offset, "end": simplified(offset + width), "step": 1}
    x = builder.add(TensorType(dtype, (width,)), aten.slice.Tensor, storage, **span)
    for size, stride in steps:
        width = simplified(width - (size - 1) * stride)
        windows = TensorType(dtype, (*x.type.shape[:-1], size, width))
        x = builder.add(windows, aten.unfold.default, x, dimension=-1, size=width, step=stride)
    distinct = tuple(1 if stride == 0 else size for size, stride in zip(shape, strides, strict=True))
    x = builder.add(TensorType(dtype, distinct), aten.reshape.default, x, shape=distinct)
    return builder.add(TensorType(dtype, shape), aten.expand.default, x, size=shape, implicit=False)


def _may_be_positive(size: Size) -> bool:
    """Each quotient is spelled with its remainder, since 2 * (n // 2) - n has no useful bound until n cancels."""
    size = sympy.S(size)
    for number, quotient in enumerate(size.atoms(FloorDiv)):
        dividend, divisor = quotient.args
        if divisor.is_Integer and divisor > 0:
            remainder = Dimension(f"remainder{number}", 0, int(divisor) - 1, 0)
            size = size.xreplace({quotient: (dividend - remainder) / divisor})
    return upper_bound(simplified(size)) > 0
