"""A Program as a torch.fx.GraphModule."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, cast

import sympy
import torch
from torch import fx, nn

from rushlight.errors import Error
from rushlight.ir.dead_code import without_dead_code
from rushlight.ir.fx.eager_layers import eager_layer
from rushlight.ir.fx.origins import Origins
from rushlight.ir.fx.root import identifier, place
from rushlight.ir.fx.view import Row, rows
from rushlight.ir.inline import inline_with_record
from rushlight.ir.nodes import ITEM, Call, Constant, Function, Global, Value
from rushlight.ir.program_data import ProgramData
from rushlight.ir.schema import parameters
from rushlight.ir.sizes import Dimension, dimensions_in
from rushlight.ir.types import ModuleType, NumberType, TensorType, TupleType
from rushlight.structure import Structure, nest_outputs
from rushlight.torch_api import OpOverload, PythonReferenceAnalysis, schema_of, sympy_interp


def to_fx(program: ProgramData) -> fx.GraphModule:
    """Has the rows of `program.table()`, but for forks and plain function values, which are inlined."""
    if program.updates:
        raise Error(f"the program updates {program.updates[0]!r}, and state has no form in torch.fx")
    converter = _Converter(program)
    structure = program.input_structure
    tensors = []
    params = [converter.graph.placeholder(identifier(name)) for name in structure["keys"]]
    for param, item in zip(params, structure["items"], strict=True):
        tensors += converter.unpacked(param, item)
    named = inline_with_record(program.entry, program.functions, lambda callee: bool(callee.attrs.keys() - {"fork"}))
    results = converter.body(without_dead_code(named), tensors)
    return converter.module(nest_outputs(program.output_structure, iter(results)))


class _Converter:
    def __init__(self, program: ProgramData, path: str = "", outer: "_Converter | None" = None) -> None:
        self.program, self.path, self.outer = program, path, outer
        self.graph, self.root = fx.Graph(), nn.Module()
        self.nodes: dict[Value, Any] = {}
        self.origins = Origins(path)
        self.outer_sizes: dict[Dimension, fx.Node] = {}  # parameters for the sizes that only the caller knows

    def module(self, output: Any) -> fx.GraphModule:
        self.graph.output(output)
        return fx.GraphModule(self.root, self.graph)

    def unpacked(self, node: fx.Node, structure: Structure) -> list[fx.Node]:
        items = structure.get("items", [])
        keys = structure["keys"] if structure["kind"] == "dict" else range(len(items))
        parts = [
            (self.graph.call_function(operator.getitem, (node, key)), item)
            for key, item in zip(keys, items, strict=True)
        ]
        return [node] if structure["kind"] == "tensor" else [each for part in parts for each in self.unpacked(*part)]

    def body(self, function: Function, inputs: list[fx.Node]) -> Any:
        remaining = iter(inputs)
        for row in rows(function, self.program.functions):
            self.nodes[row.value] = next(remaining) if row.opcode == "placeholder" else self.node(row)
        # Weights come last, so that a layer's weight is found in the layer and does not take its place.
        for node in self.graph.find_nodes(op="get_attr"):
            node.target = place(self.root, node.target, node.meta.pop("weight"))
        return self.operand(function.result)

    def operand(self, operand: Any) -> Any:
        if isinstance(operand, tuple):
            return tuple(map(self.operand, operand))
        if isinstance(operand, sympy.Basic):
            sizes = {each: fx.Proxy(self.size(each)) for each in dimensions_in(operand)}
            return sympy_interp(PythonReferenceAnalysis, sizes, operand).node
        return self.nodes[operand] if isinstance(operand, Value) else operand

    def size(self, dimension: Dimension) -> fx.Node:
        for value, node in self.nodes.items():
            if isinstance(value.type, TensorType) and dimension in value.type.shape:
                return self.graph.call_method("size", (node, value.type.shape.index(dimension)))
            if value.type == NumberType(dimension):
                return cast(fx.Node, node)
        if self.outer is None:
            raise Error(f"to_fx cannot read the size {dimension} off any tensor")
        if dimension not in self.outer_sizes:
            params = self.graph.find_nodes(op="placeholder")
            with self.graph.inserting_after(params[-1]) if params else self.graph.inserting_before():
                self.outer_sizes[dimension] = self.graph.placeholder(f"size{len(self.outer_sizes)}")
        return self.outer_sizes[dimension]

    def node(self, row: Row) -> Any:
        """A node, or a tuple of them for a layer that has several results."""
        value = row.value
        if row.opcode == "get_attr":
            weight = value.tensor if isinstance(value, Constant) else self.program.weights[row.target]
            node = self.graph.get_attr(row.target.removeprefix(f"{self.path}."))
            node.meta["weight"] = weight
            return node
        assert isinstance(value, Call)
        if isinstance(value.callee, OpOverload):
            args, kwargs = self.aten_arguments(value, value.callee, row)
            target = row.target if row.opcode == "call_method" else value.callee
            return self.origins.note(self.graph.create_node(row.opcode, target, args, kwargs), value.span)
        args = self.operand(row.args)
        if value.callee is ITEM:
            return self.item(*args)
        callee = self.program.functions[value.callee.name] if isinstance(value.callee, Global) else value.callee
        if not isinstance(callee, Function):
            raise Error(f"{value.callee} in {value.span} has no form in torch.fx")
        if row.opcode == "call_module" and (layer := eager_layer(self.program, value, callee)):
            node = self.graph.call_module(place(self.root, row.target, layer.module), args)
            self.origins.note(node, value.span, callee)
            results = tuple(reduce(self.item, indices, node) for indices in layer.results)
            return results if isinstance(value.type, TupleType) else results[0]
        module, sizes = self.submodule(callee)
        if row.opcode == "call_module":
            node = self.graph.call_module(place(self.root, row.target, module), (*args, *sizes))
        else:
            node = self.graph.call_function(_named(module, row.target), (*args, *sizes))
        return self.origins.note(node, value.span, callee)

    def item(self, items: Any, index: int) -> Any:
        return items[index] if isinstance(items, tuple) else self.graph.call_function(operator.getitem, (items, index))

    def aten_arguments(self, call: Call, callee: OpOverload, row: Row) -> tuple[tuple[Any, ...], dict[str, Any]]:
        tensors = iter(call.args)
        values = [(each, next(tensors) if each.is_tensor else call.attrs[each.name]) for each in parameters(callee)]
        given = [
            (each, value) for each, value in values if each.name in row.kwargs or (each.is_tensor and value is not None)
        ]
        last = max(
            (index for index, pair in enumerate(values) if pair in given and not pair[0].keyword_only), default=-1
        )
        required = sum(not each.has_default_value() and not each.kwarg_only for each in schema_of(callee).arguments)
        args = self.operand(tuple(value for _, value in values[: max(last + 1, required)]))
        return args, {each.name: self.operand(value) for each, value in given if each.keyword_only}

    def submodule(self, function: Function) -> tuple[fx.GraphModule, list[fx.Node]]:
        """Runs what was traced, which may have been rewritten since. It takes the sizes after its tensors."""
        inner = _Converter(self.program, function.attrs.get("module", ""), self)
        count = sum(not isinstance(param.type, ModuleType) for param in function.params)
        inputs = [inner.graph.placeholder(f"x{number}") for number in range(count)]
        result = inner.body(inline_with_record(function, self.program.functions, lambda _: False), inputs)
        return inner.module(result), list(map(self.size, inner.outer_sizes))


def _named(module: nn.Module, name: str) -> Callable[..., Any]:
    def function(*args: torch.Tensor) -> Any:
        return module(*args)

    function.__name__ = function.__qualname__ = identifier(name)
    function.__module__ = "__main__"
    return function
