"""Compares a freshly built library with PyTorch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import torch

from rushlight import accuracy
from rushlight.capture.eager import EagerModel, EarlierCalls
from rushlight.errors import Error, first_line
from rushlight.ir.program import Program
from rushlight.ir.sizes import dimensions_in
from rushlight.loader.library import Library

Programs = Mapping[str, Program]


@dataclass(frozen=True)
class Trial:
    """One call of an entry, from the initial state, after the `earlier` entries have run on their examples."""

    entry: str
    inputs: Sequence[torch.Tensor]
    description: str
    advice: str = ""
    earlier: Sequence[str] = ()


class MismatchError(Error):
    def __init__(self, trial: Trial, problem: str) -> None:
        super().__init__(f"the library does not match PyTorch {trial.description}: {problem}")
        self.trial = trial


class ModelError(Error):
    pass


def self_check(programs: Programs, library: Library) -> float:
    """The worst error over the trials, if it is within the limit."""
    worst = 0.0
    for trial, expected in _answered_trials(programs):
        try:
            library.reset()
            for entry in trial.earlier:
                library.entry(entry).run(programs[entry].examples or ())
            error = accuracy.worst_error(library.entry(trial.entry).run(trial.inputs), expected)
        except Error as failure:
            raise MismatchError(trial, str(failure)) from failure
        if error > accuracy.LIMIT:
            size = f"the error is {error:.2g}, and the limit is {accuracy.LIMIT:g}"
            raise MismatchError(trial, size if error < float("inf") else "shapes, integers, NaNs or infinities differ")
        worst = max(worst, error)
    return worst


def oracle(programs: Programs, trial: Trial) -> Sequence[torch.Tensor]:
    program = programs[trial.entry]
    try:
        if isinstance(program.eager, EagerModel):
            outputs: Sequence[torch.Tensor] = program.eager(*trial.inputs, earlier=eager_calls_before(programs, trial))
        else:
            outputs = program.run(trial.inputs, state=state_before(programs, trial))
    except Exception as error:
        problem = f"the model itself fails {trial.description}: {first_line(error)}. {trial.advice}"
        raise ModelError(problem.strip()) from error
    return [output.detach().resolve_neg().resolve_conj() for output in outputs]


def eager_calls_before(programs: Programs, trial: Trial) -> EarlierCalls:
    earlier = [programs[entry] for entry in trial.earlier]
    return [(each.eager, each.examples or ()) for each in earlier if isinstance(each.eager, EagerModel)]


def state_before(programs: Programs, trial: Trial) -> dict[str, torch.Tensor]:
    state: dict[str, torch.Tensor] = {}
    for entry in trial.earlier:
        programs[entry].run(programs[entry].examples or (), state=state)
    return state


def _answered_trials(programs: Programs) -> Iterator[tuple[Trial, Sequence[torch.Tensor]]]:
    """State may not allow every order of calls: a cache fills up. Such a trial goes without its earlier calls."""
    for entry in programs:
        for trial in _trials(programs, entry):
            try:
                yield trial, oracle(programs, trial)
            except ModelError:
                if not (trial.earlier and any(each.updates for each in programs.values())):
                    raise
                yield (trial := replace(trial, earlier=())), oracle(programs, trial)


def _trials(programs: Programs, entry: str) -> Iterator[Trial]:
    """The examples, twice, then each dynamic size at both ends of its range, where export's assumptions are weakest."""
    program, names = programs[entry], list(programs)
    assert program.examples is not None
    where = f"in {entry}, " * (len(programs) > 1)
    yield Trial(entry, program.examples, f"{where}on the example inputs", earlier=names[: names.index(entry)])
    if program.eager or program.updates:  # A trace is of one call, so state that changes shows only in the next.
        yield Trial(entry, program.examples, f"{where}when it is called a second time", earlier=names)
    sizes = (size for param in program.inputs for size in param.tensor_type.shape)
    dimensions = dict.fromkeys(each for size in sizes for each in dimensions_in(size))
    points = [{each: end} for each in dimensions for end in (each.low, each.high or 0) if end != each.example]
    if len(smallest := {each: each.low for each in dimensions if each.low != each.example}) > 1:
        points.append(smallest)
    for point in points:
        inputs = program.examples_at(point)
        advice = "Export assumes that a dynamic size is at least 2: give the Dim min=2." * (1 in point.values())
        advice = advice or "Check the range, and that sizes which must be equal share one Dim." * (len(dimensions) > 1)
        shapes = ", ".join(str(tuple(each.shape)) for each in inputs)
        yield Trial(entry, inputs, f"{where}on inputs of shape {shapes}", advice)
