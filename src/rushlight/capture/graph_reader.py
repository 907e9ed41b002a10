"""Reads an exported graph's nodes, with what only a whole model has: control flow, and numbers from the data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from rushlight.capture import signature
from rushlight.capture.fx_graph import NodeReader
from rushlight.capture.shapes.data_floats import arithmetic, as_tensor, call_with_floats
from rushlight.capture.shapes.data_sizes import (
    SELECTS,
    SLICES,
    DataSizes,
    most_results,
    require,
    settled_select,
    settled_slice,
)
from rushlight.capture.shapes.stand_ins import original_call
from rushlight.capture.spans import called_operator, source_line
from rushlight.ir.builder import Builder
from rushlight.ir.fake import size_from_fake, type_from_fake
from rushlight.ir.nodes import COND, SCAN, WHILE, Call, Constant, Function, Operand, Value, Var, type_of, values_in
from rushlight.ir.schema import split_arguments
from rushlight.ir.sizes import is_from_data, upper_bound
from rushlight.ir.types import NoneType, NumberType, TensorType, TupleType, Type, sizes_in
from rushlight.torch_api import OperatorBase, OpOverload, expression_of

aten, higher_order = torch.ops.aten, torch.ops.higher_order
_ITEMS = (aten.item.default, aten._local_scalar_dense.default)
_INTEGER = TensorType(torch.int64, ())


class GraphReader(NodeReader):
    def __init__(self, exported: ExportedProgram) -> None:
        symbols: dict[Any, Any] = signature.dimensions(exported)
        super().__init__(symbols)
        self.data_sizes = DataSizes(symbols, exported.range_constraints)
        self.floats: dict[Node, Value] = {}  # numbers that are held as tensors

    def operand_of(self, node: Node) -> Any:
        return self.floats[node] if node in self.floats else super().operand_of(node)

    def read(self, node: Node, builder: Builder) -> None:
        """Adds the calls that a node stands for."""
        floats = {self.floats[each] for each in node.all_input_nodes if each in self.floats}
        result: Operand = None
        if node.target is aten._assert_scalar.default:
            self._assertion(builder, self.operand(node.args[0]))
        elif node.target in _ITEMS or (floats and not isinstance(node.target, OperatorBase)):
            self._number(node, builder)
        elif node.target in _CONTROL_FLOW:
            result = self._control_flow(node, builder)
        elif floats and isinstance(node.target, OpOverload):
            type, kwargs = self._type(node), {name: self.operand(each) for name, each in node.kwargs.items()}
            result = call_with_floats(builder, type, node.target, self.operand(node.args), kwargs, floats)
        else:
            result = self._operator(node, builder)
        if isinstance(result, Call):
            result.name = node.name
        self.operands[node] = result

    def _type(self, node: Node) -> Type:
        return type_from_fake(node.meta.get("val"), self.symbols)

    def _assertion(self, builder: Builder, truth: Any) -> None:
        if isinstance(truth, Value):
            builder.add(NoneType(), aten._assert_async.default, truth)
        else:
            require(builder, truth)

    def _number(self, node: Node, builder: Builder) -> None:
        example, operands = node.meta["val"], self.operand(node.args)
        if not isinstance(example, torch.SymInt | torch.SymFloat | torch.SymBool):
            return
        tensor = operands[0] if node.target in _ITEMS else arithmetic(builder, node.target, operands)
        if isinstance(example, torch.SymFloat) or (node.target not in _ITEMS and isinstance(example, torch.SymBool)):
            self.floats[node] = as_tensor(builder, tensor, torch.float64)
        elif node.target not in _ITEMS:
            self.data_sizes.declare(expression_of(example))
            self._bind(builder, as_tensor(builder, tensor, torch.int64), example)
        elif node.meta.get("unbacked_bindings"):
            self._bind(builder, tensor, example)

    def _bind(self, builder: Builder, tensor: Value, example: Any) -> None:
        """Reads the integer or bool that `example` names."""
        is_bool = isinstance(example, torch.SymBool)
        new = [self.data_sizes.declare(each, *(0, 1) * is_bool) for each in self.data_sizes.new_in(example)]
        size = new[0] if new and is_bool else size_from_fake(example, self.symbols)
        builder.add(NumberType(size), aten.item.default, tensor)

    def _operator(self, node: Node, builder: Builder) -> Operand:
        new, settled = self.data_sizes.new_in(node.meta.get("val")), None
        if isinstance(node.target, OpOverload) and (new or node.target in (*SLICES, *SELECTS)):
            kwargs = {name: self.operand(each) for name, each in node.kwargs.items()}
            tensors, attrs = split_arguments(node.target, self.operand(node.args), kwargs)
            is_unsettled = is_from_data(*attrs.values(), *sizes_in(type_of(tensors[0])))
            if node.target in SLICES and is_unsettled:
                settled, length = settled_slice(tensors[0], attrs)
                self.data_sizes.symbols.update(dict.fromkeys(new, length))
            elif node.target in SELECTS and is_unsettled:
                settled = settled_select(builder, tensors[0], attrs)
            new = self.data_sizes.new_in(node.meta.get("val"))
        for symbol in new:
            self.data_sizes.declare(symbol, 0, most_results(node.target, self.operand(node.args)))
        call = self.call(node, builder.span)
        if call and settled:
            call = replace(call, attrs=settled)
        return call and builder.append(original_call(call))

    def _control_flow(self, node: Node, builder: Builder) -> Operand:
        call: Call = _CONTROL_FLOW[node.target](self, builder, node, *node.args)
        for index, example in enumerate(node.meta["val"]):
            if isinstance(example, torch.SymInt):
                self._bind(builder, builder.item(call, index), example)
        return call

    def _cond(self, builder: Builder, node: Node, test: Any, yes: Node, no: Node, args: Sequence[Any]) -> Operand:
        branches = [self._body(each, builder) for each in (yes, no)]
        for index, example in enumerate(node.meta["val"]):
            for axis, size in enumerate(getattr(example, "shape", ())):
                for symbol in self.data_sizes.new_in(size):  # The branches differ in this size.
                    results = (list(values_in(each.result))[index] for each in branches)
                    self.data_sizes.declare(
                        symbol, 0, max(upper_bound(each.tensor_type.shape[axis]) for each in results)
                    )
        return builder.add(self._results(node), COND, self.operand(test), *branches, self._tensors(args))

    def _while(self, builder: Builder, node: Node, test: Node, body: Node, carried: Any, args: Any) -> Operand:
        functions = [self._body(each, builder, len(carried), each is body) for each in (test, body)]
        start = _numbers_as_tensors(builder, self.operand(carried))
        return builder.add(type_of(start), WHILE, *functions, start, self._tensors(args))

    def _scan(self, builder: Builder, node: Node, body: Node, carried: Any, sequences: Any, args: Any) -> Operand:
        operands = map(self._tensors, (carried, sequences, args))
        return builder.add(self._results(node), SCAN, self._body(body, builder), *operands, reverse=False)

    def _map(self, builder: Builder, node: Node, body: Node, sequences: Any, args: Any) -> Operand:
        return self._scan(builder, node, body, (), sequences, args)

    def _results(self, node: Node) -> TupleType:
        is_tensor = torch.is_tensor
        return TupleType(tuple(type_from_fake(x, self.symbols) if is_tensor(x) else _INTEGER for x in node.meta["val"]))

    def _tensors(self, args: Sequence[Any]) -> tuple[Value, ...]:
        """Sizes need no passing, since they go by name."""
        return tuple(values_in(self.operand(args)))

    def _body(self, attribute: Node, outer: Builder, carried: int = 0, returns_tuple: bool = True) -> Function:
        """An integer among the first `carried` parameters, or among the results, travels as a tensor."""
        module = getattr(attribute.graph.owning_module, str(attribute.target))
        builder, params = Builder(outer.span), []
        for place, node in enumerate(module.graph.nodes):
            example = node.meta.get("val")
            file, line = source_line(node)
            builder.span = replace(outer.span, file=file, line=line, as_method=False) if file else outer.span
            builder.span = replace(builder.span, called=called_operator(node))
            if node.op == "placeholder" and torch.is_tensor(example):
                params.append(Var(self._type(node), "x"))
                self.operands[node] = params[-1]
            elif node.op == "placeholder" and place < carried:
                params.append(Var(_INTEGER, "count"))
                self._bind(builder, params[-1], example)
            elif node.op == "get_attr" and torch.is_tensor(constant := getattr(module, node.target)):
                self.operands[node] = Constant(constant)
            elif node.op == "call_function":
                self.read(node, builder)
        result = self.operand(module.graph.output_node().args[0])
        results = result if isinstance(result, tuple) else (result,)
        return Function(params, builder.body, _numbers_as_tensors(builder, results) if returns_tuple else results[0])


def _numbers_as_tensors(builder: Builder, operands: Sequence[Operand]) -> tuple[Value, ...]:
    return tuple(each if isinstance(each, Value) else as_tensor(builder, each, torch.int64) for each in operands)


_CONTROL_FLOW: dict[Any, Any] = {
    higher_order.cond: GraphReader._cond,
    higher_order.while_loop: GraphReader._while,
    higher_order.scan: GraphReader._scan,
    higher_order.map_impl: GraphReader._map,
}
