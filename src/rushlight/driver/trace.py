"""A model, in any of its forms, to a Program."""

import inspect
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch.export import ExportedProgram

from rushlight.capture.eager import tensors_in
from rushlight.capture.scoped_trace import capture
from rushlight.capture.sources import Source, open_source, split_inputs
from rushlight.errors import Error
from rushlight.ir.program import Program
from rushlight.passes.order import STRUCTURE, run_passes

# Tracing changes PyTorch's global state and, for a while, the model's.
ONE_THREAD_AT_A_TIME = threading.RLock()


def trace(model: Any, inputs: Any = None, dynamic_shapes: Any = None) -> Program:
    """Traces a module, a function, an ExportedProgram or a MODEL string into a Program that mirrors its modules."""
    with ONE_THREAD_AT_A_TIME:
        return run_passes(scoped_trace(model, inputs, dynamic_shapes), STRUCTURE)


def scoped_trace(
    model: Any, inputs: Any, dynamic_shapes: Any = None, shapes: Mapping[str, tuple[int, ...]] | None = None
) -> Program:
    if isinstance(model, str | os.PathLike):
        source = open_source(model, shapes)
    elif isinstance(model, ExportedProgram) and model.example_inputs is not None:
        source = Source(model, *model.example_inputs)
    else:
        source = Source(model, None, {})
    if inputs is not None:
        source = Source(source.model, *split_inputs(inputs))
    if isinstance(source.model, type):
        raise Error(f"{source.model.__name__} is a class: pass an instance of it")
    _check_examples(source.args, source.kwargs)
    program = capture(replace(source, kwargs=_in_signature_order(source)), dynamic_shapes)
    if program.examples is None and source.args is not None:
        return with_examples(program, source.args, source.kwargs)
    return program


def with_examples(program: Program, args: tuple[object, ...], kwargs: Mapping[str, object]) -> Program:
    _check_examples(args, kwargs)
    return replace(program, examples=tuple(program.bind(args, kwargs)))


def _check_examples(args: tuple[object, ...] | None, kwargs: Mapping[str, object]) -> None:
    if any(not each.is_cpu or each.is_nested or each.layout != torch.strided for each in tensors_in((args, kwargs))):
        raise Error("the example inputs must be dense tensors on the CPU: call .to_dense() or .cpu() on them")


def _in_signature_order(source: Source) -> dict[str, object]:
    """Keyword inputs take the order of the model's parameters, so that they can be passed by position too."""
    names: list[str] = []
    with suppress(TypeError, ValueError):  # An exported or built-in model has no signature.
        names += inspect.signature(getattr(source.model, "forward", source.model)).parameters
    return {name: source.kwargs[name] for name in (*names, *source.kwargs) if name in source.kwargs}
