"""Export gets the sizes of a few calls wrong. While it runs, each is made in an equal form that it gets right."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.overrides import TorchFunctionMode


def _masked_select(function: Any, input: Tensor, mask: Tensor, **rest: Any) -> Any:
    """Export bounds the result by the input's size, though the mask may broadcast it to more."""
    may_grow = mask.dim() > input.dim() or any(statically_known_true(size == 1) for size in input.shape)
    return function(*(torch.broadcast_tensors(input, mask) if may_grow else (input, mask)), **rest)


def _nonzero(function: Any, input: Tensor, **rest: Any) -> Any:
    """As a tuple, a tensor with no axes counts as a vector."""
    return function(input[None] if rest.get("as_tuple") and input.dim() == 0 else input, **rest)


def _unique(function: Any, input: Tensor, **rest: Any) -> Any:
    """Export takes the last axis for none at all, if it is given as -1."""
    return function(input, **rest | ({"dim": input.dim() - 1} if rest.get("dim") == -1 else {}))


def _narrow(function: Any, input: Tensor, dim: int, start: Any, length: Any) -> Any:
    """Export loses track of a start that the operator itself reads from a tensor."""
    return function(input, dim, start.item() if isinstance(start, Tensor) else start, length)


def _combinations(function: Any, input: Tensor, r: int = 2, with_replacement: bool = False) -> Any:
    """Export takes their number to depend on the data."""
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    if r < 1 or input.dim() != 1:
        return function(input, r, with_replacement)
    return input[torch.tensor([*choose(range(len(input)), r)], dtype=torch.int64).reshape(-1, r)]


_BY_NAME: dict[str, Callable[..., Any]] = {
    "masked_select": _masked_select,
    "nonzero": _nonzero,
    "unique": _unique,
    "unique_consecutive": _unique,
    "narrow": _narrow,
}
_MENDED = {getattr(owner, name): mend for name, mend in _BY_NAME.items() for owner in (torch, Tensor)}
_MENDED[torch.combinations] = _combinations


class MendingCalls(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _MENDED:
            return _MENDED[func](func, *args, **kwargs or {})
        return func(*args, **kwargs or {})
