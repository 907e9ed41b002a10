"""Finds where a library first departs from PyTorch: in the trace, or in the compiled code."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from rushlight import accuracy
from rushlight.driver.compile import compile_program
from rushlight.driver.self_check import Trial, oracle
from rushlight.driver.trace_divergence import Traced, first_wrong_module
from rushlight.emit.interface import Interface, Port
from rushlight.errors import Error
from rushlight.ir.nodes import ITEM, Call, Function, Span, values_in
from rushlight.ir.program import Program
from rushlight.ir.types import TensorType
from rushlight.loader.library import forward_entry
from rushlight.passes.freeze import freeze
from rushlight.toolchain.targets import Target


def explain_divergence(program: Program, optimized: Program, interface: Interface, target: Target, trial: Trial) -> str:
    flat = freeze(program)
    traced: Traced = {}
    steps = set(flat.entry.body)

    def record(call: Call, result: Any) -> None:
        if isinstance(result, torch.Tensor) and call in steps:
            traced[call] = result

    try:
        outputs = flat.run(trial.inputs, record)
    except Error as error:
        return f"The traced graph cannot run these inputs: {error}"
    expected = oracle(program, trial)
    if accuracy.worst_error(outputs, expected) > accuracy.LIMIT:
        span = first_wrong_module(program, flat.entry, traced, trial) or _first_wrong_output(flat, outputs, expected)
        return (
            f"It first diverges in {span}, which did not do the same when traced as when run. "
            "Look there for randomness, Python state that changes between calls, or a branch on exporting or on a size."
        )
    step = _first_wrong_step(optimized, interface, target, traced, trial)
    span = step.span if step else _first_wrong_output(flat, [], [])
    source = step.args[0] if step and step.callee is ITEM else step
    if isinstance(source, Call) and isinstance(source.callee, Function):
        return f"It first diverges in {span}, where the C function {source.callee.attrs['extern']} is called."
    return (
        f"It first diverges in {span}. If the model magnifies rounding there (a difference of nearly equal numbers, "
        "a near tie, a threshold), try typical example inputs; otherwise this is a fault in rushlight."
    )


def _first_wrong_output(flat: Program, outputs: Sequence[Any], expected: Sequence[Any]) -> Span:
    results = list(values_in(flat.entry.result))
    pairs = zip(results, outputs, expected, strict=False)
    wrong = [value for value, found, wanted in pairs if accuracy.error(found, wanted) > accuracy.LIMIT]
    return next((value.span for value in wrong + results if isinstance(value, Call)), Span())


def _first_wrong_step(
    optimized: Program, interface: Interface, target: Target, traced: Traced, trial: Trial
) -> Call | None:
    """Builds the steps again with every result as an output. Passes keep names, which pairs them with the trace."""
    by_name = {call.name: call for call in traced}
    entry = optimized.entry
    probes = [call for call in entry.body if isinstance(call.type, TensorType) and call.name in by_name]
    ports = [Port(call.name, f"out_{number}", call.tensor_type) for number, call in enumerate(probes)]
    probed = optimized.with_entry(Function(entry.params, entry.body, tuple(probes)))
    with tempfile.TemporaryDirectory() as folder:
        manifest = compile_program(probed, replace(interface, outputs=ports), target, Path(folder))
        try:
            results = forward_entry(Path(folder), manifest).run(trial.inputs)
        except Error:
            return None
    for call, result in zip(probes, results, strict=True):
        if accuracy.error(result, traced[by_name[call.name]]) > accuracy.LIMIT:
            return by_name[call.name]
    return None
