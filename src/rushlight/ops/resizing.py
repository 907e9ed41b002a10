"""Resizing, an axis at a time. A small nest lists where each output reads and by what weights, and another does so.

Positions are rounded exactly as PyTorch rounds them: along a long axis, one unit in the last place is a visible shift.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import sympy
import torch

from rushlight.ir.sizes import Size, product, same, simplified, typical
from rushlight.ir.types import TensorType
from rushlight.kernels.common.window import channels_last_order
from rushlight.kernels.registry import Kernel
from rushlight.kernels.resampling import RESIZE, RESIZE_PIXELS, Resizing, Taps
from rushlight.ops.elements import computed
from rushlight.ops.registry import lowers
from rushlight.plan import scalars
from rushlight.plan.loops import Loops
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, apply, load, position, scalar, where
from rushlight.plan.views import View
from rushlight.torch_api import FloorDiv

_UNUSED = -1  # in place of a tap's position
_MOST_UNROLLED = 4
_FEW_CHANNELS = 4


@dataclass(frozen=True)
class Filter:
    """`weight` is a function of the distance, which is not negative. `width` is how many pixels it spans."""

    width: int
    weight: Callable[[Scalar], Scalar]


def _cubic(sharpness: float, x: Scalar) -> Scalar:
    near, far = (x * (sharpness + 2) - (sharpness + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * sharpness
    return where(x < 1, near, where(x >= 2, 0, far))


def _lanczos(x: Scalar) -> Scalar:
    angle = x * math.pi
    return where(x.equals(0), 1, where(x >= 3, 0, apply("sin", angle) * apply("sin", angle / 3) * 3 / (angle * angle)))


LINEAR = Filter(2, lambda x: apply("maximum", 1 - x, 0))
CUBIC = Filter(4, partial(_cubic, -0.75))


@dataclass(frozen=True)
class _Axis:
    number: int
    size: Size
    outputs: Size
    factor: float | None
    aligns_corners: bool
    dtype: torch.dtype  # in which positions are computed

    def step(self) -> Scalar:
        """How far apart the outputs are, in input pixels."""
        if self.aligns_corners:
            gaps = scalar(self.outputs - 1, self.dtype)
            return where(gaps > 0, position(self.size - 1).to(self.dtype) / gaps, 0)
        if self.factor:
            return scalar(1 / self.factor, self.dtype)
        return position(self.size).to(self.dtype) / position(self.outputs).to(self.dtype)

    def centre(self, output: Scalar, shift: float = 0) -> Scalar:
        """Doubles make it round once, whether or not the compiler would fuse a multiply and an add."""
        return ((output.to(torch.float64) + 0.5) * self.step().to(torch.float64) + shift).to(self.dtype)

    def clamped(self, place: Scalar) -> Scalar:
        return apply("minimum", apply("maximum", place, 0), position(self.size - 1))

    def keeps_size(self, times: int = 1) -> Scalar:
        return position(self.outputs).equals(position(self.size * times))


@dataclass(frozen=True)
class _Taps:
    """Each is [output, tap]."""

    places: View
    weights: View


def _axes(
    x: View, out: TensorType, dtype: torch.dtype, output_size: Any, align_corners: bool = False, **scales: Any
) -> list[_Axis]:
    """Factors come as one list, or as one attribute for each axis."""
    factors = (scales["scale_factors"] or [None] * (x.rank - 2)) if "scale_factors" in scales else scales.values()
    return [_Axis(n, x.shape[n], out.shape[n], each, align_corners, dtype) for n, each in enumerate(factors, 2)]


def _stored(plan: Planner, loops: Loops, value: Scalar) -> View:
    return computed(plan, TensorType(value.dtype, loops.shape), value)


def _may_use(kernel: Kernel[Resizing], plan: Planner, out: TensorType) -> bool:
    is_image = out.rank == 4 and out.dtype == torch.float32 and out.count != 0
    return is_image and plan.machine.holds(kernel.name) and not plan.machine.is_compact


def _as_planes(plan: Planner, x: View, out: TensorType) -> View | None:
    """As [plane, row, column], unless it has enough adjacent channels to run on vectors."""
    if not _may_use(RESIZE, plan, out) or not (x.strides[3] == 1 or typical(x.shape[1]) <= _FEW_CHANNELS):
        return None
    return plan.reshape(x if x.strides[3] == 1 else plan.dense(x), (product(x.shape[:2]), *x.shape[2:]))


def _by_kernel(plan: Planner, planes: View, out: TensorType, down: Taps, across: Taps) -> View:
    y = plan.allocate(out)
    RESIZE.lower(plan, Resizing(planes, plan.reshape(y, (planes.shape[0], *out.shape[2:])), down, across))
    return y


def _nearest(is_exact: bool, plan: Planner, out: TensorType, x: View, **attrs: Any) -> View:
    def sources(axis: _Axis) -> View:
        loops = Loops((axis.outputs,))
        output = loops.counter(0)
        place = (axis.centre(output) if is_exact else output.to(axis.dtype) * axis.step()).to(torch.int64)
        if axis.factor not in (None, 1, 2) and not is_exact and out.rank == 4:
            # On small images, PyTorch overlooks a factor that leaves the size the same or doubles it.
            plain = where(axis.keeps_size(), output, where(axis.keeps_size(2), apply("quotient", output, 2), place))
            place = where(position(sum(out.shape[2:])) <= 128, plain, place)
        return _stored(plan, loops, axis.clamped(place))

    axes = _axes(x, out, torch.float32, **attrs)
    loops, tables = Loops(out.shape), list(map(sources, axes))
    if planes := _as_planes(plan, x, out):
        return _by_kernel(plan, planes, out, *(Taps(plan.reshape(each, (each.count, 1)), None) for each in tables))
    places = [loops.read(table, [axis.number]) for axis, table in zip(axes, tables, strict=True)]
    plan.store(result := plan.allocate_result(x.order()), loops.read(x, (0, 1, *places)))
    return result


def _interpolating(filter: Filter, plan: Planner, axis: _Axis) -> _Taps:
    """The filter's own width of neighbours. Past the border, the edge repeats."""
    loops = Loops((axis.outputs, filter.width))
    output, tap = loops.counter(0), loops.counter(1) - (filter.width // 2 - 1)
    source = output.to(axis.dtype) * axis.step() if axis.aligns_corners else axis.centre(output, -0.5)
    if filter is LINEAR:
        source = where(axis.keeps_size(), output.to(axis.dtype), apply("maximum", source, 0))
    before = apply("minimum", source.to(torch.int64) - (source < 0).to(torch.int64), position(axis.size - 1))
    distance = apply("minimum", source - before.to(axis.dtype), 1) - tap.to(axis.dtype)
    place = where(axis.keeps_size(), output, before + tap) if filter is LINEAR else before + tap
    return _Taps(_stored(plan, loops, axis.clamped(place)), _stored(plan, loops, filter.weight(magnitude(distance))))


def _antialiasing(filter: Filter, plan: Planner, axis: _Axis) -> _Taps:
    """The filter is stretched to the spacing of the outputs, cut off at the border, and scaled to a sum of one."""
    if axis.factor and not axis.aligns_corners:
        widest = math.ceil(1 / axis.factor)
    else:
        widest = simplified(FloorDiv(sympy.S(axis.size), sympy.Max(axis.outputs - int(axis.aligns_corners), 1)) + 1)
    loops = Loops((axis.outputs, simplified(filter.width * widest + 1)))
    centre, stretch = axis.centre(loops.counter(0)), apply("maximum", axis.step(), 1)
    reach = stretch * (filter.width / 2)
    first, end = ((edge.to(torch.float64) + 0.5).to(torch.int64) for edge in (centre - reach, centre + reach))
    place = apply("maximum", first, 0) + loops.counter(1)
    is_used = place < apply("minimum", end, position(axis.size))
    weight = filter.weight(magnitude((place.to(axis.dtype) - centre + 0.5) / stretch))
    raw = _stored(plan, loops, where(is_used, weight, 0))
    totals = plan.allocate(TensorType(axis.dtype, (axis.outputs, 1))).broadcast(loops.shape)
    plan.store(totals, scalars.reduce("sum", load(raw)), [1])
    weights = _stored(plan, loops, load(raw) / where(load(totals).equals(0), 1, load(totals)))
    return _Taps(_stored(plan, loops, where(is_used, place, _UNUSED)), weights)


def magnitude(x: Scalar) -> Scalar:
    return apply("maximum", x, -x)


def _weighted_sum(x: View, axis: _Axis, taps: _Taps, has_unused: bool) -> tuple[Loops, Scalar]:
    """A nest over the result, and over the taps too unless they are few."""
    shape, count = (*x.shape[: axis.number], axis.outputs, *x.shape[axis.number + 1 :]), taps.places.shape[1]
    is_unrolled = isinstance(count, int) and count <= _MOST_UNROLLED
    loops = Loops((*shape, 1 if is_unrolled else count))

    def term(first: int) -> Scalar:
        place, weight = (
            loops.read(table.sliced(1, first, loops.shape[-1]), (axis.number, x.rank))
            for table in (taps.places, taps.weights)
        )
        places: list[int | Scalar] = [place if each == axis.number else each for each in range(x.rank)]
        value = loops.read_where(place > _UNUSED, x, places, 0) if has_unused else loops.read(x, places)
        return value.to(weight.dtype) * weight

    return loops, reduce(operator.add, map(term, range(count))) if is_unrolled else scalars.reduce("sum", term(0))


def _in_fixed_point(plan: Planner, taps: _Taps) -> tuple[_Taps, View]:
    """PyTorch resizes bytes with 16-bit weights, one for each distinct pixel. Returns them, and what stands for 1."""
    table = Loops(taps.places.shape)
    pairs = Loops((*table.shape, table.shape[1]))
    is_same = pairs.read(taps.places, (0, 1)).equals(pairs.read(taps.places, (0, 2)))
    earlier = where(is_same & (pairs.counter(2) <= pairs.counter(1)), pairs.read(taps.weights, (0, 2)), 0)
    merged = plan.allocate(TensorType(torch.float64, table.shape))
    plan.store(pairs.spread(merged, (0, 1)), scalars.reduce("sum", earlier), [2])

    largest, unit = scalars.reduce("max", load(merged)), plan.allocate(TensorType(torch.int32, ()))
    one = scalar(1, torch.int32)
    for bits in range(1, 23):
        one = where(largest * float(1 << bits) < 2**15 - 0.5, 1 << bits, one)
    plan.store(unit.broadcast(table.shape), one, [0, 1])

    following = table.counter(1) + 1
    repeats = table.read_where(following < position(table.shape[1]), taps.places, (0, following), _UNUSED)
    scaled = where(repeats.equals(load(taps.places)), 0, load(merged)) * table.read(unit, ()).to(torch.float64)
    rounded = where(scaled < 0, scaled - 0.5, scaled + 0.5).to(torch.int32)
    return _Taps(taps.places, _stored(plan, table, rounded)), unit


def _filtered(filter: Filter, antialiases: bool, plan: Planner, out: TensorType, x: View, **attrs: Any) -> View:
    if out.count == 0:
        return plan.allocate(out)
    is_bytes, order = out.dtype == torch.uint8, x.order()
    axes = _axes(x, out, torch.float64 if is_bytes else out.dtype, **attrs)

    def tables() -> list[Taps]:
        return [Taps(**vars(_interpolating(filter, plan, axis))) for axis in axes]

    if not antialiases and (planes := _as_planes(plan, x, out)):
        return _by_kernel(plan, planes, out, *tables())
    if not antialiases and filter is LINEAR and _may_use(RESIZE_PIXELS, plan, out) and x.strides[1] == 1:
        y = plan.allocate_result(by_pixel := channels_last_order(out.rank))
        RESIZE_PIXELS.lower(plan, Resizing(x.permuted(by_pixel), y.permuted(by_pixel), *tables()))
        return y
    axes = axes[::-1] if is_bytes else _cheapest_order(axes)
    for axis in axes:
        skips_same_size = antialiases or is_bytes
        if skips_same_size and same(axis.size, axis.outputs):
            continue
        taps = (_antialiasing if antialiases else _interpolating)(filter, plan, axis)
        if is_bytes:
            taps, unit = _in_fixed_point(plan, taps)
        loops, total = _weighted_sum(x, axis, taps, antialiases)
        if is_bytes:
            one = loops.read(unit, ())
            total = apply("quotient", total + apply("quotient", one, 2), one)
            total = apply("minimum", apply("maximum", total, 0), 255)
        is_last = axis is axes[-1]
        result = (
            plan.allocate_result(order) if is_last else plan.allocate(TensorType(out.dtype, loops.shape[:-1]), order)
        )
        plan.store(loops.spread(result, range(x.rank)), total, [x.rank])
        x = result
    return x


def _cheapest_order(axes: Sequence[_Axis]) -> list[_Axis]:
    """Only the last axis may be too short for vectors, so it is resized while the others are at their smallest."""
    shrinking = [axis for axis in axes if typical(axis.outputs) < typical(axis.size)]
    return shrinking + [axis for axis in axes[::-1] if axis not in shrinking]


def _both_forms(names: str) -> str:
    return " ".join(f"{name} {name}.vec" for name in names.split())


for _rank in (1, 2, 3):
    lowers(_both_forms(f"upsample_nearest{_rank}d"))(partial(_nearest, False))
    lowers(_both_forms(f"_upsample_nearest_exact{_rank}d"))(partial(_nearest, True))
lowers(_both_forms("upsample_linear1d upsample_bilinear2d upsample_trilinear3d"))(partial(_filtered, LINEAR, False))
lowers(_both_forms("upsample_bicubic2d"))(partial(_filtered, CUBIC, False))
lowers(_both_forms("_upsample_bilinear2d_aa"))(partial(_filtered, LINEAR, True))
lowers(_both_forms("_upsample_bicubic2d_aa"))(partial(_filtered, Filter(4, partial(_cubic, -0.5)), True))
lowers(_both_forms("_upsample_lanczos2d_aa"))(partial(_filtered, Filter(6, _lanczos), True))
