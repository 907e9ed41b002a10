"""Turns the writes of an exported graph into data edges, and weights of a subclass into the tensors inside them."""

import dataclasses
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.export import ExportedProgram, ModuleCallSignature
from torch.export.graph_signature import InputKind, InputSpec
from torch.fx import GraphModule, Node

from rushlight import torch_api
from rushlight.capture.noise import keeping_unread_draws
from rushlight.capture.shims.subclass_weights import is_wrapper
from rushlight.capture.spans import note_called_operators
from rushlight.capture.state.loans import is_plain
from rushlight.errors import Error, first_line, quietly
from rushlight.torch_api import OpOverload, schema_of, tree_map_only, tree_structure


def functionalize(exported: ExportedProgram) -> ExportedProgram:
    """Weights are known by their position in the signature afterwards, and may have lost their values."""
    try:
        with quietly():
            functional = _with_plain_names(exported)
            if not all(map(_is_functional, functional.graph.nodes)):  # Tracing again costs more than a small build.
                with _with_distinct_carries(functional.graph_module), keeping_unread_draws():
                    functional = functional.run_decompositions({})
                note_called_operators(functional.graph_module, exported.graph_module)
    except Exception as error:
        raise Error(
            f"the model's in-place updates cannot be traced: {first_line(error)}\n"
            "Write them out of place, and keep state in registered buffers"
        ) from error
    torch_api.forget_last_export()
    functional.module_call_graph[0].signature = exported.module_call_graph[0].signature
    return functional


def _is_functional(node: torch.fx.Node) -> bool:
    """Whether functionalization would leave the node as it is."""
    if node.op != "call_function" or node.target is operator.getitem:
        return node.op != "get_attr" and not is_wrapper(node.meta.get("val"))
    if not isinstance(node.target, OpOverload) or schema_of(node.target).is_mutable:
        return False
    if node.target.name() == "export::access_subclass_inner_tensor":
        return False
    return torch_api.is_preservable_composite(node.target) or not torch_api.is_composite(node.target)


def _with_plain_names(exported: ExportedProgram) -> ExportedProgram:
    """PyTorch pastes the names of weights, keywords and dict keys into Python source, which fails on some."""
    signature = exported.graph_signature
    plain = {spec.target: f"weight{index}" for index, spec in enumerate(signature.input_specs) if spec.target}

    def renamed(specs: list[Any]) -> list[Any]:
        return [dataclasses.replace(spec, target=plain.get(spec.target, spec.target)) for spec in specs]

    def as_buffer(spec: InputSpec) -> InputSpec:
        """Functionalization lets a buffer change, but not a plain tensor attribute."""
        is_plain = spec.kind == InputKind.CONSTANT_TENSOR
        return dataclasses.replace(spec, kind=InputKind.BUFFER, persistent=False) if is_plain else spec

    constants = tree_map_only(torch.nn.Parameter, torch.Tensor.detach, exported.constants)  # A buffer cannot be one.
    copy = torch_api.updated_program(
        exported,
        exported.graph_module,
        type(signature)(renamed([*map(as_buffer, signature.input_specs)]), renamed(signature.output_specs)),
        state_dict={plain[name]: _apart(value) for name, value in exported.state_dict.items() if name in plain},
        constants={plain[name]: _apart(value) for name, value in constants.items() if name in plain},
    )
    inputs = [spec.arg.name for spec in signature.input_specs if spec.kind == InputKind.USER_INPUT]
    flat = tree_structure((tuple(inputs), {}))
    copy.module_call_graph[0].signature = ModuleCallSignature([], [], flat, exported.call_spec.out_spec, inputs)
    copy.example_inputs = None
    return copy


def _apart(weight: Any) -> Any:
    """Only its type matters here, and tracing fails on a write to a tensor that has two names."""
    if not torch.is_tensor(weight) or isinstance(weight, torch.nn.Parameter) or not is_plain(weight):
        return weight
    return torch.empty_like(weight)


@contextmanager
def _with_distinct_carries(root: GraphModule) -> Iterator[None]:
    """Export lets a loop start from a tensor that its body also reads, but functionalization does not."""
    graphs = [each.graph for each in root.modules() if isinstance(each, GraphModule)]
    loops = [node for graph in graphs for node in graph.nodes if node.target is torch.ops.higher_order.while_loop]
    originals, clones = [loop.args[2] for loop in loops], []

    def cloned(node: Node) -> Node:
        if not torch.is_tensor(node.meta.get("val")):
            return node
        clones.append(node.graph.call_function(torch.ops.aten.clone.default, (node,)))
        clones[-1].meta = {**node.meta, "unbacked_bindings": None}
        return clones[-1]

    for loop in loops:
        with loop.graph.inserting_before(loop):
            loop.update_arg(2, torch.fx.node.map_arg(loop.args[2], cloned))
    try:
        yield
    finally:
        for loop, carried in zip(loops, originals, strict=True):
            loop.update_arg(2, carried)
        for clone in clones:
            clone.graph.erase_node(clone)
