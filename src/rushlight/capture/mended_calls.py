"""Export gets the sizes of a few calls wrong. While it runs, each is made in an equal form that it gets right."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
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


def _max_pool1d(function: Any, input: Tensor, *args: Any, **rest: Any) -> Any:
    """Export fixes its dynamic sizes, but not those of the form that also gives indices."""
    if all(isinstance(size, int) for size in input.shape):
        return function(input, *args, **rest)
    return F.max_pool1d_with_indices(input, *args, **rest)[0]


_FUNCTIONS: dict[Callable[..., Any], tuple[Any, ...]] = {
    _masked_select: (torch.masked_select, Tensor.masked_select),
    _nonzero: (torch.nonzero, Tensor.nonzero),
    _unique: (torch.unique, Tensor.unique, torch.unique_consecutive, Tensor.unique_consecutive),
    _narrow: (torch.narrow, Tensor.narrow),
    _combinations: (torch.combinations,),
    _max_pool1d: (torch.max_pool1d, F.max_pool1d),
}
_MENDED = {function: mend for mend, functions in _FUNCTIONS.items() for function in functions}


class MendingCalls(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _MENDED:
            return _MENDED[func](func, *args, **kwargs or {})
        return func(*args, **kwargs or {})
