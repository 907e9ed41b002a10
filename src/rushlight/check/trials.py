"""The calls that a check makes, what PyTorch answers to them, and the loop that compares a library with an oracle."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch

from rushlight import accuracy
from rushlight.capture.eager import EagerModel, EarlierCalls, FileOracle
from rushlight.emit.interface import Interface
from rushlight.errors import Error, first_line
from rushlight.ir.program import Program, Programs


class Runner(Protocol):
    """A library, or what stands in for one. An entry has `run`."""

    def entry(self, name: str) -> Any: ...

    def reset(self) -> None: ...


Entries = Sequence[tuple[Interface, Program]]
Rebuild = Callable[[Entries, Path], Runner]  # makes and opens a library like the one under test, in an empty folder
Oracle = Callable[[Sequence[Any]], Any]  # judges the outputs of one call, mostly by giving their error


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

    @property
    def calls(self) -> list[EntryCall]:
        return [*self.earlier, EntryCall(self.entry, self.inputs)]

    def eager_calls_before(self, programs: Programs) -> EarlierCalls:
        models = [(programs[entry].eager, inputs) for entry, inputs in self.earlier]
        return [(model, inputs) for model, inputs in models if isinstance(model, EagerModel)]

    def state_before(self, programs: Programs) -> dict[str, torch.Tensor]:
        state: dict[str, torch.Tensor] = {}
        for entry, inputs in self.earlier:
            programs[entry].run(inputs, state=state)
        return state

    def expected_outputs(self, programs: Programs) -> Sequence[torch.Tensor]:
        program = programs[self.entry]
        try:
            if isinstance(program.eager, EagerModel):
                outputs: Sequence[torch.Tensor] = program.eager(*self.inputs, earlier=self.eager_calls_before(programs))
            elif isinstance(program.eager, FileOracle):
                outputs = program.eager(*self.inputs, state=self.state_before(programs))
            else:
                outputs = program.run(self.inputs, state=self.state_before(programs))
        except Exception as error:
            problem = f"the model itself fails {self.description}: {first_line(error)}. {self.advice}"
            raise ModelError(problem.strip()) from error
        return settled(outputs)


class TaskCheck(NamedTuple):
    """A task knows which calls of its entries make sense. `whole` takes a library and whether it is quantized, compares
    the whole task with transformers, and says how they agree."""

    trials: Sequence[Trial]
    whole: Callable[[Any, bool], str]


class MismatchError(Error):
    def __init__(self, trial: Trial, problem: Error | str | float, oracle: str = "PyTorch") -> None:
        problem = describe_error(problem) if isinstance(problem, float) else problem
        super().__init__(f"the library does not match {oracle} {trial.description}: {problem}")
        self.trial = trial


class ModelError(Error):
    pass


def compare(library: Runner, calls: Iterable[EntryCall], oracles: Iterable[Oracle]) -> tuple[list[Any], Error | None]:
    """Runs as many calls as there are oracles. Gives what they found, and the failure that ended the run early."""
    found = []
    try:
        library.reset()
        for (entry, inputs), oracle in zip(calls, oracles, strict=False):
            found.append(oracle(library.entry(entry).run(inputs)))
    except Error as failure:
        return found, failure
    return found, None


def describe_error(error: float) -> str:
    if error == float("inf"):
        return "shapes, integers, NaNs or infinities differ"
    return f"the error is {error:.2g}, and the limit is {accuracy.LIMIT:g}"


def settled(outputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Copies that NumPy can read, and that no later call will write over."""
    return [output.detach().resolve_neg().resolve_conj().clone() for output in outputs]
