"""Finds where a library first departs from PyTorch: in the trace, or in the compiled code."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from rushlight import accuracy
from rushlight.check.trace_divergence import Traced, first_wrong_module
from rushlight.check.trials import Trial, oracle, state_before
from rushlight.driver.compile import compile_program
from rushlight.emit.interface import Interface, Port
from rushlight.errors import Error
from rushlight.ir.nodes import ITEM, Call, Function, Span
from rushlight.ir.program import Program, Programs
from rushlight.ir.types import TensorType
from rushlight.loader.library import Library
from rushlight.passes.freeze import freeze
from rushlight.toolchain.targets import Target


def explain_divergence(
    programs: Programs, optimized: Program, interface: Interface, target: Target, trial: Trial
) -> str:
    program = programs[trial.entry]
    weights = {**program.weights, **state_before(programs, trial)}
    flat, optimized = freeze(replace(program, weights=weights)), replace(optimized, weights=weights)
    traced: Traced = {}
    steps = set(flat.entry.body)

    def record(call: Call, result: Any) -> None:
        if isinstance(result, torch.Tensor) and call in steps:
            traced[call] = result

    try:
        outputs = flat.run(trial.inputs, record)
    except Error as error:
        return f"The traced graph cannot run these inputs: {error}"
    expected = oracle(programs, trial)
    if accuracy.worst_error(outputs, expected) > accuracy.LIMIT:
        span = first_wrong_module(programs, flat.entry, traced, trial) or _first_wrong_output(flat, outputs, expected)
        return (
            f"It first diverges in {span}, which did not do the same when traced as when run. "
            "Look there for randomness, a branch on exporting or on a size, or Python state that changes between "
            "calls, which belongs in a registered buffer."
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
    results = flat.outputs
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
    probed = replace(probed, shared_state=optimized.shared_state.union(optimized.updates))
    with tempfile.TemporaryDirectory() as folder:
        manifest = compile_program([(replace(interface, outputs=ports), probed)], target, Path(folder))
        try:
            results = Library(Path(folder), manifest).entry(trial.entry).run(trial.inputs)
        except Error:
            return None
    for call, result in zip(probes, results, strict=True):
        if accuracy.error(result, traced[by_name[call.name]]) > accuracy.LIMIT:
            return by_name[call.name]
    return None
