"""Exports a model with PyTorch, and makes the graph functional."""

import contextlib
import dataclasses
import inspect
import operator
import re
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch._export.utils import _is_cia_op, _is_preservable_cia_op
from torch._ops import OpOverload
from torch.export import ExportedProgram, ModuleCallSignature
from torch.export.graph_signature import InputKind
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils._pytree import tree_structure

from rushlight.capture.copied_state import on_copied_state
from rushlight.capture.forks import seeing_jit_forks
from rushlight.capture.refusals import refuse_training_batch_norm
from rushlight.capture.scopes import NestingError, Scopes, recording
from rushlight.capture.spans import recording_every_function, user_frame
from rushlight.capture.spelling import Spelling
from rushlight.errors import Error, first_line, quietly


def export(
    model: Callable[..., Any], args: tuple[object, ...], kwargs: dict[str, object], dynamic_shapes: Any
) -> tuple[ExportedProgram, Scopes]:
    module = model if isinstance(model, nn.Module) else _as_module(model)
    scopes = Scopes()
    try:
        with (
            quietly(),
            on_copied_state(model),
            recording_every_function(),
            torch.fx.traceback.preserve_node_meta(),
            _watching(module, model, scopes),
            torch.no_grad(),
        ):
            exported = torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes, strict=False)
    except NestingError:
        raise
    except (Exception, SystemExit) as error:
        refuse_training_batch_norm(module)
        raise Error(_explain(error)) from error
    return exported, scopes


@contextlib.contextmanager
def _watching(root: nn.Module, model: object, scopes: Scopes) -> Iterator[None]:
    """Watches from inside the model's call, so that export's own modules and function modes are not in between."""
    with contextlib.ExitStack() as watchers:
        depth = 0  # A model may call itself.

        def start(*_: object) -> None:
            nonlocal depth
            if (depth := depth + 1) == 1:
                for watcher in (recording(model, scopes), seeing_jit_forks(), Spelling()):
                    watchers.enter_context(watcher)

        def stop(*_: object) -> None:
            nonlocal depth
            if (depth := depth - 1) == 0:
                watchers.close()

        with root.register_forward_pre_hook(start), root.register_forward_hook(stop, always_call=True):
            yield


def _as_module(function: Callable[..., Any]) -> nn.Module:
    def forward(*args: object, **kwargs: object) -> object:
        return function(*args, **kwargs)

    # Export names the inputs, and matches dynamic_shapes, by the signature. Built-in functions have none.
    with contextlib.suppress(ValueError):
        forward.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    module = nn.Module()
    module.forward = forward
    return module


def _explain(error: BaseException) -> str:
    frames = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(error.__traceback__)]
    frame = user_frame(frames)
    where = f" at {frame[0]}:{frame[1]}" if frame else ""
    if isinstance(error, GuardOnDataDependentSymNode):
        return (
            f"the model cannot be exported: Python code{where} depends on the values in a tensor. "
            "Keep the choice in tensors (torch.where, for instance) in place of if, while or .item()"
        )
    if unknown := re.search(r"Found <class '(.*?)'> in output|Unsupported input type <class '(.*?)'>", str(error)):
        return (
            f"the model cannot be exported: it {'returns' if unknown[1] else 'takes'} a {unknown[1] or unknown[2]}. "
            "Use tensors, numbers, tuples, lists and dicts, or a dataclass given to torch.export.register_dataclass"
        )
    return (
        f"the model cannot be exported{where}: {first_line(error)}\n"
        "Check that the example inputs fit the model and that forward uses only tensors and PyTorch operators; "
        "torch.export.export(model, inputs) must succeed"
    )


def functionalize(exported: ExportedProgram) -> ExportedProgram:
    """Turns writes into data edges. Weights are known by their position in the signature afterwards."""
    try:
        with quietly():
            functional = _with_plain_names(exported)
            if not all(map(_is_functional, functional.graph.nodes)):  # Tracing again costs more than a small build.
                functional = functional.run_decompositions({})
    except Exception as error:
        raise Error(
            f"the model's in-place updates cannot be traced: {first_line(error)}\n"
            "Write them out of place, and do not modify a tensor that is stored on a module"
        ) from error
    functional.module_call_graph[0].signature = exported.module_call_graph[0].signature
    return functional


def _is_functional(node: torch.fx.Node) -> bool:
    """Whether functionalization would leave the node as it is."""
    if node.op != "call_function" or node.target is operator.getitem:
        return node.op != "get_attr"
    if not isinstance(node.target, OpOverload) or node.target._schema.is_mutable:
        return False
    return _is_preservable_cia_op(node.target) or not _is_cia_op(node.target)


def _with_plain_names(exported: ExportedProgram) -> ExportedProgram:
    """PyTorch pastes the names of weights, keywords and dict keys into Python source, which fails on some."""
    signature = exported.graph_signature
    plain = {spec.target: f"weight{index}" for index, spec in enumerate(signature.input_specs) if spec.target}

    def renamed(specs: list[Any]) -> list[Any]:
        return [dataclasses.replace(spec, target=plain.get(spec.target, spec.target)) for spec in specs]

    copy = exported._update(
        exported.graph_module,
        type(signature)(renamed(signature.input_specs), renamed(signature.output_specs)),
        state_dict={plain[name]: value for name, value in exported.state_dict.items() if name in plain},
        constants={plain[name]: value for name, value in exported.constants.items() if name in plain},
    )
    inputs = [spec.arg.name for spec in signature.input_specs if spec.kind == InputKind.USER_INPUT]
    flat = tree_structure((tuple(inputs), {}))
    copy.module_call_graph[0].signature = ModuleCallSignature([], [], flat, exported.call_spec.out_spec, inputs)
    copy._example_inputs = None
    return copy
