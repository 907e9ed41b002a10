"""Finds where a library first departs from PyTorch: in the trace, or in the compiled code."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from rushlight import accuracy
from rushlight.capture.eager import EagerModel, FileOracle, Observation
from rushlight.check.trials import Rebuild, Trial
from rushlight.emit.interface import Interface, Port
from rushlight.errors import Error
from rushlight.ir.nodes import ITEM, Call, Function, Span, values_in
from rushlight.ir.program import Program, Programs
from rushlight.ir.types import TensorType
from rushlight.passes.freeze import freeze

Traced = dict[Call, torch.Tensor]
_ROUNDING = (
    "If the model magnifies rounding there (a difference of nearly equal numbers, a near tie, a threshold), try "
    "typical example inputs; otherwise this is a fault in rushlight."
)


def explain_divergence(
    programs: Programs, optimized: Program, interface: Interface, again: Rebuild, trial: Trial
) -> str:
    program = programs[trial.entry]
    weights = {**program.weights, **trial.state_before(programs)}
    flat = freeze(replace(program, weights=weights))
    optimized = replace(optimized, weights={**optimized.weights, **weights})
    traced: Traced = {}
    steps = set(flat.entry.body)

    def record(call: Call, result: Any) -> None:
        if isinstance(result, torch.Tensor) and call in steps:
            traced[call] = result

    try:
        outputs = flat.run(trial.inputs, record)
    except Error as error:
        return f"The traced graph cannot run these inputs: {error}"
    expected = trial.expected_outputs(programs)
    if accuracy.worst_error(outputs, expected) > accuracy.LIMIT:
        if isinstance(program.eager, FileOracle):
            place = program.eager.first_difference(trial.inputs, trial.state_before(programs))
            return f"It first diverges in {place}. {_ROUNDING}"
        span = _first_wrong_module(programs, flat.entry, traced, trial) or _first_wrong_output(flat, outputs, expected)
        return (
            f"It first diverges in {span}, which did not do the same when traced as when run. "
            "Look there for randomness, a branch on exporting or on a size, or Python state that changes between "
            "calls, which belongs in a registered buffer."
        )
    step = _first_wrong_step(optimized, interface, again, traced, trial)
    span = step.span if step else _first_wrong_output(flat, [], [])
    source = step.args[0] if step and step.callee is ITEM else step
    if isinstance(source, Call) and isinstance(source.callee, Function):
        return f"It first diverges in {span}, where the C function {source.callee.attrs['extern']} is called."
    return f"It first diverges in {span}. {_ROUNDING}"


def _first_wrong_output(flat: Program, outputs: Sequence[Any], expected: Sequence[Any]) -> Span:
    results = flat.outputs
    pairs = zip(results, outputs, expected, strict=False)
    wrong = [value for value, found, wanted in pairs if accuracy.error(found, wanted) > accuracy.LIMIT]
    return next((value.span for value in wrong + results if isinstance(value, Call)), Span())


def _first_wrong_step(
    optimized: Program, interface: Interface, again: Rebuild, traced: Traced, trial: Trial
) -> Call | None:
    """Builds the steps again with every result as an output. Passes keep names, which pairs them with the trace."""
    by_name = {call.name: call for call in traced}
    entry = optimized.entry
    probes = [call for call in entry.body if isinstance(call.type, TensorType) and call.name in by_name]
    ports = [Port(call.name, f"out_{number}", call.tensor_type) for number, call in enumerate(probes)]
    probed = optimized.with_entry(Function(entry.params, entry.body, tuple(probes)))
    probed = replace(probed, shared_state=optimized.shared_state.union(optimized.updates))
    with tempfile.TemporaryDirectory() as folder:
        try:
            library = again([(replace(interface, outputs=ports), probed)], Path(folder))
            results = library.entry(trial.entry).run(trial.inputs)
        except Error:
            return None
    for call, result in zip(probes, results, strict=True):
        if accuracy.error(result, traced[by_name[call.name]]) > accuracy.LIMIT:
            return by_name[call.name]
    return None


def _first_wrong_module(programs: Programs, flat: Function, traced: Traced, trial: Trial) -> Span | None:
    """`traced` holds the result of each call in `flat`. The two runs share no names, so tensors pair up by value."""
    program = programs[trial.entry]
    if not isinstance(program.eager, EagerModel):
        return None
    eager = program.eager.observe(*trial.inputs, earlier=trial.eager_calls_before(programs))
    known = [*traced.values(), *trial.inputs, *program.weights.values()]
    computed = [tensor for tensors in eager.by_line.values() for tensor in tensors]
    for span, outputs in eager.module_outputs:
        inside = [call for call in traced if _is_within(call, span.module)]
        results = [traced[call] for call in _read_outside(flat, span.module) if call in traced]
        unexpected = {result.shape for result in results if not _is_among(result, computed)}
        # An output that the trace has elsewhere is one that the module passed on, unless it made another in its place.
        if any(
            not _is_among(output, results) and (output.shape in unexpected or not _is_among(output, known))
            for output in outputs
        ):
            return _first_wrong_line(inside, traced, eager) or span
    return None


def _first_wrong_line(calls: list[Call], traced: Traced, eager: Observation) -> Span | None:
    """A line goes by its last result, since the trace spells some operators in several steps."""
    last_results = {replace(call.span, origin=()): traced[call] for call in calls}
    return next((span for span, last in last_results.items() if not _is_among(last, eager.computed_at(span))), None)


def _is_within(call: Call, module: str) -> bool:
    return not module or f"{call.span.module}.".startswith(f"{module}.")


def _read_outside(flat: Function, module: str) -> list[Call]:
    """The calls whose results leave the module."""
    readers = [flat.result, *(call.args for call in flat.body if not _is_within(call, module))]
    return [value for value in values_in(tuple(readers)) if isinstance(value, Call) and _is_within(value, module)]


def _is_among(tensor: torch.Tensor, others: Iterable[torch.Tensor]) -> bool:
    return any(other.shape == tensor.shape and accuracy.error(other, tensor) <= accuracy.LIMIT for other in others)
