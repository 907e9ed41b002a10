"""The interpreter takes the inputs that a library takes, and refuses the same ones."""

from collections.abc import Sequence

import numpy as np
import sympy
import torch

from rushlight.ir.sizes import Dimension, Size, blocks, dimensions_in, typical
from rushlight.ir.types import TensorType
from rushlight.loader.inputs import Port, as_array, find_sizes
from rushlight.size_formulas import Formula

_UNBOUNDED = 2**62


def checked_inputs(given: Sequence[object], names: Sequence[str], types: Sequence[TensorType]) -> list[torch.Tensor]:
    ranges: dict[str, range] = {}
    ports = [
        Port(name, _numpy_dtype(type.dtype), tuple(_formula(size, ranges) for size in type.shape), ())
        for name, type in zip(names, types, strict=True)
    ]
    arrays = list(map(as_array, given, ports))
    find_sizes([each.shape for each in arrays], ports, ranges)
    tensors = [torch.from_numpy(each if each.flags.writeable else each.copy()) for each in arrays]
    return [tensor.to(type.dtype) for tensor, type in zip(tensors, types, strict=True)]


def _numpy_dtype(dtype: torch.dtype) -> np.dtype[np.generic]:
    try:
        return torch.empty(0, dtype=dtype).numpy().dtype
    except TypeError:  # NumPy lacks some of the narrow floats.
        return np.dtype(np.complex64 if dtype.is_complex else np.float32)


def _formula(size: Size, ranges: dict[str, range]) -> Formula:
    """Notes the range of each name in it. What is not a sum or product goes unchecked, under a name of its own."""
    if not dimensions_in(size):
        return int(size)
    if isinstance(size, sympy.Add | sympy.Mul):
        return ["add" if size.is_Add else "multiply", *(_formula(part, ranges) for part in size.args)]
    low, high = (size.low, size.high) if isinstance(size, Dimension) else (0, None)
    ranges[str(size)] = range(low, _UNBOUNDED if high is None else high + 1)
    return str(size)


def resized(example: torch.Tensor, shape: Sequence[Size]) -> torch.Tensor:
    """Repeated or cut, to the shape that this is at the examples."""
    for axis, size in enumerate(map(typical, shape)):
        copies = blocks(size, max(example.shape[axis], 1))
        example = example.repeat([copies if each == axis else 1 for each in range(example.dim())]).narrow(axis, 0, size)
    return example.contiguous()
