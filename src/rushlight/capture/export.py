"""Exports a model with PyTorch, and makes the graph functional."""

import contextlib
import dataclasses
import inspect
import io
import logging
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from rushlight.capture.eager import on_copied_state
from rushlight.capture.spans import user_frame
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
        with quietly(), on_copied_state(module), torch.no_grad():
            return torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes, strict=False)
    except Exception as error:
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


def _explain(error: Exception) -> str:
    frames = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(error.__traceback__)]
    frame = user_frame(frames)
    where = f" at {frame[0]}:{frame[1]}" if frame else ""
    if isinstance(error, GuardOnDataDependentSymNode):
        return (
            f"the model cannot be exported: Python code{where} depends on the values in a tensor. "
            "Keep the choice in tensors (torch.where, for instance) in place of if, while or .item()"
        )
    return (
        f"the model cannot be exported{where}: {first_line(error)}\n"
        "Check that the example inputs fit the model and that forward uses only tensors and PyTorch operators; "
        "torch.export.export(model, inputs) must succeed"
    )


def functionalize(exported: ExportedProgram) -> ExportedProgram:
    """Turns writes into data edges. Weights are known by their position in the signature afterwards.

    PyTorch pastes weight names into Python source on the way, which fails on some, so they get plain ones first.
    """
    signature = exported.graph_signature
    plain = {spec.target: f"weight{index}" for index, spec in enumerate(signature.input_specs) if spec.target}

    def renamed(specs: list[Any]) -> list[Any]:
        return [dataclasses.replace(spec, target=plain.get(spec.target, spec.target)) for spec in specs]

    try:
        with quietly():
            return exported._update(
                exported.graph_module,
                type(signature)(renamed(signature.input_specs), renamed(signature.output_specs)),
                state_dict={plain[name]: value for name, value in exported.state_dict.items() if name in plain},
                constants={plain[name]: value for name, value in exported.constants.items() if name in plain},
            ).run_decompositions({})
    except Exception as error:
        raise Error(
            f"the model's in-place updates cannot be traced: {first_line(error)}\n"
            "Write them out of place, and do not modify a tensor that is stored on a module"
        ) from error
