"""Checks a model that keeps state over a run of calls on other values. The examples, given twice, show little.

The user never gave these values. So a model may reject them, and a difference that rounding explains is let pass.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any

import torch

from rushlight import accuracy
from rushlight.capture.eager import EagerModel, oracle_name
from rushlight.capture.state.python_state import Snapshot, advance_counters
from rushlight.capture.varied_inputs import boldly_varied, is_inexact, mildly_varied, with_other_integers
from rushlight.check.detections import error_in_any_order
from rushlight.check.rounding_noise import NUDGE
from rushlight.check.trials import EntryCall, MismatchError, Runner, Trial, compare, settled
from rushlight.errors import Error
from rushlight.ir.program import Programs

Tensors = Sequence[torch.Tensor]
Round = Sequence[EntryCall]  # one call of each entry

_FEW_ROUNDS, _MANY_ROUNDS = 4, 32
_SMALL_MODEL = 1_000_000  # elements in its weights and inputs, below which many rounds cost little
_FAR_ROUND = 48_000  # a multiple of most periods that a counter is tested for
_BEYOND_ROUNDING = 100 * accuracy.LIMIT


def check_later_calls(programs: Programs, library: Runner) -> None:
    """Call it once the model has run, which shows whether it changes any attribute."""
    if not changed_attributes(programs):
        if any(program.updates for program in programs.values()):
            _Run(programs, _rounds(programs, _FEW_ROUNDS, mildly_varied)).check(library)
        return
    held = (each for program in programs.values() for each in (*program.weights.values(), *(program.examples or ())))
    count = _MANY_ROUNDS if sum(each.numel() for each in held) < _SMALL_MODEL else _FEW_ROUNDS
    _Run(programs, _rounds(programs, count + 2, mildly_varied), skips_ahead=True).check(library)
    _Run(programs, _rounds(programs, _FEW_ROUNDS, _all_varied), may_be_nonsense=True).check(library)


def changed_attributes(programs: Programs) -> list[str]:
    """All that calls have changed so far, but for the buffers that the trace updates."""
    models = [program.eager for program in programs.values() if isinstance(program.eager, EagerModel)]
    updates = {name for program in programs.values() for name in program.updates}
    return sorted({name for model in models for name in model.changed} - updates)


def python_state_advice(programs: Programs) -> str:
    if not (names := changed_attributes(programs)):
        return ""
    listed = ", ".join(map(repr, names[:5])) + " and more" * (len(names) > 5)
    return (
        f"The model changes {listed} as it runs, which a trace cannot follow: keep what one call leaves for the next "
        "in a registered buffer of a fixed size, and choose by it with torch.where."
    )


def failure_of_library(programs: Programs, trial: Trial, failure: Error) -> Error:
    """For a call that the model answers. If the trace fails there too, what the library complains of is a symptom."""
    if trial.earlier and (advice := python_state_advice(programs)):
        try:
            programs[trial.entry].run(trial.inputs, state=trial.state_before(programs))
        except Error:
            return Error(f"{MismatchError(trial, 'it fails, and the model does not')}\n{advice}")
    return MismatchError(trial, failure, oracle_name(programs))


def _all_varied(examples: Tensors, seed: int) -> Tensors:
    return with_other_integers(boldly_varied(examples, seed), seed)


def _rounds(programs: Programs, count: int, vary: Callable[[Tensors, int], Tensors]) -> list[Round]:
    """Every other round goes backwards, so that each entry follows others and itself."""
    entries = list(enumerate(programs.items()))
    return [
        [
            EntryCall(entry, vary(program.examples or (), number * len(entries) + place))
            for place, (entry, program) in entries[:: (-1) ** number]
        ]
        for number in range(count)
    ]


@dataclass(frozen=True)
class _Run:
    """With `skips_ahead`, the model's counters jump before the last two rounds, as if many more had passed."""

    programs: Programs
    rounds: Sequence[Round]
    skips_ahead: bool = False
    may_be_nonsense: bool = False

    @property
    def calls(self) -> list[EntryCall]:
        return [call for each in self.rounds for call in each]

    def check(self, library: Runner) -> None:
        """The library goes first only because it is fast. The trace rounds as the model does, and is held to it."""
        expected = _until_failure(self._model_results())
        oracles = [
            partial(error_in_any_order, expected=each, program=self.programs[call.entry])
            for call, each in zip(self.calls, expected, strict=False)
        ]
        compiled, failure = compare(library, self.calls, oracles)
        # The library must answer each call that the model did, until the model's results hold NaN.
        if failure and not any(each.isnan().any() for results in expected[: len(compiled) + 1] for each in results):
            raise failure_of_library(self.programs, self._trial(len(compiled)), failure) from failure
        if len(compiled) == len(expected) and max(compiled, default=0) <= accuracy.LIMIT:
            return
        traced, noise = _errors(self._traced_results(), expected), self._sensitivity(expected)
        for place, error in enumerate(traced):
            if error > max(accuracy.LIMIT, noise[place]) and not (self.may_be_nonsense and self._differs_alone(place)):
                advice = python_state_advice(self.programs) or "Look for state that shares memory with another tensor."
                raise Error(f"{MismatchError(self._trial(place), error)}\n{advice}")
        # Rounding can build up from call to call, so compiled code answers only for the first rounds.
        for place, error in enumerate([] if self.may_be_nonsense else compiled[: _FEW_ROUNDS * len(self.programs)]):
            if not all(each.isfinite().all() for each in expected[place]):
                return
            if error > max(_BEYOND_ROUNDING, noise[place]):
                raise MismatchError(self._trial(place), error)

    def _trial(self, place: int) -> Trial:
        entry, inputs = self.calls[place]
        is_far = self.skips_ahead and place >= (len(self.rounds) - 2) * len(self.programs)
        when = "after many calls" if is_far else f"on call {place + 1}, with other values than the examples"
        return Trial(entry, inputs, f"in {entry}, " * (len(self.programs) > 1) + when, earlier=self.calls[:place])

    def _traced_results(self, nudge: float = 0) -> Iterator[Tensors]:
        state: dict[str, torch.Tensor] = {}
        for entry, inputs in self.calls:
            yield settled(self.programs[entry].run(_nudged(inputs, nudge), state=state))

    def _model_results(self, nudge: float = 0) -> Iterator[Tensors]:
        models = {entry: each.eager for entry, each in self.programs.items() if isinstance(each.eager, EagerModel)}
        if len(models) < len(self.programs):
            yield from self._traced_results(nudge)
            return
        first, history, jump = next(iter(models.values())), list[Snapshot](), len(self.rounds) - 2
        with first.on_its_state() as stream:
            for number, calls in enumerate(self.rounds):
                if self.skips_ahead and jump - 2 <= number <= jump:
                    history.append(Snapshot(first.model))
                    if number == jump and not advance_counters(history, _FAR_ROUND - 1 - number):
                        return
                yield from (settled(models[entry].run(_nudged(inputs, nudge), stream)) for entry, inputs in calls)

    def _sensitivity(self, expected: Sequence[Tensors]) -> list[float]:
        """For each call, how far the model's own results move when its inputs move a little."""
        up, down = (_errors(self._model_results(nudge), expected) for nudge in (NUDGE, -NUDGE))
        return [max(each[1:]) for each in zip_longest([0.0] * len(expected), up, down, fillvalue=0.0)]

    def _differs_alone(self, place: int) -> bool:
        """Then the state is not to blame."""
        alone = _Run(self.programs, [[self.calls[place]]])
        errors = _errors(alone._traced_results(), _until_failure(alone._model_results()))
        return not errors or errors[0] > accuracy.LIMIT


def _nudged(inputs: Tensors, nudge: float) -> Tensors:
    noise = partial(torch.randn, generator=torch.Generator().manual_seed(0))
    return [each * (1 + nudge * noise(each.shape)) if nudge and is_inexact(each) else each for each in inputs]


def _until_failure(results: Iterable[Sequence[Any]]) -> list[Sequence[Any]]:
    found = []
    with suppress(Exception):  # A cache fills up, or the model rejects these values, in whatever way it likes.
        for each in results:
            found.append(each)
    return found


def _errors(results: Iterable[Sequence[Any]], expected: Sequence[Tensors]) -> list[float]:
    return list(map(accuracy.worst_error, _until_failure(results), expected))
