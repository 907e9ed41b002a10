"""The types of values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch.utils._dtype_abbrs import dtype_abbrs

from rushlight.ir.sizes import Shape, Size, product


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
        return f"{dtype_abbrs[self.dtype]}[{','.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class NumberType:
    """A Python number. `size` names it when it was read from a tensor and later sizes depend on it."""

    size: Size | None = None

    def __str__(self) -> str:
        return "number" if self.size is None else f"number[{self.size}]"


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
class FunctionType:
    params: tuple[Type, ...]
    result: Type

    def __str__(self) -> str:
        return f"fn({', '.join(map(str, self.params))}) -> {self.result}"


Type: TypeAlias = TensorType | NumberType | NoneType | TupleType | ModuleType | FunctionType
