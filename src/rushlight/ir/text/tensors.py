"""The elements of a tensor as text: small ones as numbers, and the rest as their bytes."""

import base64
import math
from typing import Any

import torch

from rushlight.ir.types import TensorType

_MOST_NUMBERS = 16


def elements_of(tensor: torch.Tensor) -> tuple[Any, ...] | str:
    flat = tensor.detach().to_dense().reshape(-1)
    if flat.numel() <= _MOST_NUMBERS and not flat.is_complex():
        return tuple(flat.tolist())
    return base64.b64encode(flat.clone(memory_format=torch.contiguous_format).view(torch.uint8).numpy().data).decode()


def tensor_from(elements: object, type: TensorType) -> torch.Tensor:
    """Raises ValueError if they do not make a tensor of that type."""
    try:
        if isinstance(elements, str):
            flat = torch.frombuffer(bytearray(base64.b64decode(elements, validate=True)), dtype=type.dtype)
        else:
            flat = torch.tensor(elements, dtype=type.dtype)
    except (RuntimeError, TypeError, OverflowError) as error:
        raise ValueError(str(error)) from error
    if flat.shape != (math.prod(type.shape),):
        raise ValueError(f"it needs {math.prod(type.shape)} elements, not {flat.numel()}")
    return flat.reshape(type.shape)
