"""Compares a freshly built library with PyTorch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from rushlight import accuracy, progress
from rushlight.capture.eager import FileOracle, oracle_name
from rushlight.capture.varied_inputs import resized_examples
from rushlight.check.later_calls import check_later_calls, failure_of_library, python_state_advice
from rushlight.check.rounding_noise import error_beyond_rounding
from rushlight.check.ties import are_explained_by_ties
from rushlight.check.trials import EntryCall, MismatchError, ModelError, Oracle, Runner, Trial, compare
from rushlight.errors import Error
from rushlight.ir.program import Program, Programs
from rushlight.ir.sizes import dimensions_in


def self_check(
    programs: Programs, library: Runner, with_ties: Programs | None = None, given: Sequence[Trial] = ()
) -> float:
    """The worst error over the trials, if it is within the limit, or if the roundings of `with_ties` explain it.

    Trials that are `given` take the place of those that it would make up.
    """
    worst = 0.0
    for trial, expected in _answered_trials(programs, given):
        program, state = programs[trial.entry], partial(trial.state_before, programs)
        oracle = partial(error_beyond_rounding, expected=expected, program=program, inputs=trial.inputs, state=state)
        if with_ties:
            oracle = partial(_unless_ties, oracle, expected, with_ties[trial.entry], trial.inputs, state)
        errors, failure = compare(library, trial.calls, [*[lambda outputs: 0.0] * len(trial.earlier), oracle])
        if failure:
            raise failure_of_library(programs, trial, failure) from failure
        if (error := errors[-1]) > accuracy.LIMIT:
            advice = python_state_advice(programs) if trial.earlier else trial.advice
            raise MismatchError(replace(trial, advice=advice), error, oracle_name(programs))
        worst = max(worst, error)
    if not given:
        check_later_calls(programs, library)
    return worst


def _unless_ties(oracle: Oracle, expected: Any, program: Program, inputs: Any, state: Any, actual: Any) -> float:
    error: float = oracle(actual)
    return 0.0 if error > accuracy.LIMIT and are_explained_by_ties(actual, expected, program, inputs, state) else error


def usable_trials(programs: Programs) -> list[Trial]:
    """For comparing with a graph, to which earlier calls matter only if it has state."""
    if any(each.updates for each in programs.values()):
        return [trial for trial, _ in _answered_trials(programs)]
    trials = (trial for entry in programs for trial in _trials(programs, entry))
    return [replace(trial, earlier=()) for trial in trials if trial.entry not in dict(trial.earlier)]


def _answered_trials(programs: Programs, given: Sequence[Trial] = ()) -> Iterator[tuple[Trial, Sequence[torch.Tensor]]]:
    """State may not allow every order of calls: a cache fills up. Such a trial goes without its earlier calls."""
    trials = given or [trial for entry in programs for trial in _trials(programs, entry)]
    for trial in progress.counted(trials, "trial"):
        try:
            yield trial, trial.expected_outputs(programs)
        except ModelError:
            if _is_rejected_by_both(programs[trial.entry], trial):
                continue
            if not (trial.earlier and any(each.updates for each in programs.values())):
                raise
            yield (trial := replace(trial, earlier=())), trial.expected_outputs(programs)


def _is_rejected_by_both(program: Program, trial: Trial) -> bool:
    """Within the ranges that were given for a file there may be sizes that it does not take, such as tiny images."""
    if not isinstance(program.eager, FileOracle) or trial.inputs is program.examples:
        return False
    try:
        program.run(trial.inputs)
    except Error:
        return True
    return False


def _trials(programs: Programs, entry: str) -> Iterator[Trial]:
    """The examples, twice, then each dynamic size at both ends of its range, where export's assumptions are weakest."""
    program, names = programs[entry], list(programs)
    assert program.examples is not None
    calls = [EntryCall(name, each.examples or ()) for name, each in programs.items()]
    where = f"in {entry}, " * (len(programs) > 1)
    advice = program.eager.advice if isinstance(program.eager, FileOracle) else ""
    yield Trial(entry, program.examples, f"{where}on the example inputs", advice, earlier=calls[: names.index(entry)])
    # A trace is of one call, so state that changes shows only in the next.
    if program.eager or program.updates or program.has_noise:
        yield Trial(entry, program.examples, f"{where}when it is called a second time", earlier=calls)
    sizes = (size for param in program.inputs for size in param.tensor_type.shape)
    dimensions = dict.fromkeys(each for size in sizes for each in dimensions_in(size))
    points = [{each: end} for each in dimensions for end in (each.low, each.high or 0) if end != each.example]
    if len(smallest := {each: each.low for each in dimensions if each.low != each.example}) > 1:
        points.append(smallest)
    for point in points:
        inputs = resized_examples(program, point)
        advice = "Export assumes that a dynamic size is at least 2: give the Dim min=2." * (1 in point.values())
        if isinstance(program.eager, FileOracle):
            advice = "Give a range that it takes, as --dynamic INPUT:AXIS=MIN..MAX does."
        advice = advice or "Check the range, and that sizes which must be equal share one Dim." * (len(dimensions) > 1)
        shapes = ", ".join(str(tuple(each.shape)) for each in inputs)
        yield Trial(entry, inputs, f"{where}on inputs of shape {shapes}", advice)
