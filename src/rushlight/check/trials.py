"""One call that the self-check compares, and what PyTorch answers to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch

from rushlight import accuracy
from rushlight.capture.eager import EagerModel, EarlierCalls
from rushlight.errors import Error, first_line
from rushlight.ir.program import Programs


class Runner(Protocol):
    """A library, or what stands in for one. An entry has `run`."""

    def entry(self, name: str) -> Any: ...

    def reset(self) -> None: ...


class EntryCall(NamedTuple):
    entry: str
    inputs: Sequence[torch.Tensor]


@dataclass(frozen=True)
class Trial:
    """One call of an entry, from the initial state, after the `earlier` calls."""

    entry: str
    inputs: Sequence[torch.Tensor]
    description: str
    advice: str = ""
    earlier: Sequence[EntryCall] = ()


class MismatchError(Error):
    def __init__(self, trial: Trial, problem: str, oracle: str = "PyTorch") -> None:
        super().__init__(f"the library does not match {oracle} {trial.description}: {problem}")
        self.trial = trial


class ModelError(Error):
    pass


def describe_error(error: float) -> str:
    if error == float("inf"):
        return "shapes, integers, NaNs or infinities differ"
    return f"the error is {error:.2g}, and the limit is {accuracy.LIMIT:g}"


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
    return settled(outputs)


def settled(outputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Copies that NumPy can read, and that no later call will write over."""
    return [output.detach().resolve_neg().resolve_conj().clone() for output in outputs]


def eager_calls_before(programs: Programs, trial: Trial) -> EarlierCalls:
    models = [(programs[entry].eager, inputs) for entry, inputs in trial.earlier]
    return [(model, inputs) for model, inputs in models if isinstance(model, EagerModel)]


def state_before(programs: Programs, trial: Trial) -> dict[str, torch.Tensor]:
    state: dict[str, torch.Tensor] = {}
    for entry, inputs in trial.earlier:
        programs[entry].run(inputs, state=state)
    return state
