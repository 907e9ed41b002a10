"""A model's own quantization, in the forms that no integer kernel takes. quantized/levels.py has the others."""

from typing import Any

import torch
from torch import Tensor

from rushlight.ops.registry import decomposes


@decomposes("fake_quantize_per_tensor_affine.tensor_qparams")
def _on_grid(x: Tensor, scale: Tensor, zero: Any, low: int, high: int) -> Tensor:
    """Multiplying by the reciprocal, as PyTorch does, decides which way a tie goes. NaN goes to the lowest level."""
    scale, zero = (each.reshape(()) if each.numel() == 1 else each for each in (scale.float(), zero))
    level = ((x * scale.reciprocal()).round() + zero).nan_to_num(low).clamp(low, high)
    return torch.mul(level.float() - zero, scale).to(x.dtype)


@decomposes("fake_quantize_per_tensor_affine")
def _on_fixed_grid(x: Tensor, scale: float, zero: int, low: int, high: int) -> Tensor:
    return _on_grid(x, torch.full((), scale), torch.full((), zero), low, high)


@decomposes("fake_quantize_per_channel_affine")
def _on_grid_by_channel(x: Tensor, scale: Tensor, zero: Tensor, axis: int, low: int, high: int) -> Any:
    if zero.is_floating_point():
        raise NotImplementedError  # PyTorch then rounds after adding it.
    shape = (-1, *[1] * (x.dim() - 1 - axis))
    return _on_grid(x, scale.reshape(shape), zero.reshape(shape), low, high)


@decomposes("_int_mm")
def _widening_product(a: Tensor, b: Tensor) -> Tensor:
    return a.int() @ b.int()


@decomposes("_weight_int8pack_mm")
def _scaled_product(x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    return x @ weight.to(x.dtype).mT * scales
