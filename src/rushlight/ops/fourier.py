"""The Fourier transform along one axis, unscaled, of real and imaginary parts that lie apart."""

import math
from typing import Any

import torch

from rushlight.ir.nodes import Primitive
from rushlight.ir.sizes import Size, blocks, product
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels.fourier import TRANSFORMS, Transform
from rushlight.ops.elements import computed
from rushlight.ops.registry import LOWERINGS
from rushlight.plan.loops import Loops
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import apply, position, reduce, where
from rushlight.plan.views import View


def _in_pytorch(
    out: Any, real: torch.Tensor, imag: torch.Tensor | None, dim: int, length: int, is_inverse: bool
) -> tuple[torch.Tensor, ...]:
    z, is_hermitian = real if imag is None else torch.complex(real, imag), len(out.items) == 1
    if is_inverse:
        z = (torch.fft.irfft if is_hermitian else torch.fft.ifft)(z, length, dim, norm="forward")
    else:
        z = (torch.fft.hfft if is_hermitian else torch.fft.fft)(z, length, dim)
    z = z.narrow(dim, 0, out.items[0].shape[dim])
    return (z,) if is_hermitian else (z.real, z.imag)


# fourier(real, imaginary or None, dim=, length=, is_inverse=) -> (real, imaginary), of which the type says how many
# elements are kept. The input is cut or filled with zeros to `length`. If the result is (real,) alone, then the input
# is the first half of a Hermitian row.
TRANSFORM = Primitive("fourier", _in_pytorch)


def _transform(
    plan: Planner, out: TupleType, real: View, imag: View | None, dim: int, length: Size, is_inverse: bool
) -> tuple[View, ...]:
    type = out.items[0]
    assert isinstance(type, TensorType)
    order = real.order() if len(out.items) == 2 else list(range(type.rank))
    results = [plan.allocate(type, order) for _ in out.items]
    if type.count == 0:
        return tuple(results)

    def as_rows(view: View) -> View:
        """[outer, row, element], from the axes that lie outside and inside `dim` in the result."""
        others = [axis for axis in order if axis != dim]
        split = order.index(dim) if order[-1] != dim else 0
        outer, rows = (product(view.shape[axis] for axis in axes) for axes in (others[:split], others[split:]))
        return plan.reshape(view.permuted([*others, dim]), (outer, rows, view.shape[dim]))

    x, y = [as_rows(part) for part in (real, imag) if part], list(map(as_rows, results))
    assert all(part.buffer is result.buffer for part, result in zip(y, results, strict=True))
    if type.dtype == torch.float32:
        x_imag, y_imag = (parts[1] if len(parts) == 2 else None for parts in (x, y))
        TRANSFORMS.lower(plan, Transform(x[0], x_imag, y[0], y_imag, length, is_inverse))
    else:
        _by_definition(plan, x, y, length, is_inverse)
    return tuple(results)


LOWERINGS[TRANSFORM] = _transform  # type: ignore[assignment]


def _by_definition(plan: Planner, x: list[View], y: list[View], length: Size, is_inverse: bool) -> None:
    """A nest over [outer, row, output, input], in time that grows with the square of the length."""
    type, step = TensorType(y[0].dtype, (length,)), Loops((length,)).counter(0)
    angle = step.to(type.dtype) * (2 * math.pi if is_inverse else -2 * math.pi) / position(length).to(type.dtype)
    cosines = computed(plan, type, apply("cos", angle))
    sines = computed(plan, type, where((step * 2).equals(position(length)), 0, apply("sin", angle)))

    is_hermitian = len(y) == 1
    loops = Loops((*y[0].shape, blocks(length + 1, 2) if is_hermitian else length))
    output, source = loops.counter(2), loops.counter(3)
    turn = apply("remainder", output * source, position(length))
    cosine, sine = (loops.read(table, [turn]) for table in (cosines, sines))
    real, *imag = (loops.read_where(source < position(part.shape[2]), part, (0, 1, source), 0) for part in x)
    terms = [real * cosine - imag[0] * sine, real * sine + imag[0] * cosine] if imag else [real * cosine, real * sine]
    if is_hermitian:  # Each input stands for its mirror image too, unless it is its own.
        terms = [where(source.equals(0) | (source * 2).equals(position(length)), terms[0], terms[0] * 2)]
    for part, term in zip(y, terms, strict=True):
        plan.store(loops.spread(part, range(3)), reduce("sum", term), [3])
