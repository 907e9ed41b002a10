"""Runs the user's model without changing it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from rushlight.capture.module_tree import is_scripted
from rushlight.capture.noise import drawing_from
from rushlight.capture.shims.precision import InFloat32
from rushlight.capture.shims.transformer_layers import run_as_documented
from rushlight.capture.spans import NO_LINE, Frame, first_line_of, running_line
from rushlight.capture.state.copied_state import State, on_copied_state
from rushlight.capture.state.loans import Loans
from rushlight.capture.state.python_state import Snapshot
from rushlight.heap import release_freed_memory
from rushlight.ir.nodes import Span
from rushlight.ir.noise.stream import Stream
from rushlight.ir.program import Program, Programs
from rushlight.torch_api import DisableTorchFunction, pytree

EarlierCalls = Sequence[tuple["EagerModel", Sequence[torch.Tensor]]]


@dataclass(frozen=True)
class EntryPoint:
    """The model itself, or its `method`. `is_narrow` says that it was made for float16 or bfloat16.

    `made_at` is the line for calls that have none of the user's own.
    """

    model: Callable[..., Any]
    loans: Loans
    method: str | None = None
    is_narrow: bool = False
    made_at: Frame = NO_LINE

    def function(self) -> Callable[..., Any]:
        return self.model if self.method is None else getattr(self.model, self.method)

    def precision(self) -> AbstractContextManager[object]:
        return InFloat32() if self.is_narrow else nullcontext()


@dataclass
class Observation(TorchFunctionMode):
    """What one run computed. Module calls are in the order in which they finished, each at its `def forward`."""

    module_outputs: list[tuple[Span, list[torch.Tensor]]] = field(default_factory=list)
    by_line: dict[Frame | None, list[torch.Tensor]] = field(default_factory=dict)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if not torch.compiler.is_dynamo_compiling():  # It compiles each branch and loop, even outside an export.
            self.by_line.setdefault(running_line(), []).extend(_snapshot(result))
        return result

    def computed_at(self, span: Span) -> list[torch.Tensor]:
        """PyTorch's own layers may run under no line of the user's."""
        return self.by_line.get((span.file, span.line)) or self.by_line.get(None, [])

    def after_module(self, path: str, module: nn.Module, args: object, output: object) -> None:
        if not torch.compiler.is_dynamo_compiling():
            with DisableTorchFunction():  # These copies are not the model's doing.
                self.module_outputs.append((Span(path, *first_line_of(module.forward)), _snapshot(output)))


class EagerModel:
    """The model, called with the same tensors in the same order as its Program's entry.

    Each use starts from the state that was traced, and first makes the `earlier` calls, whose results are dropped.
    `changed` names the attributes that calls have been seen to rebind or refill. Its noise is the library's.
    """

    def __init__(
        self, entry: EntryPoint, args: tuple[object, ...], kwargs: dict[str, object], state: State, has_noise: bool
    ) -> None:
        self.entry, self.model, self._state, self._has_noise = entry, entry.model, state, has_noise
        self.changed: set[str] = set()
        self._leaves, self._nesting = pytree.tree_flatten((args, kwargs))

    def __call__(self, *tensors: torch.Tensor, earlier: EarlierCalls = ()) -> list[torch.Tensor]:
        with self.on_its_state() as stream:
            for other, inputs in earlier:
                other.run(inputs, stream)
            return self.run(tensors, stream)

    def without_noise(self) -> "EagerModel":
        quiet = copy(self)
        quiet._has_noise = False
        return quiet

    @contextmanager
    def on_its_state(self) -> Iterator[Stream]:
        with on_copied_state(self.model, self.entry.loans, self._state):
            before = Snapshot(self.model)
            try:
                yield Stream()
            finally:
                release_freed_memory()
                self.changed |= Snapshot(self.model).changed_since(before)

    def observe(self, *tensors: torch.Tensor, earlier: EarlierCalls = ()) -> Observation:
        observation = Observation()
        with self.on_its_state() as stream:  # The hooks go with the copied state.
            for other, inputs in earlier:
                other.run(inputs, stream)
            for path, module in self.model.named_modules() if isinstance(self.model, nn.Module) else ():
                if not is_scripted(module):
                    module.register_forward_hook(partial(observation.after_module, path))
            with observation:
                self.run(tensors, stream)
        return observation

    def run(
        self, tensors: Sequence[torch.Tensor], stream: Stream, further: Mapping[str, object] | None = None
    ) -> list[torch.Tensor]:
        """One call, which changes the model: make it inside `on_its_state`, which gives the stream."""
        remaining = iter(tensors)
        leaves = [next(remaining).clone() if isinstance(leaf, torch.Tensor) else leaf for leaf in self._leaves]
        args, kwargs = pytree.tree_unflatten(leaves, self._nesting)
        noise = drawing_from(stream) if self._has_noise else nullcontext()
        with torch.no_grad(), self.entry.precision(), run_as_documented(), noise:
            return tensors_in(self.entry.function()(*args, **kwargs, **further or {}))


class FileOracle(ABC):
    """Another runtime, which runs the file that a Program was read from. It takes any noise from `program`."""

    program: Program
    advice = ""  # for when it fails on the examples

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def __call__(self, *tensors: torch.Tensor, state: dict[str, torch.Tensor] | None = None) -> list[torch.Tensor]: ...

    @abstractmethod
    def first_difference(self, tensors: Sequence[torch.Tensor], state: dict[str, torch.Tensor]) -> str:
        """The place in the file where the program first gives something else."""


def oracle_name(programs: Programs) -> str:
    return next((each.eager.name for each in programs.values() if isinstance(each.eager, FileOracle)), "PyTorch")


def tensors_in(nested: object) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


def _snapshot(nested: object) -> list[torch.Tensor]:
    """The model may go on to write over its tensors."""
    tensors = (each for each in tensors_in(nested) if not each.is_nested)
    return [each.dequantize() if each.is_quantized else each.detach().clone() for each in tensors]
