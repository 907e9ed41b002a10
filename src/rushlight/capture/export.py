"""Exports a model with PyTorch, and makes the graph functional."""

import contextlib
import dataclasses
import inspect
import io
import logging
import re
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram, ModuleCallSignature
from torch.export.graph_signature import InputKind
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils._pytree import tree_structure

from rushlight.capture.copied_state import on_copied_state
from rushlight.capture.refusals import refuse_training_batch_norm
from rushlight.capture.spans import recording_every_function, user_frame
from rushlight.errors import Error, first_line


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """PyTorch warns about its own internals, and prints the partial graph when it fails."""
    previous = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(previous)


def export(
    model: Callable[..., Any], args: tuple[object, ...], kwargs: dict[str, object], dynamic_shapes: Any
) -> ExportedProgram:
    module = model if isinstance(model, nn.Module) else _as_module(model)
    try:
        with quietly(), on_copied_state(model), recording_every_function(), torch.no_grad():
            return torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes, strict=False)
    except (Exception, SystemExit) as error:
        refuse_training_batch_norm(module)
        raise Error(_explain(error)) from error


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
            functional: ExportedProgram = _with_plain_names(exported).run_decompositions({})
    except Exception as error:
        raise Error(
            f"the model's in-place updates cannot be traced: {first_line(error)}\n"
            "Write them out of place, and do not modify a tensor that is stored on a module"
        ) from error
    functional.module_call_graph[0].signature = exported.module_call_graph[0].signature
    return functional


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
