"""Compares a freshly built library with PyTorch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from rushlight import accuracy
from rushlight.capture.eager import EagerModel
from rushlight.errors import Error, first_line
from rushlight.ir.program import Program
from rushlight.ir.sizes import Dimension
from rushlight.loader.library import Entry


@dataclass(frozen=True)
class Trial:
    inputs: Sequence[torch.Tensor]
    description: str
    advice: str = ""
    earlier_calls: int = 0


class MismatchError(Error):
    def __init__(self, trial: Trial, problem: str) -> None:
        super().__init__(f"the library does not match PyTorch {trial.description}: {problem}")
        self.trial = trial


def self_check(program: Program, dimensions: Sequence[Dimension], library: Entry) -> float:
    """The worst error over the trials, if it is within the limit."""
    worst = 0.0
    for trial in _trials(program, dimensions):
        expected = oracle(program, trial)
        try:
            error = accuracy.worst_error(library.run(trial.inputs), expected)
        except Error as failure:
            raise MismatchError(trial, str(failure)) from failure
        if error > accuracy.LIMIT:
            size = f"the error is {error:.2g}, and the limit is {accuracy.LIMIT:g}"
            raise MismatchError(trial, size if error < float("inf") else "shapes, integers, NaNs or infinities differ")
        worst = max(worst, error)
    return worst


def oracle(program: Program, trial: Trial) -> Sequence[torch.Tensor]:
    try:
        if isinstance(program.eager, EagerModel):
            outputs: Sequence[torch.Tensor] = program.eager(*trial.inputs, earlier_calls=trial.earlier_calls)
        else:
            outputs = program.run(trial.inputs)
    except Exception as error:
        raise Error(
            f"the model itself fails {trial.description}: {first_line(error)}. {trial.advice}".strip()
        ) from error
    return [output.detach().resolve_neg() for output in outputs]


def _trials(program: Program, dimensions: Sequence[Dimension]) -> Iterator[Trial]:
    """The examples, twice, then each dynamic size at both ends of its range, where export's assumptions are weakest."""
    assert program.examples is not None
    yield Trial(program.examples, "on the example inputs")
    if program.eager:  # A trace is of one call, so Python state that changes shows only in the next.
        yield Trial(program.examples, "when it is called a second time", earlier_calls=1)
    for dimension in dimensions:
        for size in sorted({dimension.low, dimension.high or 0} - {dimension.example}):
            inputs = program.examples_at({dimension: size})
            advice = "Export assumes that a dynamic size is at least 2: give the Dim min=2." * (size == 1)
            yield Trial(inputs, f"on inputs of shape {', '.join(str(tuple(each.shape)) for each in inputs)}", advice)
