"""Finds the first module that did not do the same when it was traced as when it is run."""

from collections.abc import Iterable
from dataclasses import replace

import torch

from rushlight import accuracy
from rushlight.capture.eager import EagerModel, Observation
from rushlight.check.trials import Trial, eager_calls_before
from rushlight.ir.nodes import Call, Function, Span, values_in
from rushlight.ir.program import Programs

Traced = dict[Call, torch.Tensor]


def first_wrong_module(programs: Programs, flat: Function, traced: Traced, trial: Trial) -> Span | None:
    """`traced` holds the result of each call in `flat`. The two runs share no names, so tensors pair up by value."""
    program = programs[trial.entry]
    if not isinstance(program.eager, EagerModel):
        return None
    eager = program.eager.observe(*trial.inputs, earlier=eager_calls_before(programs, trial))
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
