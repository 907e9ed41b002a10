"""torch.fft and the short-time transforms, as complex rules that transform an axis at a time."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from rushlight.ir.sizes import Shape, Size, product, simplified, upper_bound
from rushlight.ir.terms import Term
from rushlight.ir.types import TensorType, TupleType
from rushlight.ops.complex_numbers import in_precision, joined, parts, splits
from rushlight.ops.fourier import TRANSFORM

aten = torch.ops.aten
_UNSCALED, _BY_ROOT, _BY_LENGTH = range(3)  # as ATen numbers them


def _along(z: Term, dim: int, length: Size, kept: Size, is_inverse: bool, is_hermitian: bool) -> Term:
    real, imag = parts(z)
    part = TensorType(real.dtype, (*z.shape[:dim], kept, *z.shape[dim + 1 :]))
    type = TupleType((part,) if is_hermitian else (part, part))
    given = (real.value, imag.value if z.dtype.is_complex else None)
    result = z.builder.add(type, TRANSFORM, *given, dim=dim, length=length, is_inverse=is_inverse)
    results = [Term(z.builder, z.builder.item(result, index)) for index in range(len(type.items))]
    return results[0] if is_hermitian else joined(*results)


def _transformed(
    out: TensorType, z: Term, dims: Sequence[int], is_inverse: bool, scaling: int, halved: Size | None = None
) -> Term:
    """The result's type gives the lengths, except for that of a last axis of which it keeps only half."""
    dims = [dim % out.rank for dim in dims]
    lengths = {dim: out.shape[dim] for dim in dims} | ({} if halved is None else {dims[-1]: halved})
    z = in_precision(z, out.dtype)
    # A half is made first and undone last, so that the other axes have half as much to do.
    for dim in dims[::-1] if out.dtype.is_complex else dims:
        z = _along(z, dim, lengths[dim], out.shape[dim], is_inverse, not out.dtype.is_complex and dim == dims[-1])
    if scaling == _UNSCALED:
        return z
    count = parts(z)[0].number(product(lengths.values()))
    return z * count.call("rsqrt" if scaling == _BY_ROOT else "reciprocal")


def _over_axes(
    name: str, out: TensorType, z: Term, s: Shape | None, dim: Sequence[int] | None, norm: str | None
) -> Term:
    dims = dim if dim is not None else range(out.rank - len(out.shape if s is None else s), out.rank)
    is_inverse, halved = name.startswith("i"), None
    if name in ("rfft", "ihfft"):
        halved = z.shape[dims[-1]] if s is None or s[-1] == -1 else s[-1]
    scaling = _BY_ROOT if norm == "ortho" else _BY_LENGTH if is_inverse != (norm == "forward") else _UNSCALED
    return _transformed(out, z, dims, is_inverse, scaling, halved)


def _over_axis(name: str, out: TensorType, z: Term, n: Size | None, dim: int, norm: str | None) -> Term:
    return _over_axes(name, out, z, None if n is None else (n,), (dim,), norm)


for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    splits(f"fft_{_name}")(partial(_over_axis, _name))
    splits(f"fft_{_name}2 fft_{_name}n")(partial(_over_axes, _name))


@splits("_fft_c2c")
def _complex_to_complex(out: TensorType, z: Term, dim: Sequence[int], normalization: int, forward: bool) -> Term:
    return _transformed(out, z, dim, not forward, normalization)


@splits("_fft_r2c")
def _real_to_complex(out: TensorType, x: Term, dim: Sequence[int], normalization: int, onesided: bool) -> Term:
    return _transformed(out, x, dim, False, normalization, x.shape[dim[-1]])


@splits("_fft_c2r")
def _complex_to_real(out: TensorType, z: Term, dim: Sequence[int], normalization: int, last_dim_size: Size) -> Term:
    return _transformed(out, z, dim, True, normalization)


def _centred(x: Term, room: int) -> Term:
    return x.call("constant_pad_nd", (room // 2, room - room // 2))


def _window(like: Term, window: Term | None, win_length: int | None, n_fft: int) -> Term:
    window = window or parts(like)[0].number(1, (win_length or n_fft,))
    return _centred(window, n_fft - (win_length or n_fft))


@splits("stft stft.center")
def _short_time(
    out: TensorType,
    x: Term,
    window: Term | None,
    *,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    normalized: bool,
    align_to_window: bool | None,
    center: bool = False,
    pad_mode: str = "constant",
    **shape_given_by_type: Any,
) -> Term:
    if center:
        padded = x.reshaped((1, *x.shape)).call("pad", (n_fft // 2, n_fft // 2), pad_mode)
        x = padded.call("select.int", 0, 0)
    elif align_to_window:
        x = _centred(x, n_fft - (win_length or n_fft))
    frames = x.call("unfold", -1, n_fft, hop_length or n_fft // 4) * _window(x, window, win_length, n_fft)
    type = TensorType(out.dtype.to_complex(), (*frames.shape[:-1], out.shape[len(x.shape) - 1]))
    spectra = _transformed(type, frames, (-1,), False, _BY_ROOT if normalized else _UNSCALED, n_fft)
    spectra = spectra.call("transpose.int", -1, -2)
    return spectra if out.dtype.is_complex else spectra.call("view_as_real")


@splits("istft")
def _inverse_short_time(
    out: TensorType,
    spectra: Term,
    window: Term | None,
    *,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    center: bool,
    normalized: bool,
    length: int | None,
    **shape_given_by_type: Any,
) -> Term:
    count, hop, start = spectra.shape[-1], hop_length or n_fft // 4, n_fft // 2 * center
    whole, window = simplified(n_fft + hop * (count - 1)), _window(spectra, window, win_length, n_fft)

    def overlapped(frames: Term) -> Term:
        type = TensorType(frames.dtype, (*frames.shape[:-2], 1, 1, whole))
        sliding = {"kernel_size": (1, n_fft), "dilation": (1, 1), "padding": (0, 0), "stride": (1, hop)}
        patches = frames.call("transpose.int", -1, -2).value
        total = frames.builder.add(type, aten.col2im.default, patches, output_size=(1, whole), **sliding)
        return Term(frames.builder, total).reshaped((*frames.shape[:-2], whole))

    type = TensorType(out.dtype, (*out.shape[:-1], count, n_fft))
    scaling = _BY_ROOT if normalized else _BY_LENGTH
    frames = _transformed(type, spectra.call("transpose.int", -1, -2), (-1,), True, scaling)
    signal = overlapped(frames * window) / overlapped((window * window).expanded((count, n_fft)))
    if length is not None:
        signal = signal.call("constant_pad_nd", (0, max(upper_bound(start + length - whole), 0)))
    span = {"dim": -1, "start": start, "end": simplified(start + out.shape[-1]), "step": 1}
    return Term(signal.builder, signal.builder.add(out, aten.slice.Tensor, signal.value, **span))
