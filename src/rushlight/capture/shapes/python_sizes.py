"""`len` and `math.sqrt` keep a size dynamic. Python's own must return a plain number, and would fix it."""

import inspect
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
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
    """A global shadows the builtin in the model's own files alone. After torch.fx.wrap("len"), one is there already."""
    with ExitStack() as undo, replacing(math, "sqrt", _sqrt):
        for each in namespaces:
            if inspect.unwrap(each.get("len", len)) is len:
                undo.callback(partial(each.update, len=each["len"]) if "len" in each else partial(each.pop, "len"))
                each["len"] = _len
        yield
