"""`len` and `math.sqrt` keep a size dynamic. Python's own must return a plain number, and would fix it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from rushlight.torch_api import replacing


def _len(sized: Any) -> Any:
    return sized.shape[0] if isinstance(sized, torch.Tensor) and sized.dim() else len(sized)


def _sqrt(original: Any, number: Any) -> Any:
    is_dynamic = isinstance(number, torch.SymInt | torch.SymFloat)
    return torch.sym_float(number) ** 0.5 if is_dynamic else original(number)


@contextmanager
def keeping_sizes_dynamic(namespaces: Iterable[dict[str, Any]]) -> Iterator[None]:
    """A global shadows the builtin in the model's own files alone."""
    shadowed = list({id(each): each for each in namespaces if "len" not in each}.values())
    for each in shadowed:
        each["len"] = _len
    try:
        with replacing(math, "sqrt", _sqrt):
            yield
    finally:
        for each in shadowed:
            del each["len"]
