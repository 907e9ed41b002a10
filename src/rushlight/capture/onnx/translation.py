"""Hands each node of a graph to its rule."""

import inspect
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, helper

from rushlight.capture.onnx import rules  # noqa: F401 (Importing registers them.)
from rushlight.capture.onnx.file import DEEPEST_GRAPHS, array_of, describe, graphs_in, names_read, opsets_of
from rushlight.capture.onnx.functions import MOST_NODES, body_of, own_function, own_functions, schema_with_body
from rushlight.capture.onnx.graph import Graph
from rushlight.capture.onnx.known import FreezeRequest
from rushlight.capture.onnx.modules import module_of
from rushlight.capture.onnx.node import RANDOM, RULES, Node, full_name
from rushlight.capture.onnx.recovery import recovered
from rushlight.capture.onnx.rules.quantized import carry_levels
from rushlight.capture.onnx.shape_arithmetic import evaluated
from rushlight.capture.onnx.tensors import ShapeError, Tensor
from rushlight.errors import Error, UnsupportedError, first_line
from rushlight.ir.nodes import Call, Span

_signature = cache(inspect.signature)


class _Scope(NamedTuple):
    """A failure is laid to a node of the file, and not to one in a function that ONNX defines."""

    tensors: ChainMap[str, Any]
    opsets: Mapping[str, int]
    is_files_own: bool

    def read(self, name: str) -> Any:
        if name and name not in self.tensors:
            raise Error(f"nothing in the file gives the tensor {name!r}")
        return self.tensors.get(name)


class NodeError(Error):
    """It says which node."""


class NodeShapeError(NodeError, ShapeError):
    pass


def refuse_unknown_operators(model: ModelProto) -> None:
    functions, opsets, unknown = own_functions(model), opsets_of(model), defaultdict[str, list[str]](list)
    for node in (node for graph in graphs_in(model) for node in graph.node):
        name = full_name(node.domain, node.op_type)
        if not (name in RULES or own_function(node, functions) or schema_with_body(node, opsets.get(node.domain, 1))):
            unknown[name].append(repr(node.name or "".join(node.output[:1])))
    if unknown:
        lines = (f"  {name}, in {', '.join(at[:3])}{' and more' * (len(at) > 3)}" for name, at in unknown.items())
        raise Error("\n".join(["the model uses ONNX operators that cannot be compiled:", *lines]))


class Translator:
    """`results` has the call that gives each tensor of the main graph."""

    def __init__(self, model: ModelProto, graph: Graph) -> None:
        self.model, self.graph, self.functions = model, graph, own_functions(model)
        self.results: dict[str, Call] = {}
        self._depth = self._count = 0

    def outputs(self, inputs: Mapping[str, Tensor]) -> list[Any]:
        return self._graph(self.model.graph, _Scope(ChainMap(), opsets_of(self.model), True), inputs)

    def _graph(self, graph: GraphProto, outer: _Scope, inputs: Mapping[str, Any]) -> list[Any]:
        own = {each.name: self._constant(each, each.name) for each in graph.initializer} | {**inputs}
        scope = outer._replace(tensors=outer.tensors.new_child(own))
        return self._nodes(graph.node, [each.name for each in graph.output], scope)

    def _nodes(self, nodes: Sequence[NodeProto], outputs: Sequence[str], scope: _Scope) -> list[Any]:
        span, self._depth = self.graph.builder.span, self._depth + 1
        try:
            if self._depth > DEEPEST_GRAPHS + 1:
                raise UnsupportedError(f"graphs and functions nest more than {DEEPEST_GRAPHS} deep")
            for proto, wanted in _needed(nodes, outputs):
                if self._depth == 1:
                    self.graph.builder.span = Span(module_of(proto))
                with _blaming(proto) if scope.is_files_own else nullcontext():
                    self._node(proto, wanted, scope)
            return [*map(scope.read, outputs)]
        finally:
            self.graph.builder.span, self._depth = span, self._depth - 1

    def _node(self, proto: NodeProto, wanted: Sequence[str], scope: _Scope) -> None:
        self._count, operator = self._count + 1, full_name(proto.domain, proto.op_type)
        if self._count > MOST_NODES:
            raise UnsupportedError(f"the model has more than {MOST_NODES:,} nodes, with its loops unrolled")
        if operator in RANDOM and self._depth > 1:
            raise UnsupportedError("the noise of a subgraph or function cannot be checked against ONNX Runtime")
        given = [*map(scope.read, proto.input)]
        inputs = given[: max((place + 1 for place, each in enumerate(given) if each is not None), default=0)]
        attrs = {each.name: self._attribute(each, "".join(proto.output[:1]), scope) for each in proto.attribute}
        opset = scope.opsets.get("" if proto.domain == "ai.onnx" else proto.domain, 1)
        node = Node(self.graph, operator, opset, inputs, attrs, wanted)
        if not (results := None if own_function(proto, self.functions) else _by_rule(node)):
            results = self._by_body(proto, node, given, scope)
        if any(wanted[len(results) :]):
            raise UnsupportedError(f"only {len(results)} of its outputs can be computed")
        for name, result in zip(wanted, results, strict=False):
            if name:
                scope.tensors[name] = self._adopted(result, name, node)

    def _by_body(self, proto: NodeProto, node: Node, inputs: Sequence[Any], outer: _Scope) -> list[Any]:
        if not (body := body_of(proto, node.opset, inputs, self.functions)):
            raise UnsupportedError(f"{node.operator} is not supported, or not with these arguments")
        tensors = ChainMap(dict.fromkeys(body.input) | dict(zip(body.input, inputs, strict=False)))
        scope = _Scope(tensors, {**outer.opsets, **opsets_of(body)}, bool(own_function(proto, self.functions)))
        outputs = [own if wanted else "" for own, wanted in zip(body.output, node.outputs, strict=False)]
        return self._nodes(body.node, outputs, scope)

    def _adopted(self, result: Any, name: str, node: Node) -> Any:
        """A node that changes nothing gives the very tensor that it took, so patterns see through it."""
        if isinstance(result, list):
            return [self._adopted(each, name, replace(node, operator="")) for each in result]
        if not isinstance(result, Tensor):
            return result
        if not result.name:
            result.name, result.producer = name, node
            if result.data is None and result.sizes is None:
                inputs = (x for each in node.inputs if each for x in (each if isinstance(each, list) else [each]))
                is_opaque = node.operator in RANDOM or any(map(callable, node.attrs.values()))
                result.origins = frozenset([""] * is_opaque).union(*(each.origins for each in inputs))
        if self._depth == 1 and result.sizes is None and isinstance(call := result.value, Call):
            call.name = call.name or f"{node.operator.rpartition('.')[2].lower()}_{self._count}_{len(self.results)}"
            self.results[name] = call
        return result

    def _attribute(self, attribute: AttributeProto, name: str, scope: _Scope) -> Any:
        value = helper.get_attribute_value(attribute)
        if isinstance(value, GraphProto):
            ports = [each.name for each in value.input]
            return lambda *inputs: self._graph(value, scope, dict(zip(ports, inputs, strict=True)))
        if isinstance(value, TensorProto):
            return self._constant(value, name)
        if attribute.type == AttributeProto.STRINGS:
            return [each.decode(errors="replace") for each in value]
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _constant(self, proto: TensorProto, name: str) -> Tensor:
        array = array_of(proto)
        if array.dtype.kind in "OSU":
            raise UnsupportedError(f"the tensor {name!r} holds strings")
        if is_widened := array.dtype.kind == "V" or array.dtype.name.startswith("float8"):
            array = array.astype(np.int8 if "int" in array.dtype.name else np.float32)
        tensor = self.graph.constant(torch.from_numpy(np.array(array)), name=name)
        tensor.name, tensor.is_widened = name, is_widened
        return tensor


def _needed(nodes: Sequence[NodeProto], outputs: Sequence[str]) -> list[tuple[NodeProto, list[str]]]:
    """Each with the names of its outputs, which are empty for those that nothing reads."""
    live, found = set(outputs) - {""}, []
    for node in reversed(nodes):
        if live.intersection(node.output):
            found.append((node, [name if name in live else "" for name in node.output]))
            live |= names_read(node)
    return found[::-1]


@contextmanager
def _blaming(proto: NodeProto) -> Iterator[None]:
    try:
        yield
    except (FreezeRequest, NodeError, MemoryError):
        raise
    except Exception as error:  # A node that breaks its operator's definition may fail a rule in any way.
        reason = str(error) if isinstance(error, Error) else f"it is not valid ({first_line(error)})"
        kind = NodeShapeError if isinstance(error, ShapeError) else NodeError
        raise kind(f"{describe(proto)} cannot be compiled: {reason}") from error


def _by_rule(node: Node) -> list[Any] | None:
    if (rule := RULES.get(node.operator)) is None:
        return None
    try:
        _signature(rule).bind(node, *node.inputs, **node.attrs)
    except TypeError as error:
        raise UnsupportedError(f"its arguments are not supported: {error}") from None
    results = evaluated(node) or recovered(node) or rule(node, *node.inputs, **node.attrs)
    if isinstance(results, Tensor):
        carry_levels(node, results)
        return [results]
    return results
