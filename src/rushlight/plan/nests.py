"""Loop nests as data. A nest says what is computed, and leaves sizes and strides to its arguments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch

from rushlight.ir.sizes import Shape, Size, same, simplified, typical
from rushlight.plan.scalars import COMPARISONS, MATH, Access, Scalar, in_order
from rushlight.plan.views import View

Stride = Literal[0, 1, "any"]
_ON_VECTORS = MATH | COMPARISONS | {"add", "sub", "mul", "div", "neg", "abs", "minimum", "maximum"}
_ON_VECTORS |= {"reduce_sum", "reduce_prod", "reduce_max", "reduce_min"}
_SHORT_ROW = 8


@dataclass(frozen=True)
class Operation:
    """One part of an expression. `operands` number earlier operations; `access` numbers an access of the nest."""

    op: str
    dtype: torch.dtype
    operands: tuple[int, ...] = ()
    literal: str = ""
    access: int | None = None
    varies: bool = False  # from one vector lane to the next


@dataclass(frozen=True)
class Nest:
    """Outer loops around reduced ones. Access 0 is the output's. Equal nests share one kernel."""

    outer_rank: int
    reduced_rank: int
    operations: tuple[Operation, ...]
    strides: tuple[tuple[Stride, ...], ...]  # by access and axis; only 0 and 1 are known to the kernel
    vector_axis: int | None
    is_scan: bool  # stores the reduction at every step


@dataclass(frozen=True)
class _Axis:
    extent: Size
    strides: Shape  # by access


def operations_of(
    result: Scalar, accesses: Sequence[Scalar] = (), varying: Sequence[Scalar] = ()
) -> tuple[Operation, ...]:
    """Numbers an expression, merging equal parts. `varying` lists the parts that vary whatever their operands do."""
    operations: dict[Operation, int] = {}
    numbers: dict[Scalar, int] = {}
    varies = set(varying)
    access_numbers = {part: number for number, part in enumerate(accesses, 1)}
    for part in in_order(result):
        if any(operand in varies for operand in part.operands):
            varies.add(part)
        operands = tuple(numbers[operand] for operand in part.operands)
        literal = repr(part.value) if part.op == "literal" else ""
        operation = Operation(part.op, part.dtype, operands, literal, access_numbers.get(part), part in varies)
        numbers[part] = operations.setdefault(operation, len(operations))
    return tuple(operations)


def is_vectorizable(operations: Sequence[Operation]) -> bool:
    """Vectors hold float32, or the outcome of a comparison, and are read from one address."""

    def fits(operation: Operation) -> bool:
        if operation.op == "load" and any(operations[number].varies for number in operation.operands):
            return False
        if operation.op == "put":  # A displacement that varies is an integer, and does not fit itself.
            return True
        inputs = [operations[number].dtype for number in operation.operands if operation.op != "load"]
        dtypes = {operation.dtype, *inputs}
        if operation.op in ("argument", "load", "cast", "where", "and", "or", "xor", "eq", "ne"):
            return dtypes <= {torch.float32, torch.bool}
        return operation.op in _ON_VECTORS and set(inputs) == {torch.float32}

    return operations[-1].dtype == torch.float32 and all(fits(each) for each in operations if each.varies)


def make_nest(out: View, value: Scalar, reduced: Sequence[int], is_scan: bool) -> tuple[Nest, Size, dict[str, Any]]:
    """The nest, its amount of work and its arguments. `out` has the nest's whole shape."""
    parts = [part for part in in_order(value) if part.access is not None]
    accesses = [Access(out.offset, out.strides), *(part.access for part in parts if part.access)]

    def axes(chosen: Sequence[int]) -> list[_Axis]:
        every = [
            _Axis(out.shape[a], tuple(access.strides[a] if access.strides else 0 for access in accesses))
            for a in chosen
        ]
        return _merged([axis for axis in every if axis.extent != 1])

    order = sorted(out.order(), key=lambda axis: out.strides[axis] == 1) if value.op == "put" else out.order()
    outer = axes([axis for axis in order if axis not in reduced]) or [_Axis(1, (1,) + (0,) * len(parts))]
    inner = axes(_by_first_load(reduced, parts))
    if not inner and any(part.op.startswith("reduce_") for part in in_order(value)):
        inner = [_Axis(1, (0,) * len(accesses))]
    if value.op == "load" and len(outer) > 1 and typical(outer[-1].extent) < _SHORT_ROW <= typical(outer[-2].extent):
        outer[-2:] = outer[-1], outer[-2]  # A copy is bound by its loop, so the longer one goes inside.

    loops = outer + inner
    vector_axis, operations = _vectorize(value, parts, loops, len(outer), is_scan)
    known = {len(loops) - 1, vector_axis}
    strides = tuple(
        tuple(_stride(axis.strides[access], place in known) for place, axis in enumerate(loops))
        for access in range(len(accesses))
    )
    nest = Nest(len(outer), len(inner), operations, strides, vector_axis, is_scan)

    arguments: dict[str, Any] = {f"extent{place}": axis.extent for place, axis in enumerate(loops) if place}
    for number, (access, buffer) in enumerate(
        zip(accesses, [out.buffer, *(part.buffer for part in parts)], strict=True)
    ):
        arguments[f"at{number}"] = access.offset if buffer is None else View(buffer, (), (), access.offset)
        for place, axis in enumerate(loops):
            if strides[number][place] == "any":
                arguments[f"step{number}_{place}"] = axis.strides[number]
    return nest, loops[0].extent, arguments


def _stride(stride: Size, may_be_one: bool) -> Stride:
    return 0 if stride == 0 else 1 if stride == 1 and may_be_one else "any"


def _by_first_load(axes: Sequence[int], parts: Sequence[Scalar]) -> list[int]:
    strides = next((part.access.strides for part in parts if part.op == "load" and part.access), ())
    return sorted(axes, key=lambda axis: -abs(typical(strides[axis]))) if strides else list(axes)


def _merged(axes: list[_Axis]) -> list[_Axis]:
    """Joins neighbouring loops that every access steps through as one."""
    merged: list[_Axis] = []
    for axis in axes:
        if merged and all(same(a, b * axis.extent) for a, b in zip(merged[-1].strides, axis.strides, strict=True)):
            axis = _Axis(simplified(merged.pop().extent * axis.extent), axis.strides)
        merged.append(axis)
    return merged


def in_fewest_loops(*views: View) -> list[View]:
    """Views of one shape, with the same elements in the same order."""
    every = (_Axis(size, tuple(view.strides[axis] for view in views)) for axis, size in enumerate(views[0].shape))
    axes = _merged([axis for axis in every if axis.extent != 1])
    shape = tuple(axis.extent for axis in axes)
    return [replace(view, shape=shape, strides=tuple(a.strides[n] for a in axes)) for n, view in enumerate(views)]


def _vectorize(
    value: Scalar, parts: list[Scalar], loops: list[_Axis], outer_rank: int, is_scan: bool
) -> tuple[int | None, tuple[Operation, ...]]:
    """Lanes run along the innermost reduced loop if it reads adjacent elements, else along adjacent outputs."""
    candidates = [outer_rank - 1] if loops[outer_rank - 1].strides[0] == 1 else []
    sums_along_output = loops[-1].strides[0] == 1 and any(part.op == "reduce_sum" for part in in_order(value))
    if len(loops) > outer_rank and 1 in loops[-1].strides[1:] and (sums_along_output or not is_scan):
        candidates.insert(0, len(loops) - 1)
    for axis in candidates:
        varying = [part for part, stride in zip(parts, loops[axis].strides[1:], strict=True) if stride != 0]
        varying += [part for part in in_order(value) if part.op.startswith("reduce_")]
        operations = operations_of(value, parts, varying)
        only_gathers = value.op == "load" and loops[axis].strides[-1] not in (0, 1)
        if is_vectorizable(operations) and not only_gathers:
            return axis, operations
    return None, operations_of(value, parts)
