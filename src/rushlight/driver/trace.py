"""A model, in any of its forms, to a Program."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch.export import ExportedProgram

from rushlight.capture.scoped_trace import capture
from rushlight.capture.sources import Source, open_source, split_inputs
from rushlight.errors import Error
from rushlight.ir.program import Program
from rushlight.passes.order import STRUCTURE, run_passes


def trace(model: Any, inputs: Any = None, dynamic_shapes: Any = None) -> Program:
    """Traces a module, a function, an ExportedProgram or a MODEL string into a Program that mirrors its modules."""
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
    program = capture(source, dynamic_shapes)
    if program.examples is None and source.args is not None:
        return with_examples(program, source.args, source.kwargs)
    return program


def with_examples(program: Program, args: tuple[object, ...], kwargs: Mapping[str, object]) -> Program:
    examples = program.bind(args, kwargs)
    if any(example.device != torch.device("cpu") for example in examples):
        raise Error("the example inputs must be on the CPU")
    return replace(program, examples=tuple(examples))
