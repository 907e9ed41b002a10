"""Records a model's run: each module call is a nested scope, and each weight a reference by qualified name."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from rushlight.capture import needless_inputs, refusals, signature
from rushlight.capture.eager import EagerModel, EntryPoint, tensors_in
from rushlight.capture.export import export
from rushlight.capture.export_errors import UnprovenError
from rushlight.capture.functionalize import functionalize
from rushlight.capture.graph_reader import GraphReader
from rushlight.capture.module_tree import ModuleTree
from rushlight.capture.repeats.finding import Copies, find_copies, standing_in
from rushlight.capture.repeats.stamping import NotRepeatedError, stamp
from rushlight.capture.scopes import END, MARK, Scopes, marked
from rushlight.capture.shapes.dynamic_axes import (
    as_hints,
    double_single_axes,
    dynamic_axes,
    restore_names,
    start_ranges_at_one,
)
from rushlight.capture.shapes.guards import check_guards
from rushlight.capture.shapes.ranges import has_named_ranges, note_narrowed_ranges
from rushlight.capture.shims.precision import widened_program
from rushlight.capture.shims.sparse_tensors import made_dense, refuse_compressed
from rushlight.capture.shims.spelling import is_spelled_as_method
from rushlight.capture.shims.subclass_weights import inner_name, is_wrapper
from rushlight.capture.sources import Source
from rushlight.capture.spans import Frame, called_operator, source_line
from rushlight.capture.state.copied_state import held_tensors, saved_state
from rushlight.capture.state.known_values import Assumptions
from rushlight.capture.state.loans import Loans
from rushlight.errors import Error
from rushlight.ir.builder import Builder
from rushlight.ir.fake import type_from_fake
from rushlight.ir.narrow_floats import note_narrow, widened
from rushlight.ir.nodes import ENTRY, REFERENCE, Call, Constant, Function, Span, Value, Var, type_of
from rushlight.ir.program import Program
from rushlight.torch_api import tree_map_only

_STATE = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)


def capture(
    source: Source,
    loans: Loans,
    assumptions: Assumptions,
    dynamic_shapes: Any,
    method: str | None,
    copies_layers: bool = False,
) -> Program:
    """Records the model's forward, or its `method`. With `copies_layers`, equal layers are traced once."""
    model = source.model
    if isinstance(model, ExportedProgram):
        if dynamic_shapes is not None:
            raise Error("an exported model's shapes are already fixed: pass dynamic_shapes to torch.export.export")
        refuse_compressed({**model.state_dict, **model.constants})
        with marked(model) as scopes:
            program = _Recorder(model, scopes, None, source.made_at).program(None)
        check_guards(model, program)
        program = replace(program, input_structure=needless_inputs.for_a_graph(program.input_structure))
        return widened_program(program.with_own_state())
    if isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        raise Error("this is a TorchScript model: pass the nn.Module that it was made from")
    if not callable(model):
        hint = ": load this state dict into its nn.Module and pass that" if isinstance(model, dict) else ""
        raise Error(f"a model is a module, a function or an ExportedProgram, not a {type(model).__name__}{hint}")
    if source.args is None:
        raise Error("example inputs are needed to trace a module or function: pass inputs=(x, ...)")
    # Export would take one tensor, given twice, for one input.
    args, kwargs = tree_map_only(torch.Tensor, _fresh, (source.args, source.kwargs))
    is_narrow = note_narrow({each.dtype for each in (*held_tensors(model), *tensors_in((source.args, source.kwargs)))})
    loans.take(held_tensors(model))
    entry = EntryPoint(model, loans, method, is_narrow, source.made_at)
    axes = dynamic_axes(entry.function(), args, kwargs, dynamic_shapes)
    double_single_axes(tensors_in((args, kwargs)), axes)
    copies = find_copies(entry, args, kwargs) if copies_layers else {}
    try:
        exported, program = _record(entry, assumptions, args, kwargs, dynamic_shapes, copies)
    except UnprovenError as unproven:  # Hints need no proof, and check_guards tries what they assume.
        try:
            exported, program = _record(entry, assumptions, args, kwargs, as_hints(dynamic_shapes), copies)
        except Error:
            raise unproven from unproven.__cause__
        if not has_named_ranges(program, axes):
            raise
    eager = EagerModel(entry, args, kwargs, saved_state(model, loans), program.calls_random_operators)
    program = replace(program, eager=eager)
    written = [program.weights[name] for name in program.updates]
    assumptions.changing.update(map(assumptions.key, written))
    loans.recall(written)
    check_guards(exported, program)
    note_narrowed_ranges(program, axes)
    return replace(program, input_structure=needless_inputs.for_a_model(program, eager))


def _record(
    entry: EntryPoint, assumptions: Assumptions, args: Any, kwargs: Any, dynamic_shapes: Any, copies: Copies
) -> tuple[ExportedProgram, Program]:
    axes = dynamic_axes(entry.function(), args, kwargs, dynamic_shapes)
    with standing_in(entry.model, copies):
        exported, scopes = export(entry, assumptions, args, kwargs, dynamic_shapes, axes)
    start_ranges_at_one(exported, axes)
    restore_names(exported, axes)
    recorder = _Recorder(exported, scopes, entry.model, entry.made_at)
    program = recorder.program(entry.function(), tensors_in((args, kwargs)))
    try:
        return exported, stamp(program, entry.model, copies) if copies else program
    except NotRepeatedError:
        return _record(entry, assumptions, args, kwargs, dynamic_shapes, {})


def _fresh(tensor: torch.Tensor) -> torch.Tensor:
    copy: torch.Tensor = widened(tensor.detach()).clone(memory_format=torch.contiguous_format)
    return copy


@dataclass
class _Scope:
    """`module` is the innermost module around it, for a fork or wrapped function too."""

    attrs: dict[str, str]
    module: str
    args: tuple[Value, ...] = ()
    span: Span = field(default_factory=Span)
    body: list[Call] = field(default_factory=list)


class _Recorder(GraphReader):
    def __init__(self, exported: ExportedProgram, scopes: Scopes, model: object, made_at: Frame) -> None:
        refusals.refuse_training_mode(exported)
        self.exported, self.marked, self.made_at = functionalize(exported), scopes, made_at
        super().__init__(self.exported)
        self.is_module = model is None or isinstance(model, nn.Module)
        specs = exported.graph_signature.input_specs
        self.names: dict[str | None, str] = {f"weight{i}": spec.target for i, spec in enumerate(specs) if spec.target}
        made = {**self.exported.state_dict, **self.exported.constants}
        new = {name: inner_name(name, self.names) for name in made if name not in self.names}
        self.names |= new
        added = {own: made[name] for name, own in new.items()}
        stored = {
            name: each for name, each in (exported.state_dict | exported.constants).items() if not is_wrapper(each)
        }
        tensors = {name: made_dense(each) for name, each in (added | stored).items() if isinstance(each, torch.Tensor)}
        self.tree = ModuleTree(model, tensors)
        self.in_state_dict = set(map(self.tree.weight_name, exported.state_dict))
        self.weight_nodes: dict[Node, str] = {}
        self.referenced: set[str] = set()
        self.scopes = [_Scope({"module": ""} if self.is_module else {}, "")]

    def program(self, function: object, examples: list[torch.Tensor] | None = None) -> Program:
        inputs = self._read_placeholders()
        input_structure = signature.input_structure(self.exported, list(map(_example, inputs)), function)
        for node in self.exported.graph.nodes:
            if node.op == "call_function":
                self._record(node)

        specs = self.exported.graph_signature.output_specs
        returned = list(zip(specs, self.exported.graph.output_node().args[0], strict=True))
        outputs = [each for spec, each in returned if spec.kind == OutputKind.USER_OUTPUT]
        result = tuple(self.operand(each) for each in outputs if isinstance(_example(each), torch.Tensor))
        changed = [(self.names[spec.target], each) for spec, each in returned if spec.kind in _STATE]
        updates = {alias: self._new_value(alias, each) for name, each in changed for alias in self.tree.aliases(name)}
        refusals.refuse_state(updates, self.tree.weights, self.is_module)
        params = tuple(param for node in inputs if isinstance(param := self.operands.get(node), Var))
        (top,) = self.scopes
        kept = self.referenced | self.in_state_dict | updates.keys()
        attrs = top.attrs | ({"updates": tuple(updates)} if updates else {})
        weights = {name: each for name, each in self.tree.weights.items() if name in kept}
        return Program(
            {ENTRY: Function(params, top.body, (*result, *updates.values()), attrs)},
            weights,
            input_structure,
            signature.output_structure(self.exported, list(map(_example, outputs))),
            None if examples is None else tuple(examples),
            embedded=frozenset(weights.keys() - self.in_state_dict),
            modules=self.tree.modules,
        )

    def _new_value(self, name: str, node: Node) -> Value:
        value, old = self.operand(node), Constant(self.tree.weights[name]).type
        if value.type != old:
            raise Error(
                f"the model changes {name!r} from {old} to {value.type}, but state must keep its type and shape"
            )
        assert isinstance(value, Value)
        return value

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
        self.referenced.add(path)
        type = type_from_fake(_example(node), self.symbols)
        scope.body.append(Call(type, path.rpartition(".")[2], REFERENCE, (), {"path": path}, Span(scope.module)))
        return scope.body[-1]

    def _record(self, node: Node) -> None:
        scope = self.scopes[-1]
        line = source_line(node, self.made_at)
        span = Span(scope.module, *line, as_method=is_spelled_as_method(node), called=called_operator(node))
        if node.target is not MARK:
            builder = Builder(span)
            builder.body = scope.body
            self.read(node, builder)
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
