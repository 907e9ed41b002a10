"""Rounded weights widened one at a time, by a generated loop: an embedding's rows, or all of a small layer's."""

from dataclasses import replace

import torch

from rushlight.ir.quantized import GROUP, IN_QUADS, Rounded
from rushlight.kernels.quantized.packing import by_column, packed
from rushlight.ops.elements import computed
from rushlight.ops.quantized.conversions import Result
from rushlight.ops.registry import quantized
from rushlight.plan.loops import Loops
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, apply, checked, load, position, reinterpreted, where
from rushlight.plan.views import View


@quantized("embedding")
def _embedding(plan: Planner, out: Result, table: Rounded, indices: View, **attrs: object) -> View:
    """A table that is tied to a linear layer is read out of its panels. Any other has each row in one piece."""
    loops, width = Loops(out.type.shape), plan.machine.panel if table.is_tied else 1
    panels, column = packed(plan, table, width=width), loops.counter(indices.rank)
    row = checked(loops.read(indices, range(indices.rank)), len(table.qvalues))
    start = apply("quotient", row, width) * position(panels.strides[0])

    def stored(place: Scalar, run: int = 1, more: Scalar | int = 0) -> Scalar:
        """From a panel in which the rows take turns, each with a `run` of elements."""
        everything = replace(panels, shape=loops.shape, strides=(0,) * out.type.rank)
        return load(everything, start + (place * width + (row & width - 1)) * run + more)

    if table.scheme == "float16":
        value = _from_float16(stored(column))
    elif table.group:
        first = apply("quotient", column, GROUP) * (1 + GROUP // 8)
        word, pair = stored(first + 1 + apply("quotient", column & GROUP - 1, 8)), stored(first)
        qvalue = apply("shift_right", word, (column & 7) * 4) & 15
        if table.scheme == "int4":
            value = qvalue.to(torch.float32) * _as_float(pair & -0x10000) + _as_float(pair * 0x10000)
        else:
            value = (qvalue - 8).to(torch.float32) * _as_float(pair)
    else:
        is_dot = table.scheme in IN_QUADS
        qvalue = stored(apply("quotient", column, 4), 4, column & 3) if is_dot else stored(column, more=4 * width)
        value = qvalue.to(torch.float32) * loops.read(by_column(plan, table.scales.numpy()), [row])
    return computed(plan, out.type, value)


def widened_weight(plan: Planner, weight: Rounded) -> View:
    """With the outputs last, which is how float kernels want them."""
    shape, rank = weight.tensor_type.shape, weight.tensor_type.rank
    qvalues, loops = weight.qvalues.permute(order := (*range(2, rank), 1, 0)).contiguous(), Loops(shape)
    stored = plan.constant((qvalues.view(torch.int16) if weight.scheme == "float16" else qvalues).numpy())
    qvalue = loops.read(stored, order)
    if weight.scheme == "float16":
        value = _from_float16(qvalue)
    else:
        value = qvalue.to(torch.float32) * loops.read(plan.constant(weight.scales.numpy()), [0])
    return computed(plan, weight.tensor_type, value, order)


def _as_float(bits: Scalar) -> Scalar:
    return reinterpreted(bits, torch.float32)


def _from_float16(bits: Scalar) -> Scalar:
    """A finite one. Its exponent is moved by adding, since a subnormal product is slow or 0 on some processors."""
    size = bits.to(torch.int32) & 0x7FFF
    magnitude = where(size < 0x400, size.to(torch.float32) * 2.0**-24, _as_float(size * 0x2000 + (112 << 23)))
    return where(bits < 0, -magnitude, magnitude)
