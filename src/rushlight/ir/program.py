"""A traced model: its functions, its weights and the way that it is called."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from rushlight.errors import Error
from rushlight.ir.interpreter import Interpreter
from rushlight.ir.nodes import Call, Function, Var
from rushlight.ir.printer import format_function
from rushlight.ir.types import ModuleType
from rushlight.structure import Structure, bind_inputs, nest_outputs, tensor_names

ENTRY = "forward"


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """Call it to run it in the interpreter, or print it.

    The entry function takes `self`, if the model is a module, and then each input tensor. It returns a tuple of
    tensors. `eager` is the model that was traced, if it is at hand.
    """

    functions: Mapping[str, Function]
    weights: Mapping[str, torch.Tensor]
    input_structure: Structure
    output_structure: Structure
    examples: tuple[torch.Tensor, ...] | None = None
    eager: Callable[..., Any] | None = None

    @property
    def entry(self) -> Function:
        return self.functions[ENTRY]

    @property
    def inputs(self) -> list[Var]:
        return [param for param in self.entry.params if not isinstance(param.type, ModuleType)]

    def with_entry(self, entry: Function) -> Self:
        return replace(self, functions={**self.functions, ENTRY: entry})

    def methods(self) -> dict[str, list[str]]:
        """The names of each module's methods, by module path."""
        methods: dict[str, list[str]] = {}
        for name, function in self.functions.items():
            if "module" in function.attrs:
                methods.setdefault(function.attrs["module"], []).append(name.rpartition(".")[2])
        return methods

    def run(
        self, tensors: Sequence[torch.Tensor], observe: Callable[[Call, Any], None] = lambda call, result: None
    ) -> tuple[torch.Tensor, ...]:
        """Runs on the input tensors, in order and without their nesting."""
        module = [""] * (len(self.entry.params) - len(self.inputs))
        with torch.no_grad():
            return tuple(Interpreter(self.functions, self.weights, observe).run(self.entry, *module, *tensors))

    def bind(self, args: Sequence[object], kwargs: Mapping[str, object]) -> list[torch.Tensor]:
        """The input tensors of one call, in order, once they are found to fit."""
        given = bind_inputs(self.input_structure, args, kwargs)
        return list(map(_as_input, given, tensor_names(self.input_structure), self.inputs))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return nest_outputs(self.output_structure, iter(self.run(self.bind(args, kwargs))))

    def __str__(self) -> str:
        return "\n\n".join(format_function(name, function) for name, function in self.functions.items()) + "\n"


def _as_input(value: object, name: str, param: Var) -> torch.Tensor:
    type = param.tensor_type
    if not isinstance(value, torch.Tensor | np.ndarray):
        raise Error(f"input {name!r} must be a tensor, not {value.__class__.__name__}")
    tensor = torch.as_tensor(value).detach()
    fixed = [(size, actual) for size, actual in zip(type.shape, tensor.shape, strict=False) if isinstance(size, int)]
    if type.rank != tensor.dim() or any(size != actual for size, actual in fixed):
        raise Error(f"input {name!r} must have shape {type.shape}, not {tuple(tensor.shape)}")
    if tensor.is_floating_point() != type.dtype.is_floating_point:
        raise Error(f"input {name!r} must be {type.dtype}, not {tensor.dtype}")
    return tensor.to(type.dtype)
