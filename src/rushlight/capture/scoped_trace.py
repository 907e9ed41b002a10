"""Records a model's run: each module call is a nested scope, and each weight a reference by qualified name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from rushlight.capture import refusals, signature
from rushlight.capture.eager import EagerModel, tensors_in
from rushlight.capture.export import export, functionalize
from rushlight.capture.fx_graph import NodeReader
from rushlight.capture.guards import check_guards
from rushlight.capture.module_tree import ModuleTree
from rushlight.capture.scopes import END, MARK, Scopes, marked
from rushlight.capture.sources import Source
from rushlight.capture.spans import source_line
from rushlight.capture.spelling import is_spelled_as_method
from rushlight.errors import Error
from rushlight.ir.fake import type_from_fake
from rushlight.ir.nodes import ENTRY, REFERENCE, Call, Function, Span, Value, Var, type_of
from rushlight.ir.program import Program


def capture(source: Source, dynamic_shapes: Any = None) -> Program:
    model = source.model
    if isinstance(model, ExportedProgram):
        if dynamic_shapes is not None:
            raise Error("an exported model's shapes are already fixed: pass dynamic_shapes to torch.export.export")
        with marked(model) as scopes:
            program = _Recorder(model, scopes, None).program(None)
        check_guards(model, program)
        return program
    if isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        raise Error("this is a TorchScript model: pass the nn.Module that it was made from")
    if not callable(model):
        hint = ": load this state dict into its nn.Module and pass that" if isinstance(model, dict) else ""
        raise Error(f"a model is a module, a function or an ExportedProgram, not a {type(model).__name__}{hint}")
    if source.args is None:
        raise Error("example inputs are needed to trace a module or function: pass inputs=(x, ...)")
    # Export would take one tensor, given twice, for one input.
    args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, _fresh, (source.args, source.kwargs))
    exported, scopes = export(model, args, kwargs, dynamic_shapes)
    program = _Recorder(exported, scopes, model).program(EagerModel(model, args, kwargs), tensors_in((args, kwargs)))
    check_guards(exported, program)
    return program


def _fresh(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


@dataclass
class _Scope:
    """`module` is the innermost module around it, for a fork or wrapped function too."""

    attrs: dict[str, str]
    module: str
    args: tuple[Value, ...] = ()
    span: Span = field(default_factory=Span)
    body: list[Call] = field(default_factory=list)


class _Recorder(NodeReader):
    def __init__(self, exported: ExportedProgram, scopes: Scopes, model: object) -> None:
        refusals.refuse_training_mode(exported)
        self.exported, self.marked = functionalize(exported), scopes
        super().__init__(signature.dimensions(self.exported))
        self.is_module = model is None or isinstance(model, nn.Module)
        specs = exported.graph_signature.input_specs
        self.names: dict[str | None, str] = {f"weight{i}": spec.target for i, spec in enumerate(specs) if spec.target}
        stored = {**self.exported.state_dict, **self.exported.constants}
        tensors = {self.names.get(name, name): each for name, each in stored.items() if isinstance(each, torch.Tensor)}
        self.tree = ModuleTree(model, tensors)
        self.in_state_dict = set(map(self.tree.weight_name, exported.state_dict))
        self.weight_nodes: dict[Node, str] = {}
        self.read: set[str] = set()
        self.scopes = [_Scope({"module": ""} if self.is_module else {}, "")]

    def program(self, eager: Callable[..., Any] | None, examples: list[torch.Tensor] | None = None) -> Program:
        refusals.refuse_state(self.exported, self.names)
        inputs = self._read_placeholders()
        for node in self.exported.graph.nodes:
            if node.op == "call_function":
                self._record(node)

        specs = self.exported.graph_signature.output_specs
        returned = zip(specs, self.exported.graph.output_node().args[0], strict=True)
        outputs = [each for spec, each in returned if spec.kind == OutputKind.USER_OUTPUT]
        result = tuple(self.operand(each) for each in outputs if isinstance(_example(each), torch.Tensor))
        params = tuple(param for node in inputs if isinstance(param := self.operands.get(node), Var))
        (top,) = self.scopes
        kept = self.read | self.in_state_dict
        weights = {name: each for name, each in self.tree.weights.items() if name in kept}
        return Program(
            {ENTRY: Function(params, top.body, result, top.attrs)},
            weights,
            signature.input_structure(self.exported, list(map(_example, inputs))),
            signature.output_structure(self.exported, list(map(_example, outputs))),
            None if examples is None else tuple(examples),
            eager,
            frozenset(weights.keys() - self.in_state_dict),
            self.tree.modules,
        )

    def _read_placeholders(self) -> list[Node]:
        inputs = []
        placeholders = self.exported.graph.find_nodes(op="placeholder")
        for spec, node in zip(self.exported.graph_signature.input_specs, placeholders, strict=True):
            if spec.kind == InputKind.USER_INPUT:
                inputs.append(node)
                if isinstance(_example(node), torch.Tensor):
                    self.operands[node] = Var(type_from_fake(_example(node), self.symbols), node.name)
            elif spec.target and isinstance(_example(node), torch.Tensor):
                self.weight_nodes[node] = self.names.get(spec.target, spec.target)
        return inputs

    def operand_of(self, node: Node) -> Any:
        if node not in self.weight_nodes:
            return super().operand_of(node)
        scope = self.scopes[-1]
        path = self.tree.weight_seen_from(scope.module, self.weight_nodes[node])
        self.read.add(path)
        type = type_from_fake(_example(node), self.symbols)
        scope.body.append(Call(type, path.rpartition(".")[2], REFERENCE, (), {"path": path}, Span(scope.module)))
        return scope.body[-1]

    def _record(self, node: Node) -> None:
        scope = self.scopes[-1]
        span = Span(scope.module, *source_line(node), as_method=is_spelled_as_method(node))
        if node.target is not MARK:
            if call := self.call(node, span):
                call.name = node.name
                self.operands[node] = call
                scope.body.append(call)
            return
        number, tensors = self.operand(node.args)
        if number != END:
            attrs = self.marked.attrs[number]
            self.scopes.append(_Scope(attrs, attrs.get("module", scope.module), tensors, span))
            return
        self.scopes.pop()
        function = Function([Var(arg.type, "x") for arg in scope.args], scope.body, tensors, scope.attrs)
        self.scopes[-1].body.append(Call(type_of(tensors), "", function, scope.args, {}, scope.span))


def _example(argument: Any) -> Any:
    return argument.meta.get("val") if isinstance(argument, Node) else argument
