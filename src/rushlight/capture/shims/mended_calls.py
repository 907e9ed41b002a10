"""Export gets a few calls wrong. While it runs, each is made in an equal form that it gets right."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import EllipsisType, NoneType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rushlight.capture.shapes.stand_ins import has_dynamic_size
from rushlight.torch_api import (
    assert_async,
    is_functorch_wrapper,
    replacing_module_apply,
    statically_known_true,
    trusting_distributions,
)


def _masked_select(function: Any, input: Tensor, mask: Tensor, **rest: Any) -> Any:
    """Export bounds the result by the input's size, though the mask may broadcast it to more."""
    may_grow = mask.dim() > input.dim() or any(statically_known_true(size == 1) for size in input.shape)
    return function(*(torch.broadcast_tensors(input, mask) if may_grow else (input, mask)), **rest)


def _nonzero(function: Any, input: Tensor, **rest: Any) -> Any:
    """As a tuple, a tensor with no axes counts as a vector."""
    return function(input[None] if rest.get("as_tuple") and input.dim() == 0 else input, **rest)


def _where(function: Any, *args: Any, **rest: Any) -> Any:
    """Older releases fail on a lone condition that has dynamic sizes."""
    is_lone = len(args) == 1 and not rest and has_dynamic_size(args[0].shape)
    return torch.nonzero(*args, as_tuple=True) if is_lone else function(*args, **rest)


def _norm(function: Any, *args: Any, **rest: Any) -> Any:
    """Older releases keep an axis of size 1, if it is counted from the end."""
    shape, dim = args[0].shape if args else (), rest.get("dim")
    is_single = type(dim) is int and -len(shape) <= dim < 0 and statically_known_true(shape[dim] == 1)
    return function(*args, **rest | ({"dim": rest["dim"] + len(shape)} if is_single else {}))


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


def _as_tensor(function: Any, data: Any, *args: Any, **rest: Any) -> Any:
    """Export keeps dynamic sizes in the list that torch.tensor is given, but not in this one's."""
    return torch.tensor(data, **rest) if has_dynamic_size(data) and not args else function(data, *args, **rest)


def _random(function: Any, input: Tensor, *bounds: Any, **rest: Any) -> Any:
    """The overload with two bounds is called `from`, which is a syntax error in the Python that export writes."""
    if len(bounds) != 2 or bounds[1] is None or rest:
        return function(input, *bounds, **rest)
    return input.copy_(torch.randint_like(input, *bounds))


def _assertion(function: Any, test: Tensor, message: str = "a check failed") -> Any:
    """Export drops one that has no message."""
    return function(test, message)


def _subscript(function: Any, tensor: Tensor, index: Any, *value: Any) -> Any:
    """Export cannot write at an index that is a tensor with no axes, and older releases cannot read there either."""
    parts = index if isinstance(index, tuple) else (index,)
    ends = [end for each in parts for end in slice_ends(each) or (each,)]
    others = [type(each) for each in ends if not is_lone_integer(each)]
    if len(others) == len(ends) or any(each not in (int, torch.SymInt, NoneType, EllipsisType) for each in others):
        return function(tensor, index, *value)
    if not torch.compiler.is_dynamo_compiling():
        index = tuple(at.item() if is_lone_integer(at) and not is_functorch_wrapper(at) else at for at in parts)
    return function(tensor[index], ..., *value) if value else tensor[index]


def slice_ends(part: object) -> tuple[Any, ...]:
    return (part.start, part.stop, part.step) if isinstance(part, slice) else ()


def is_lone_integer(value: object) -> bool:
    return isinstance(value, Tensor) and value.dim() == 0 and value.dtype in (torch.int64, torch.int32)


_FUNCTIONS: dict[Callable[..., Any], tuple[Any, ...]] = {
    _masked_select: (torch.masked_select, Tensor.masked_select),
    _nonzero: (torch.nonzero, Tensor.nonzero),
    _where: (torch.where,),
    _norm: (torch.norm, Tensor.norm, torch.linalg.norm, torch.linalg.vector_norm),
    _unique: (torch.unique, Tensor.unique, torch.unique_consecutive, Tensor.unique_consecutive),
    _narrow: (torch.narrow, Tensor.narrow),
    _combinations: (torch.combinations,),
    _as_tensor: (torch.as_tensor, torch.asarray),
    _random: (Tensor.random_,),
    _assertion: (assert_async,),
    _subscript: (Tensor.__getitem__, Tensor.__setitem__),
    _max_pool1d: (torch.max_pool1d, F.max_pool1d),
}
_MENDED = {function: mend for mend, functions in _FUNCTIONS.items() for function in functions}


class MendingCalls(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _MENDED:
            return _MENDED[func](func, *args, **kwargs or {})
        return func(*args, **kwargs or {})


@contextmanager
def mending_modules() -> Iterator[None]:
    """A distribution's check of its arguments is a branch on their values. The eager model still makes it."""
    with replacing_module_apply(_move), trusting_distributions():
        yield


def _move(function: Any, module: nn.Module, convert: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
    """Export fails on `module.to(x.device)`, although that changes nothing."""
    weights = (*module.parameters(recurse), *module.buffers(recurse))
    is_idle = all(((new := convert(each)).dtype, new.device) == (each.dtype, each.device) for each in weights)
    return module if is_idle else function(module, convert, recurse)
