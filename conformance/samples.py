"""Chooses the samples of an OpInfo entry, and makes each a function of its tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice, zip_longest
from random import Random
from typing import TYPE_CHECKING, Any

import torch
from torch.utils import _pytree as pytree

from rushlight.capture.noise import drawing_from
from rushlight.errors import quietly
from rushlight.ir.noise.stream import Stream

if TYPE_CHECKING:
    from torch.testing._internal.opinfo.core import OpInfo, SampleInput


@dataclass(frozen=True)
class Sample:
    function: Callable[..., Any]
    tensors: Sequence[torch.Tensor]
    description: str

    def eager(self, has_noise: bool = False) -> Any:
        """Its noise is that of a library's first call."""
        with quietly(), torch.no_grad(), drawing_from(Stream()) if has_noise else nullcontext():
            return self.function(*(tensor.clone() for tensor in self.tensors))


def entries(dtype: torch.dtype) -> dict[str, OpInfo]:
    """Those that PyTorch runs on the CPU in this dtype, by name. Importing them changes PyTorch's global settings."""
    from torch.testing._internal import common_methods_invocations as database

    # Random entries seed PyTorch within each call, which a library cannot follow.
    vars(database)["wrapper_set_seed"] = operator.call
    return {entry.full_name: entry for entry in database.op_db if dtype in entry.supported_dtypes("cpu")}


def choose(entry: OpInfo, dtype: torch.dtype, count: int, seed: int) -> list[Sample]:
    """Up to `count` that eager PyTorch accepts. No kind of call comes twice before every kind has come once."""
    with quietly():
        offered = list(entry.sample_inputs("cpu", dtype))
    Random(f"{seed} {entry.full_name}").shuffle(offered)
    kinds: dict[Hashable, list[SampleInput]] = {}
    for each in offered:
        kinds.setdefault(_kind(each), []).append(each)
    in_turn = (_as_sample(entry, each) for turn in zip_longest(*kinds.values()) for each in turn if each is not None)
    return list(islice(filter(_is_accepted, in_turn), count))


def together(samples: Sequence[Sample]) -> Sample:
    """One function of all their tensors, since a build costs much more than an operator."""

    def function(*tensors: torch.Tensor) -> list[Any]:
        remaining = iter(tensors)
        return [sample.function(*islice(remaining, len(sample.tensors))) for sample in samples]

    return Sample(function, [tensor for sample in samples for tensor in sample.tensors], "all samples together")


def _kind(given: SampleInput) -> Hashable:
    """Calls are of one kind if they differ only in their numbers and sizes."""

    def kind_of(leaf: Any) -> Hashable:
        if isinstance(leaf, torch.Tensor):
            return leaf.dtype, min(leaf.dim(), 2), leaf.numel() == 0
        return leaf if isinstance(leaf, bool | str) else type(leaf)

    return *given.kwargs, *map(kind_of, pytree.tree_leaves((given.input, given.args, given.kwargs)))


def _as_sample(entry: OpInfo, given: SampleInput) -> Sample:
    leaves, nesting = pytree.tree_flatten(((given.input, *given.args), dict(given.kwargs)))

    def function(*tensors: torch.Tensor) -> Any:
        remaining = iter(tensors)
        filled = [next(remaining) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        args, kwargs = pytree.tree_unflatten(filled, nesting)
        result = entry.op(*args, **kwargs)
        # Only the shape and dtype of an "empty" tensor are specified.
        return torch.zeros_like(result) if "empty" in entry.name else result

    args, kwargs = pytree.tree_unflatten([_described(leaf) for leaf in leaves], nesting)
    description = ", ".join([*map(str, args), *(f"{name}={value}" for name, value in kwargs.items())])
    return Sample(function, [_dense(leaf) for leaf in leaves if isinstance(leaf, torch.Tensor)], description)


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    """A library's inputs are row-major and share no memory."""
    return tensor.detach().clone(memory_format=torch.contiguous_format) if tensor.layout == torch.strided else tensor


def _described(leaf: Any) -> Any:
    return f"{str(leaf.dtype).removeprefix('torch.')}{list(leaf.shape)}" if isinstance(leaf, torch.Tensor) else leaf


def _is_accepted(sample: Sample) -> bool:
    try:
        sample.eager()
    except Exception:
        return False
    return True
