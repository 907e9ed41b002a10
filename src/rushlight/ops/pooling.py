"""Pooling in one to three dimensions. Along an axis with no taps, the outputs divide the input between them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Primitive, Value
from rushlight.ir.sizes import Shape, Size, product, simplified
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels.common.layouts import prefers_planes
from rushlight.kernels.common.window import Window, channels_last, channels_last_order, widened
from rushlight.kernels.pooling import AVERAGE_POOL, MAX_POOL, PLANAR_POOL, Pooling
from rushlight.kernels.registry import Kernel, at_sizes
from rushlight.ops.elements import identity_of
from rushlight.ops.registry import LOWERINGS, expands, lowers
from rushlight.plan.loops import Loops, all_of
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Number, Scalar, apply, position, reduce, scalar, where
from rushlight.plan.steps import Argument
from rushlight.plan.views import View
from rushlight.torch_api import FloorDiv

aten = torch.ops.aten
_UNRANKED = torch.iinfo(torch.int64).min


def _in_pytorch(which: int, out: TensorType, x: torch.Tensor, *maxima: torch.Tensor, **fields: Shape) -> Any:
    window, axes = Window(**fields), len(fields["taps"])
    if not any(window.taps):
        return getattr(aten, f"adaptive_max_pool{axes}d")(x, out.shape[-axes:])[which]
    pool = getattr(aten, f"max_pool{axes}d_with_indices")
    rounded_up = pool(x, window.taps, window.stride, window.padding, window.dilation, True)[which]
    return rounded_up[*map(slice, out.shape)]


# Maxima and their indices are found apart, since the indices are dead code in most models.
MAXIMA = Primitive("max_pool", partial(_in_pytorch, 0))
_INDICES = Primitive("max_pool_indices", partial(_in_pytorch, 1))


def _sliding(
    axes: int,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,  # It decides only the result's shape.
    dilation: Sequence[int] = (1,),
) -> Window:
    return Window.of(axes, kernel_size, stride or kernel_size, dilation, padding)


def _window(axes: int, **attrs: Any) -> Window:
    return Window.of(axes, (0,)) if "output_size" in attrs else _sliding(axes, **attrs)


def averaging(
    axes: int, count_include_pad: bool = False, divisor_override: int | None = None, **attrs: Any
) -> tuple[Window, int | None, bool]:
    """The window, the divisor if one is given, and whether padding counts."""
    return _window(axes, **attrs), divisor_override, count_include_pad


def _max_pool(axes: int, builder: Builder, out: TensorType | TupleType, x: Value, **attrs: Any) -> Operand:
    window = _window(axes, **attrs)
    values = out.items[0] if isinstance(out, TupleType) else out
    assert isinstance(values, TensorType)
    if "output_size" in attrs and values.shape[-axes:] == (1,) * axes:
        maxima: Value = builder.call(aten.amax.default, x, tuple(range(-axes, 0)), True)
    else:
        maxima = builder.add(values, MAXIMA, x, **asdict(window))
    if isinstance(out, TensorType):
        return maxima
    return maxima, builder.add(out.items[1], _INDICES, x, maxima, **asdict(window))


def _global_average(axes: int, builder: Builder, out: TensorType, x: Value, output_size: Any) -> Operand:
    is_global = out.shape[-axes:] == (1,) * axes and out.dtype.is_floating_point
    return builder.call(aten.mean.dim, x, tuple(range(-axes, 0)), True) if is_global else None


def _maxima(plan: Planner, out: TensorType, x: View, **fields: Shape) -> View:
    window = Window(**fields)
    x, y = _as_images(plan, x, out, window)
    if out.dtype == torch.float32:
        whole = Pooling(x, y, window, {})
        is_planar = y.count != 0 and x.has_unit_stride() and prefers_planes(plan, PLANAR_POOL, MAX_POOL, whole)
        for problem in [whole] if is_planar else _cheapest_passes(plan, whole):
            x = y = _in_best_layout(plan, MAX_POOL, replace(problem, x=x), {"divisor": 0})
    else:
        pool = _Pool(x, y, window)
        pool.store(plan, reduce("max", pool.element(identity_of("max", out.dtype))))
    return plan.reshape(y, out.shape)


def _cheapest_passes(plan: Planner, whole: Pooling) -> list[Pooling]:
    """A large window's maximum is found sooner down the columns, and then along the rows."""
    window, x, y = whole.window, whole.x, whole.y
    is_fixed = all(isinstance(each, int) and each > 0 for each in (*window.taps, *window.stride))
    if window.rank != 2 or not is_fixed or y.count == 0:
        return [whole]
    still = Window.of(1, (1,))
    between = plan.allocate(TensorType(y.dtype, (*y.shape[:3], x.shape[3])), channels_last_order(4))
    apart = [Pooling(x, between, window[:1] + still, {}), Pooling(between, y, still + window[1:], {})]
    return min([whole], apart, key=lambda way: sum(MAX_POOL.cycles(at_sizes(each), plan.machine) for each in way))


def _indices(plan: Planner, out: TensorType, x: View, maxima: View, **fields: Shape) -> View:
    """The last NaN wins, or else the first maximum. Their indices are ranked so that one reduction finds either."""
    window = Window(**fields)
    x, y = _as_images(plan, x, out, window)
    pool = _Pool(x, y, window)
    value, index = pool.element(identity_of("max", x.dtype)), pool.flat_index()
    is_maximum = value.equals(pool.loops.read(plan.reshape(maxima, y.shape), range(y.rank)))
    best = reduce("max", where(value.differs(value), index, where(is_maximum, -1 - index, _UNRANKED)))
    pool.store(plan, where(best < 0, -1 - best, best))
    return plan.reshape(y, out.shape)


def _average(axes: int, plan: Planner, out: TensorType, x: View, **attrs: Any) -> View:
    window, divisor, counts_padding = averaging(axes, **attrs)
    x, y = _as_images(plan, x, out, window)
    if out.dtype == torch.float32:
        is_even = (counts_padding or not any(window.padding)) and not attrs.get("ceil_mode")
        shared = divisor or (product(window.taps) if is_even else 0)  # Adaptive windows have no taps.
        problem = Pooling(x, y, window, {"divisor": divisor, "counts_padding": counts_padding})
        y = _in_best_layout(plan, AVERAGE_POOL, problem, {"divisor": shared} if shared != 0 else None)
    else:
        pool = _Pool(x, y, window)
        total, count = reduce("sum", pool.element(0)), divisor or pool.count(counts_padding)
        pool.store(plan, apply("div" if out.dtype.is_floating_point else "quotient", total, count))
    return plan.reshape(y, out.shape)


LOWERINGS[MAXIMA], LOWERINGS[_INDICES] = _maxima, _indices
for _axes in (1, 2, 3):
    _adaptive = f"adaptive_avg_pool{_axes}d" + f" _adaptive_avg_pool{_axes}d" * (_axes > 1)
    expands(f"max_pool{_axes}d max_pool{_axes}d_with_indices adaptive_max_pool{_axes}d")(partial(_max_pool, _axes))
    expands(_adaptive)(partial(_global_average, _axes))
    lowers(f"avg_pool{_axes}d {_adaptive}")(partial(_average, _axes))


def _as_images(plan: Planner, x: View, out: TensorType, window: Window) -> tuple[View, View]:
    """The input and a new result, each with exactly one axis before its channels."""
    kept = window.rank + 1
    batch = product(out.shape[:-kept])
    y = plan.allocate(TensorType(out.dtype, (batch, *out.shape[-kept:])), channels_last_order(kept + 1))
    return plan.reshape(x, (batch, *x.shape[-kept:])), y


def _in_best_layout(
    plan: Planner, kernel: Kernel[Pooling], problem: Pooling, planar_options: Mapping[str, Argument] | None
) -> View:
    """The planar kernel takes maxima, or averages that all have one divisor. Others have no `planar_options`."""
    y = problem.y
    if planar_options and y.count != 0 and prefers_planes(plan, PLANAR_POOL, kernel, problem):
        y = View.dense(y.buffer, y.shape)
        PLANAR_POOL.lower(plan, replace(problem, y=y, options=planar_options))
    else:
        _by_kernel(plan, kernel, problem.x, y, problem.window, **problem.options)
    return y


def _by_kernel(plan: Planner, kernel: Kernel[Pooling], x: View, y: View, window: Window, **extra: Argument) -> None:
    if y.count == 0:
        return
    x = channels_last(plan, x)
    if window.rank < 3:
        x, y, window = widened(plan, x, 2), widened(plan, y, 2), window.widened(2)
        kernel.lower(plan, Pooling(x, y, window, extra))
        return

    def as_planes(volumes: View) -> View:
        batch, channels, planes, *sizes = volumes.shape
        return plan.reshape(volumes.moved(1, -1), (product((batch, planes)), *sizes, channels)).moved(-1, 1)

    def as_stacks(volumes: View) -> View:
        return plan.reshape(volumes, (*volumes.shape[:3], product(volumes.shape[3:])))

    # Each plane is pooled by itself, and then the planes together. A given divisor counts once.
    pooled = plan.allocate(TensorType(y.dtype, x.shape[:3] + y.shape[3:]), channels_last_order(5))
    _by_kernel(plan, kernel, as_planes(x), as_planes(pooled), window[1:], **extra)
    extra |= {"divisor": 1} if extra.get("divisor") else {}
    _by_kernel(plan, kernel, as_stacks(pooled), as_stacks(y), window[:1] + Window.of(1, (1,)), **extra)


@dataclass(frozen=True)
class _Pool:
    """Pooling in any dtype, as a nest over [image, channel, *outputs, *taps]."""

    x: View
    y: View
    window: Window

    @property
    def loops(self) -> Loops:
        def most_taps(taps: Size, size: Size, outputs: Size) -> Size:
            return taps or (outputs and simplified(FloorDiv(size, outputs) + 2))

        return Loops((*self.y.shape, *map(most_taps, self.window.taps, self.x.shape[2:], self.y.shape[2:])))

    def store(self, plan: Planner, value: Scalar) -> None:
        plan.store(self.loops.spread(self.y, range(self.y.rank)), value, range(self.y.rank, len(self.loops.shape)))

    def element(self, outside: Number) -> Scalar:
        places = self._places()
        inside = all_of([place < self._extent(axis, False)[1] for axis, place in enumerate(places)])
        return self.loops.read_where(inside, self.x, (0, 1, *places), outside)

    def flat_index(self) -> Scalar:
        index, *inner = self._places()
        for place, size in zip(inner, self.x.shape[3:], strict=True):
            index = index * position(size) + place
        return index

    def count(self, with_padding: bool) -> Scalar:
        extents = [self._extent(axis, with_padding) for axis in range(self.window.rank)]
        return math.prod((end - first for first, end in extents), start=scalar(1, torch.int64))

    def _places(self) -> list[Scalar]:
        steps = [self.loops.counter(self.y.rank + axis) * gap for axis, gap in enumerate(self.window.dilation)]
        return [self._extent(axis, False)[0] + step for axis, step in enumerate(steps)]

    def _extent(self, axis: int, with_padding: bool) -> tuple[Scalar, Scalar]:
        """Where an output's window starts and ends, within the image or within its padding."""
        output, size = self.loops.counter(2 + axis), position(self.x.shape[2 + axis])
        taps, stride, gap, pad = (each[axis] for each in vars(self.window).values())
        if not taps:
            outputs = position(self.y.shape[2 + axis])
            return apply("quotient", output * size, outputs), apply("quotient", (output + 1) * size - 1, outputs) + 1
        start = output * position(stride) - position(pad)
        end = apply("minimum", start + position((taps - 1) * gap + 1), size + position(pad * with_padding))
        if with_padding:
            return start, end
        first_inside = apply("remainder", start + position(pad * gap), gap) if gap > 1 else 0
        return where(start < 0, first_inside, start), end
