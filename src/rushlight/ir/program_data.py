"""What a Program holds. The printer and the FX view need no more, so Program can import them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from rushlight.ir.nodes import ENTRY, Function, Value, Var, values_in
from rushlight.ir.types import ModuleType
from rushlight.structure import Structure


@dataclass(frozen=True, eq=False, repr=False)
class ProgramData:
    """The fields of a Program.

    The entry function takes `self`, if the model is a module, and then each input tensor. It returns a tuple of
    tensors: the outputs, and then the new value of each weight that its attribute `updates` names. `embedded` names
    the weights that no state dict holds, which the text therefore spells out. `eager` runs the model that was traced,
    for as long as that is at hand and means the same. `shared_state` names weights that another entry point updates.
    """

    functions: Mapping[str, Function]
    weights: Mapping[str, torch.Tensor]
    input_structure: Structure
    output_structure: Structure
    examples: tuple[torch.Tensor, ...] | None = None
    eager: Callable[..., Any] | None = None
    embedded: frozenset[str] = frozenset()
    modules: Mapping[str, torch.nn.Module] = field(default_factory=dict)
    shared_state: frozenset[str] = frozenset()

    @property
    def entry(self) -> Function:
        return self.functions[ENTRY]

    @property
    def inputs(self) -> list[Var]:
        return [param for param in self.entry.params if not isinstance(param.type, ModuleType)]

    @property
    def updates(self) -> tuple[str, ...]:
        return tuple(self.entry.attrs.get("updates", ()))

    @property
    def outputs(self) -> list[Value]:
        results = list(values_in(self.entry.result))
        return results[: len(results) - len(self.updates)]
