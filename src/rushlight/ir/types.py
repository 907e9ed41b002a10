"""The types of values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch

from rushlight.ir.sizes import Dimension, Shape, Size, format_size, product, substitute
from rushlight.torch_api import dtype_abbrs


@dataclass(frozen=True)
class TensorType:
    dtype: torch.dtype
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> Size:
        return product(self.shape)

    def __str__(self) -> str:
        return f"{dtype_abbrs[self.dtype]}[{','.join(map(format_size, self.shape))}]"


@dataclass(frozen=True)
class NumberType:
    """A Python number. `size` names it when it was read from a tensor and later sizes depend on it."""

    size: Size | None = None

    def __str__(self) -> str:
        return "number" if self.size is None else f"number[{format_size(self.size)}]"


@dataclass(frozen=True)
class NoneType:
    def __str__(self) -> str:
        return "None"


@dataclass(frozen=True)
class TupleType:
    items: tuple[Type, ...]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.items))}{',' * (len(self.items) == 1)})"


@dataclass(frozen=True)
class ModuleType:
    """The one module at `path` in the module tree, so that reading its attributes is settled by the type."""

    path: str

    def __str__(self) -> str:
        return f"module[{self.path!r}]"


@dataclass(frozen=True)
class FutureType:
    """What a fork returns, and a wait turns into its result."""

    result: Type

    def __str__(self) -> str:
        return f"future[{self.result}]"


@dataclass(frozen=True)
class FunctionType:
    """A function may be generic in `type_params`: sizes that each call gives as its type arguments."""

    params: tuple[Type, ...]
    result: Type
    type_params: tuple[Dimension, ...] = ()

    def instantiated(self, type_args: Sequence[Size]) -> FunctionType:
        sizes = dict(zip(self.type_params, type_args, strict=False))
        return FunctionType(tuple(with_sizes(param, sizes) for param in self.params), with_sizes(self.result, sizes))

    def __str__(self) -> str:
        return f"fn{format_type_args(self.type_params)}({', '.join(map(str, self.params))}) -> {self.result}"


Type: TypeAlias = TensorType | NumberType | NoneType | TupleType | ModuleType | FutureType | FunctionType


def format_type_args(sizes: Sequence[Size]) -> str:
    return f"<{', '.join(map(format_size, sizes))}>" if sizes else ""


def with_sizes(type: Type, sizes: Mapping[Dimension, Size]) -> Type:
    if not sizes:
        return type
    if isinstance(type, TensorType):
        return TensorType(type.dtype, tuple(substitute(size, sizes) for size in type.shape))
    if isinstance(type, TupleType):
        return TupleType(tuple(with_sizes(item, sizes) for item in type.items))
    if isinstance(type, FutureType):
        return FutureType(with_sizes(type.result, sizes))
    if isinstance(type, FunctionType):
        outer = {dimension: size for dimension, size in sizes.items() if dimension not in type.type_params}
        params = tuple(with_sizes(param, outer) for param in type.params)
        return FunctionType(params, with_sizes(type.result, outer), type.type_params)
    return type


def sizes_in(type: Type) -> Iterator[Size]:
    if isinstance(type, TensorType):
        yield from type.shape
    elif isinstance(type, NumberType) and type.size is not None:
        yield type.size
    elif isinstance(type, TupleType):
        yield from (size for item in type.items for size in sizes_in(item))
    elif isinstance(type, FutureType):
        yield from sizes_in(type.result)
    elif isinstance(type, FunctionType):
        yield from (*type.type_params, *sizes_in(TupleType((*type.params, type.result))))
