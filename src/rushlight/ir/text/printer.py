"""A Program as text."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import sympy
import torch

from rushlight.ir.nodes import PRIMITIVES, Call, Constant, Function, Global, Span, Value, type_of
from rushlight.ir.program_data import ProgramData
from rushlight.ir.schema import given_args, given_attrs, operator_name
from rushlight.ir.sizes import Dimension, dimensions_in, format_size
from rushlight.ir.text import VERSION
from rushlight.ir.text.tensors import elements_of
from rushlight.ir.types import TensorType, Type, format_type_args, sizes_in
from rushlight.structure import Structure
from rushlight.torch_api import OpOverload


def format_program(program: ProgramData, is_brief: bool = False) -> str:
    """Brief text is for reading: it leaves out the bytes of large constants, and so does not parse."""
    printer = Printer(program.weights)
    functions = [printer.global_function(name, function) for name, function in program.functions.items()]

    def declaration(kind: str, name: str, tensor: torch.Tensor, has_data: bool) -> str:
        line = f"{kind} ${quoted(name)}: {TensorType(tensor.dtype, tuple(tensor.shape))}"
        if not has_data:
            return line
        return f"{line} = {'...' if is_brief and tensor.numel() > 16 else printer.operand(elements_of(tensor))}"

    head = [f"rushlight {VERSION}"]
    for each in sorted(printer.dimensions, key=str):
        head.append(f"dim {each.name} = {each.example} in ({each.low}, {each.high})")
    head += [f"file {number} = {file!r}" for file, number in printer.files.items()]
    head += [declaration("weight", name, each, name in program.embedded) for name, each in program.weights.items()]
    head += [declaration("constant", name, each.tensor, True) for each, name in printer.constants.given.items()]
    head += [*_parameters(program.input_structure), f"outputs {_structure(program.output_structure)}"]
    return "\n\n".join(["\n".join(head), *functions]) + "\n"


def quoted(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_.]+", name) else repr(name)


def _parameters(inputs: Structure) -> Iterator[str]:
    yield f"inputs {_structure(inputs)}"
    yield from (f"{rule} {tuple(inputs[rule])!r}" for rule in ("positional", "required", "ignored") if rule in inputs)
    yield from (f"{rule} {_structure(inputs[rule])}" for rule in ("defaults", "neutral") if rule in inputs)


def _structure(structure: Structure) -> str:
    kind = structure["kind"]
    if kind in ("tensor", "constant"):
        return "tensor" if kind == "tensor" else repr(structure["value"])
    items = list(map(_structure, structure["items"]))
    if "keys" in structure:
        items = [f"{key!r}: {item}" for key, item in zip(structure["keys"], items, strict=True)]
    return f"{kind}({', '.join(items)})"


class Names:
    """Gives each value its own name if that is free, and else one with a number."""

    def __init__(self, taken: Mapping[str, object] | None = None) -> None:
        self.given: dict[Any, str] = {}
        self._taken = {"", *(taken or ())}
        self._numbers: Counter[str] = Counter()

    def __call__(self, value: Value) -> str:
        if value not in self.given:
            name = value.name
            while name in self._taken:
                self._numbers[value.name] += 1
                name = f"{value.name}.{self._numbers[value.name]}".lstrip(".")
            self._taken.add(name)
            self.given[value] = name
        return self.given[value]


class Printer:
    """Prints functions, and notes the dimensions, files and constants that the text must declare."""

    def __init__(self, weights: Mapping[str, torch.Tensor]) -> None:
        self.weights = weights
        self.dimensions: set[Dimension] = set()
        self.files: dict[str, int] = {}
        self.constants, self.names = Names(weights), Names()
        self.module = ""

    def global_function(self, name: str, function: Function) -> str:
        self.names, self.module = Names(), function.attrs.get("module", "")
        return "\n".join(self.function(f"fn @{quoted(name)}", function))

    def function(self, head: str, function: Function) -> Iterator[str]:
        # A literal is printed wherever it is used. Each copy has names of its own, as it will once it is parsed.
        given = self.names.given
        earlier = {value: given.pop(value) for value in (*function.params, *function.body) if value in given}
        self.dimensions.update(function.type_params)
        params = ", ".join(f"{self.operand(param)}: {self.type(param.type)}" for param in function.params)
        attrs = f" [{', '.join(self.attrs(function.attrs))}]" if function.attrs else ""
        yield f"{head}{format_type_args(function.type_params)}({params}) -> {type_of(function.result)}{attrs} {{"
        for statement in (*map(self.call, function.body), f"return {self.operand(function.result)}"):
            yield from (f"  {line}" for line in statement.split("\n"))
        given.update(earlier)
        yield "}"

    def call(self, call: Call) -> str:
        result = f"{self.operand(call)}: {self.type(call.type)}"
        self.operand(call.type_args)
        callee = self.callee(call) + format_type_args(call.type_args)
        arguments = ", ".join([*map(self.operand, given_args(call)), *self.attrs(given_attrs(call))])
        return f"{result} = {callee}({arguments}){self.span(call.span)}"

    def callee(self, call: Call) -> str:
        if isinstance(call.callee, Value):
            return self.operand(call.callee)
        is_known = isinstance(call.callee, OpOverload) or call.callee in PRIMITIVES.values()
        return operator_name(call.callee) if is_known else f"opaque {str(call.callee)!r}"

    def span(self, span: Span) -> str:
        parts = [f"{self.files.setdefault(span.file, len(self.files))}:{span.line}"] if span.file else []
        usual = {"module": self.module, "origin": (), "as_method": False}
        parts += self.attrs({name: getattr(span, name) for name in usual if getattr(span, name) != usual[name]})
        return f" at({', '.join(parts)})" if parts else ""

    def type(self, type: Type) -> str:
        self.dimensions.update(each for size in sizes_in(type) for each in dimensions_in(size))
        return str(type)

    def attrs(self, attrs: Mapping[str, Any]) -> list[str]:
        return [f"{name}={self.operand(value)}" for name, value in attrs.items()]

    def operand(self, operand: Any) -> str:
        if isinstance(operand, Function):
            return "\n".join(self.function("fn", operand))
        if isinstance(operand, Global):
            return f"@{quoted(operand.name)}"
        if isinstance(operand, Constant):
            is_weight = self.weights.get(operand.name) is operand.tensor
            return f"${quoted(operand.name if is_weight else self.constants(operand))}"
        if isinstance(operand, Value):
            return f"%{quoted(self.names(operand))}"
        if isinstance(operand, tuple):
            return f"({', '.join(map(self.operand, operand))}{',' * (len(operand) == 1)})"
        if isinstance(operand, sympy.Basic):
            self.dimensions.update(dimensions_in(operand))
            return format_size(operand)
        if isinstance(operand, complex):
            return f"complex({operand.real!r}, {operand.imag!r})"
        return f"device({str(operand)!r})" if isinstance(operand, torch.device) else repr(operand)
