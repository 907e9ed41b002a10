"""A model, in any of its forms, to a Program."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram

from rushlight.capture.eager import tensors_in
from rushlight.capture.merged_inputs import refuse_merged_inputs
from rushlight.capture.parameters import ONE_INPUT_ADVICE, in_signature_order
from rushlight.capture.scoped_trace import capture
from rushlight.capture.shapes.dynamic_flag import DynamicAxes, parse_dynamic_axes
from rushlight.capture.sources import OnnxFile, Source, open_source, parse_shapes, read_inputs, split_inputs
from rushlight.capture.state.known_values import Assumptions
from rushlight.capture.state.loans import Loans
from rushlight.errors import Error, reporting_lack_of_memory
from rushlight.heap import collect_garbage
from rushlight.ir.program import Program
from rushlight.passes.order import STRUCTURE, Pass, run_passes

# Tracing changes PyTorch's global state and, for a while, the model's.
ONE_THREAD_AT_A_TIME = threading.RLock()


class Request(NamedTuple):
    """One entry to trace. A `method` of None is forward."""

    source: Source
    dynamic_shapes: Any = None
    method: str | None = None
    copies_layers: bool = False


@reporting_lack_of_memory()
def trace(model: Any, inputs: Any = None, dynamic_shapes: Any = None) -> Program:
    """Traces a module, a function, an ExportedProgram or a MODEL string into a Program that mirrors its modules."""
    with ONE_THREAD_AT_A_TIME:
        return trace_together(STRUCTURE, [Request(open_model(model, inputs), dynamic_shapes)], is_kept=True)[0]


def trace_through(
    passes: Mapping[str, Pass],
    model: Any,
    inputs: Any = None,
    dynamic_shapes: Any = None,
    shapes: Mapping[str, tuple[int, ...]] | None = None,
) -> Program:
    """Captures a model and runs the passes."""
    with ONE_THREAD_AT_A_TIME:
        return trace_together(passes, [Request(open_model(model, inputs, shapes), dynamic_shapes)])[0]


def tracer_for(
    shapes: Sequence[str] | None,
    dynamic: Sequence[str] | None,
    inputs: Path | None = None,
    passes: Mapping[str, Pass] = STRUCTURE,
) -> Callable[[str], Program]:
    """Parses a command's --shape, --dynamic and --inputs, and gives the function that traces a MODEL with them."""
    axes, sizes = parse_dynamic_axes(dynamic or []), parse_shapes(shapes or [])
    return partial(trace_through, passes, inputs=inputs and read_inputs(inputs), dynamic_shapes=axes, shapes=sizes)


def trace_together(passes: Mapping[str, Pass], requests: Sequence[Request], is_kept: bool = False) -> list[Program]:
    """Traces entries of one model. Unless the programs are to be kept, they share the model's large weights.

    Python code may read a weight as a constant. If that weight turns out to change, all are traced again without.
    So they are if one entry reassigns a tied buffer, which the others must then read apart from its twin.
    Each further round has learned of another such weight, so there are few.
    """
    loans, assumptions, failures = Loans(are_snapshots=is_kept), Assumptions(), list[Error]()
    with ONE_THREAD_AT_A_TIME:
        while True:
            assumptions.read.clear()
            untied = set(assumptions.untied)
            try:
                programs = [_trace_one(passes, each, loans, assumptions) for each in requests]
            except Error as error:  # It may have failed only on that weight's first value.
                failures.append(error)
                if len(failures) > 1 or not assumptions.read:
                    raise failures[0] from failures[0].__cause__
                assumptions.changing |= assumptions.read
                continue
            are_tied_alike = len(requests) == 1 or untied == assumptions.untied
            if are_tied_alike and assumptions.read.isdisjoint(assumptions.changing):
                return programs


def _trace_one(passes: Mapping[str, Pass], request: Request, loans: Loans, assumptions: Assumptions) -> Program:
    """A Program has been through the passes of STRUCTURE already."""
    source, dynamic_shapes, method, copies_layers = request
    if isinstance(source.model, Program):
        if dynamic_shapes is not None:
            raise Error("a Program's shapes are already fixed: pass dynamic_shapes when tracing the model")
        program, passes = source.model, {name: run for name, run in passes.items() if name not in STRUCTURE}
    elif isinstance(source.model, OnnxFile):
        program = _capture_onnx(source, dynamic_shapes)
    else:
        function = source.model if method is None else getattr(source.model, method)
        source = replace(source, kwargs=in_signature_order(function, source.kwargs))
        if isinstance(dynamic_shapes, DynamicAxes):
            dynamic_shapes = dynamic_shapes.for_export(source)
        program = capture(source, loans, assumptions, dynamic_shapes, method, copies_layers)
    if source.args is not None and isinstance(source.model, Program | ExportedProgram):
        program = replace(program, examples=_examples_for(program, source))
    collect_garbage(sum(each.numel() * each.itemsize for each in program.weights.values()))
    return run_passes(program, passes)


def _capture_onnx(source: Source, dynamic_shapes: Any) -> Program:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise Error("an ONNX file needs the packages onnx and onnxruntime: pip install 'rushlight[onnx]'")
    from rushlight.capture.onnx.model import capture_onnx

    return capture_onnx(source, dynamic_shapes)


def _examples_for(program: Program, source: Source) -> tuple[torch.Tensor, ...]:
    try:
        return tuple(program.bind(source.args or (), source.kwargs))
    except Error as error:
        if [item["kind"] for item in program.input_structure["items"]] in (["dict"], ["list"], ["tuple"]):
            raise Error(f"{error}. {ONE_INPUT_ADVICE}") from error
        raise


def open_model(model: Any, inputs: Any, shapes: Mapping[str, tuple[int, ...]] | None = None) -> Source:
    if isinstance(model, str | os.PathLike):
        source = open_source(model, shapes)
    elif isinstance(model, ExportedProgram) and model.example_inputs is not None:
        source = Source(model, *model.example_inputs)
    else:
        source = Source(model, None, {})
    if isinstance(source.model, ExportedProgram):
        refuse_merged_inputs(source.model, source.model.example_inputs or (source.args or (), source.kwargs))
    if inputs is not None:
        source = Source(source.model, *split_inputs(inputs), source.made_at)
    if isinstance(source.model, type):
        raise Error(f"{source.model.__name__} is a class: pass an instance of it")
    examples = tensors_in((source.args, source.kwargs))
    if any(not each.is_cpu or each.is_nested or each.layout != torch.strided for each in examples):
        raise Error("the example inputs must be dense tensors on the CPU: call .to_dense() or .cpu() on them")
    return source
