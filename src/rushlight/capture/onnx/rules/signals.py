"""Fourier transforms and mel filters. ONNX holds a complex number in a last axis of two."""

import math
from typing import Any

import torch

from rushlight.capture.onnx import known
from rushlight.capture.onnx.extents import at_most, quotient
from rushlight.capture.onnx.node import Node, choice, dtype_of, rule
from rushlight.capture.onnx.tensors import Tensor
from rushlight.ir.sizes import Size, static


def _transformed(x: Tensor, length: Size, axis: int, is_inverse: bool, is_onesided: bool) -> Any:
    is_real = choice("the size of the last axis", x.shape[-1], {1: True, 2: False})
    signal = x.select(-1, 0) if is_real else x.graph.call("complex", x.select(-1, 0), x.select(-1, 1))
    name = ("fft_irfft" if is_onesided else "fft_ifft") if is_inverse else ("fft_rfft" if is_onesided else "fft_fft")
    result = signal.call(name, length, axis)
    return result.unsqueeze(-1) if name == "fft_irfft" else result.call("view_as_real")


@rule("DFT")
def _fourier(node: Node, x: Tensor, length: Any = None, axis: Any = None, inverse: int = 0, onesided: int = 0) -> Any:
    along = x.axis(known.number(axis, -2 if node.opset >= 20 else 1))
    usual = 2 * (x.shape[along] - 1) if inverse and onesided else x.shape[along]
    return _transformed(x, known.size(length) if length else usual, along, bool(inverse), bool(onesided))


@rule("STFT")
def _short_time(node: Node, x: Tensor, step: Tensor, window: Any = None, length: Any = None, onesided: int = 1) -> Any:
    x, hop = x if x.rank == 3 else x.unsqueeze(2), known.number(step)
    size = static(window.count, "the size of the window") if window else known.number(length)
    node.graph.require(at_most(size, x.shape[1]), f"{x.type} is shorter than a frame")
    shape = (x.shape[0], quotient(x.shape[1] - size, hop) + 1, x.shape[2], size)
    frames = x.shaped(shape, "unfold", 1, size, hop)
    return _transformed((frames * window if window else frames).moved(2, 3), size, 2, False, bool(onesided))


@rule("MelWeightMatrix")
def _mel_filters(node: Node, *settings: Tensor, output_datatype: int = 1) -> Tensor:
    """Triangles whose corners lie on whole bins, evenly spaced in mels."""
    count, length, rate, *hertz = map(known.number, settings)
    low, high = (2595 * math.log10(1 + each / 700) for each in hertz)
    mels = low + torch.arange(count + 2, dtype=torch.float64) * (high - low) / (count + 2)
    corners = ((length + 1) * 700 * (10 ** (mels / 2595) - 1) / rate).floor()
    bins, (left, peak, right) = torch.arange(length // 2 + 1)[:, None], corners.unfold(0, count, 1)
    slopes = torch.where(bins < peak, (bins - left) / (peak - left), (right - bins) / (right - peak))
    return node.graph.constant(slopes.clamp(0).where(bins != peak, 1).to(dtype_of(output_datatype)))
