"""float16 and bfloat16, which a Program holds as float32."""

import warnings
from collections.abc import Iterable
from typing import Any

import torch

from rushlight.errors import Note

NARROW = (torch.float16, torch.bfloat16)


def widened(value: Any) -> Any:
    """A narrow tensor or dtype as float32, and anything else as it is."""
    if isinstance(value, torch.Tensor) and value.dtype in NARROW:
        return value.float()
    return torch.float32 if isinstance(value, torch.dtype) and value in NARROW else value


def note_narrow(dtypes: Iterable[object]) -> bool:
    """Says so, if any of them is narrow."""
    names = sorted({str(each).removeprefix("torch.") for each in dtypes if each in NARROW})
    if names:
        message = f"the model is in {' and '.join(names)}; the library takes, computes and returns float32"
        warnings.warn(message, Note, stacklevel=1)
    return bool(names)
