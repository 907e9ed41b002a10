"""Follows a rule through all the Python that it may run."""

from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import torch

from rushlight.kernels.registry import KERNELS
from rushlight.runtime.selection.references import References, closure_of, references_of
from rushlight.torch_api import DECOMPOSITION_MODULES, TENSOR_METHODS_MODULE, TENSOR_PRINTING_MODULE, OpOverload

# Where rules and decompositions are written. Other code works on types and sizes, or runs whatever it is handed.
_READ = (
    *("rushlight.ops.", "rushlight.passes.", "rushlight.plan.", "rushlight.kernels."),
    *("rushlight.ir.terms", "rushlight.ir.noise."),
    *(*DECOMPOSITION_MODULES, "torch.functional", "torch.nn.functional", TENSOR_METHODS_MODULE),
)
# These list every function, or run whichever operator they are given.
_GENERIC = ("rushlight.plan.scalars", "rushlight.plan.nests", "rushlight.passes.fold_constants")


def reach(starts: Iterable[Any], dtype: torch.dtype) -> References:
    """All that the functions refer to, directly or not, on tensors of this dtype."""
    found, pending = References(), list(starts)
    seen: dict[int, Any] = {}
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen[id(value)] = value
        pending += _held_by(value)
        if isinstance(value, str):
            found.words.add(value)
        elif isinstance(value, FunctionType) and _is_read(value.__globals__.get("__name__", "")):
            own = references_of(value, dtype)
            pending += [*own.objects, *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            found.words |= own.words
            found.attributes |= own.attributes
            found.syntax |= own.syntax
    found.objects += seen.values()
    return found


def _is_read(module: str) -> bool:
    return module.startswith(_READ) and module not in (*_GENERIC, TENSOR_PRINTING_MODULE)


def _held_by(value: Any) -> Iterator[Any]:
    match value:
        case partial():
            yield from (value.func, *value.args, *value.keywords.values())
        case MethodType() | staticmethod() | classmethod():
            yield value.__func__
        case property():
            yield value.fget
        case FunctionType() if not _is_read(value.__globals__.get("__name__", "")):  # It may wrap one that is.
            yield from filter(callable, closure_of(value).values())
        case tuple() | list():  # One of dtypes says which are allowed.
            yield from (each for each in value if not isinstance(each, torch.dtype))
        case dict() if value is KERNELS or any(isinstance(key, OpOverload) for key in value):
            pass  # A registry serves one entry at a time.
        case dict():
            yield from value.values()
        case type() if _is_read(value.__module__):
            yield from (each for name, each in vars(value).items() if callable(each) or not name.startswith("__"))
            yield from value.__bases__
        case _ if is_dataclass(value) and _is_read(type(value).__module__):
            yield from (type(value), *vars(value).values())
    if callable(value) and hasattr(type(value), "cache_info"):
        yield value.__wrapped__
