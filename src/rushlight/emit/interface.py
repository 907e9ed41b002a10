"""What a library's caller sees: its names, its tensors and its sizes."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from rushlight.emit.sizes import formula
from rushlight.emit.text import C_TYPES, identifiers
from rushlight.errors import Error, UnsupportedError
from rushlight.ir.nodes import ENTRY
from rushlight.ir.program import Program
from rushlight.ir.sizes import Dimension, Shape, dimensions_in, upper_bound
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
        return C_TYPES[self.type.dtype.to_real()]

    def reported_sizes(self) -> dict[int, str]:
        """The parameter that receives each size that depends on the data, by axis."""
        shape = enumerate(self.type.shape)
        axes = [axis for axis, size in shape if any(each.depends_on_data for each in dimensions_in(size))]
        return {axis: f"size{axis}_{self.identifier}" for axis in axes}

    def room(self) -> Shape:
        """The shape that the caller must have room for."""
        reported = self.reported_sizes()
        return tuple(upper_bound(size) if axis in reported else size for axis, size in enumerate(self.type.shape))

    def c_shape(self) -> Shape:
        """A complex number is two floats."""
        return self.room() + (2,) * self.type.dtype.is_complex

    def description(self) -> dict[str, Any]:
        dtype = str(self.type.dtype).removeprefix("torch.")
        described = {"name": self.name, "dtype": dtype, "shape": [formula(size) for size in self.room()]}
        described |= {"reported": list(self.reported_sizes())} if self.reported_sizes() else {}
        return described | ({} if self.typical is None else {"typical": self.typical})


@dataclass(frozen=True)
class Interface:
    """One entry point of the library `name`."""

    name: str
    dimensions: list[Dimension]
    inputs: list[Port]
    outputs: list[Port]
    entry: str = ENTRY

    @property
    def ports(self) -> list[Port]:
        return [*self.inputs, *self.outputs]

    def reported_sizes(self) -> list[str]:
        return [name for port in self.outputs for name in port.reported_sizes().values()]

    def most_bytes(self) -> int:
        """Of all inputs and outputs."""
        return sum(upper_bound(port.type.count) * port.type.dtype.itemsize for port in self.ports)

    def parameters(self) -> list[str]:
        parameters = [f"{self.name}_context *context", *(f"size_t {each.name}" for each in self.dimensions)]
        parameters += [f"const {port.c_type} *{port.identifier}" for port in self.inputs]
        parameters += [f"{port.c_type} *{port.identifier}" for port in self.outputs]
        return parameters + [f"size_t *{name}" for name in self.reported_sizes()]

    def prototype(self) -> str:
        return f"int {self.name}_{self.entry}({', '.join(self.parameters())})"


def interface_of(program: Program, name: str, entry: str = ENTRY) -> Interface:
    assert program.examples is not None
    input_types = [param.tensor_type for param in program.inputs]
    output_types = [value.tensor_type for value in program.outputs]
    inputs = _ports(name, "in", list(tensor_names(program.input_structure)), input_types)
    inputs = [replace(port, typical=_typical(each)) for port, each in zip(inputs, program.examples, strict=True)]
    outputs = _ports(name, "out", list(tensor_names(program.output_structure)), output_types)
    if not outputs and not program.updates:
        raise Error("the model returns no tensor, so there is nothing to compute")
    dimensions = list(dict.fromkeys(d for port in inputs for size in port.type.shape for d in dimensions_in(size)))
    for port in inputs:
        for axis, size in enumerate(port.type.shape):
            if any(dimension.high is None for dimension in dimensions_in(size)):
                raise Error(
                    f"axis {axis} of input {port.name!r} is dynamic and has no upper bound, so the workspace has no "
                    f"size: give it one, as in torch.export.Dim('batch', max=64) or --dynamic {port.name}:{axis}=64"
                )
    return Interface(name, dimensions, inputs, outputs, entry)


def _ports(library: str, prefix: str, names: list[str], types: list[TensorType]) -> list[Port]:
    # In a library named "in", an input named "context" would hide the type in_context.
    in_c = [each + "_" * each.startswith(f"{library}_") for each in identifiers(prefix, names)]
    ports = list(map(Port, [name or "output" for name in names], in_c, types))
    for port in ports:
        try:
            check_dtype(port.type.dtype.to_real())
        except UnsupportedError as error:
            raise Error(f"{prefix}put {port.name!r}: {error}") from None
    return ports


def _typical(example: torch.Tensor) -> int | None:
    """1 suits an index, a mask and a divisor alike. This is the nearest to it within the example's range."""
    if example.is_floating_point() or example.is_complex() or not example.numel():
        return None
    return min(max(1, int(example.long().min())), int(example.long().max()))
