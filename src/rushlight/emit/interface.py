"""What a library's caller sees: its name, its tensors and its sizes."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from rushlight.emit.sizes import formula
from rushlight.emit.text import C_TYPES, identifiers
from rushlight.errors import Error, UnsupportedError
from rushlight.ir.nodes import values_in
from rushlight.ir.program import Program
from rushlight.ir.sizes import Dimension, dimensions_in
from rushlight.ir.types import TensorType
from rushlight.plan.planner import check_dtype
from rushlight.structure import tensor_names


@dataclass(frozen=True)
class Port:
    """An input or output tensor. `typical` is a value to fill an integer input with, where inputs are made up."""

    name: str
    identifier: str
    type: TensorType
    typical: int | None = None

    @property
    def c_type(self) -> str:
        return C_TYPES[self.type.dtype]

    def description(self) -> dict[str, Any]:
        dtype = str(self.type.dtype).removeprefix("torch.")
        described = {"name": self.name, "dtype": dtype, "shape": [formula(size) for size in self.type.shape]}
        return described | ({} if self.typical is None else {"typical": self.typical})


@dataclass(frozen=True)
class Interface:
    name: str
    dimensions: list[Dimension]
    inputs: list[Port]
    outputs: list[Port]

    def forward(self) -> str:
        parameters = [f"{self.name}_context *context", *(f"size_t {each.name}" for each in self.dimensions)]
        parameters += [f"const {port.c_type} *{port.identifier}" for port in self.inputs]
        parameters += [f"{port.c_type} *{port.identifier}" for port in self.outputs]
        return f"int {self.name}_forward({', '.join(parameters)})"


def interface_of(program: Program, name: str) -> Interface:
    assert program.examples is not None
    input_types = [param.tensor_type for param in program.inputs]
    output_types = [value.tensor_type for value in values_in(program.entry.result)]
    inputs = _ports(name, "in", list(tensor_names(program.input_structure)), input_types)
    inputs = [replace(port, typical=_typical(each)) for port, each in zip(inputs, program.examples, strict=True)]
    outputs = _ports(name, "out", list(tensor_names(program.output_structure)), output_types)
    if not outputs:
        raise Error("the model returns no tensor, so there is nothing to compute")
    dimensions = list(dict.fromkeys(d for port in inputs for size in port.type.shape for d in dimensions_in(size)))
    for port in inputs:
        for axis, size in enumerate(port.type.shape):
            if any(dimension.high is None for dimension in dimensions_in(size)):
                raise Error(
                    f"axis {axis} of input {port.name!r} is dynamic and has no upper bound, so the workspace has no "
                    "size: give it one, as in torch.export.Dim('batch', max=64)"
                )
    return Interface(name, dimensions, inputs, outputs)


def _ports(library: str, prefix: str, names: list[str], types: list[TensorType]) -> list[Port]:
    # In a library named "in", an input named "context" would hide the type in_context.
    in_c = [each + "_" * each.startswith(f"{library}_") for each in identifiers(prefix, names)]
    ports = list(map(Port, [name or "output" for name in names], in_c, types))
    for port in ports:
        try:
            check_dtype(port.type.dtype)
        except UnsupportedError as error:
            raise Error(f"{prefix}put {port.name!r}: {error}") from None
    return ports


def _typical(example: torch.Tensor) -> int | None:
    """1 suits an index, a mask and a divisor alike. This is the nearest to it within the example's range."""
    if example.is_floating_point() or not example.numel():
        return None
    return min(max(1, int(example.min())), int(example.max()))
