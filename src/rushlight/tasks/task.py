"""What the user asks for, and what a task gives the build."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from torch import nn

from rushlight.check.trials import TaskCheck
from rushlight.emit.extension import Extension


@dataclass(frozen=True)
class Request:
    name: str  # of the repository
    task: str
    context: int | None = None
    has_tokenizer: bool = True
    is_compact: bool = False  # whether the target is a microcontroller


@dataclass(frozen=True)
class Task:
    """The module's entries are the parts that PyTorch computes, and the extension is the C around them."""

    module: nn.Module
    entries: Mapping[str, tuple[Any, ...]]
    dynamic_shapes: Mapping[str, Any]
    extension: Extension
    check: TaskCheck
    calibration: Callable[[Any], Mapping[str, Any]]  # from the user's folder or samples to each entry's batches
    in_float: tuple[str, ...] = ()  # modules that are never quantized
    otherwise: Callable[[], "Task"] | None = None  # for when this one cannot be traced
