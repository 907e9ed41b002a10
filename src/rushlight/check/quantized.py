"""Compares a quantized library with its quantized graph, to the same limit as a float one.

Where a value lies midway between two codes, float rounding picks either, and in a deep model that one step grows until
it is as large as the quantization error itself. So a second build also returns every tensor of codes. Each must be a
right rounding of the graph's value, and the graph goes on from it.
"""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rushlight import accuracy
from rushlight.check.rounding_noise import error_beyond_rounding
from rushlight.check.self_check import usable_trials
from rushlight.check.trials import EntryCall, MismatchError, Runner, Trial, describe_error, settled
from rushlight.emit.interface import Interface, Port
from rushlight.errors import Error
from rushlight.heap import release_freed_memory
from rushlight.ir.grouping import is_composite
from rushlight.ir.nodes import ITEM, Call, Constant, Function, values_in
from rushlight.ir.program import Program, Programs
from rushlight.ir.quantized import LAST_CODE, QUANTIZE, QUANTIZE_ROWS, dequantized
from rushlight.passes.split_complex import without_complex

Entries = Sequence[tuple[Interface, Program]]


@dataclass
class Interpreted:
    """Programs in the place of a library, so that the float graph is checked as a float library would be."""

    traced: Programs
    programs: Programs
    name: str = ""
    state: dict[str, Tensor] = field(default_factory=dict)

    def entry(self, name: str) -> "Interpreted":
        return replace(self, name=name)

    def run(self, given: Sequence[Any]) -> list[Any]:
        outputs = settled(self.programs[self.name].run(without_complex(given), state=self.state))
        pairs = zip(outputs, self.traced[self.name].outputs, strict=True)
        return [
            torch.complex(*each.unbind(-1)) if value.tensor_type.dtype.is_complex else each for each, value in pairs
        ]

    def reset(self) -> None:
        self.state.clear()


class QuantizedBuild(NamedTuple):
    """What a library was made from, and how to make and open another in the same way, in an empty folder."""

    entries: Entries
    again: Callable[[Entries, Path], Runner]


def check_quantized(traced: Programs, library: Runner, build: QuantizedBuild) -> float:
    """The worst error over the trials, if it is within the limit."""
    programs, worst = {interface.entry: program for interface, program in build.entries}, 0.0
    trials = usable_trials(traced)
    for trial, probed in zip(trials, _probe(trials, build), strict=True):
        with _blaming(trial):
            worst = max(worst, _error_on(trial, programs, library, probed))
    library.reset()
    return worst


@contextmanager
def _blaming(trial: Trial) -> Iterator[None]:
    try:
        yield
    except Error as failure:
        raise MismatchError(trial, str(failure), "its quantized graph") from failure


def _calls(trial: Trial) -> list[EntryCall]:
    return [*trial.earlier, EntryCall(trial.entry, trial.inputs)]


def _probe(trials: Sequence[Trial], build: QuantizedBuild) -> list[list[Sequence[Any]]]:
    """The codes of each call of each trial. They are taken first, so that only one library is in memory at a time."""
    if not any(_probes(program) for _, program in build.entries):
        return [[()] * len(_calls(trial)) for trial in trials]
    counts, found = {interface.entry: len(interface.outputs) for interface, _ in build.entries}, []
    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder:
        probing = build.again([_with_probes(*each) for each in build.entries], Path(folder))
        release_freed_memory()
        for trial in trials:
            with _blaming(trial):
                probing.reset()
                found.append([probing.entry(entry).run(inputs)[counts[entry] :] for entry, inputs in _calls(trial)])
    return found


def _error_on(trial: Trial, programs: Mapping[str, Program], library: Runner, codes: Sequence[Sequence[Any]]) -> float:
    state, errors = dict[str, Tensor](), [0.0]
    library.reset()
    for (entry, given), probed in zip(_calls(trial), codes, strict=True):
        program, outputs = programs[entry], library.entry(entry).run(given)
        follower = _Follower(dict(zip(_probes(program), map(torch.from_numpy, probed), strict=True)), errors)
        inputs, before = without_complex(given), dict(state)
        follower.results.update(zip(program.inputs, inputs, strict=True))
        expected = settled(program.run(inputs, follower.observe, state))
        errors.append(error_beyond_rounding(without_complex(outputs), expected, program, inputs, before.copy))
        if errors[-1] > accuracy.LIMIT:
            raise Error(describe_error(errors[-1]))
    return max(errors)


def _source(call: Call) -> Call:
    """What makes a call's result: the last call of a group, or the call whose item it is."""
    if is_composite(call.callee, "quantized"):
        return call.callee.body[-1]
    return call.args[0] if call.callee is ITEM and isinstance(call.args[0], Call) else call


def _probes(program: Program) -> list[Call]:
    makers = (QUANTIZE, QUANTIZE_ROWS)
    return [call for call in program.entry.body if _source(call).callee in makers and call.callee is not QUANTIZE_ROWS]


def _with_probes(interface: Interface, program: Program) -> tuple[Interface, Program]:
    probes, entry = _probes(program), program.entry
    ports = [Port(f"probe{number}", f"probe{number}", call.tensor_type) for number, call in enumerate(probes)]
    result = (*program.outputs, *probes, *list(values_in(entry.result))[len(program.outputs) :])
    probed = program.with_entry(Function(entry.params, entry.body, result, entry.attrs))
    return replace(interface, outputs=[*interface.outputs, *ports]), probed


class _Follower:
    """Watches a run of the graph, and puts the library's codes in the place of its own."""

    def __init__(self, probed: Mapping[Call, Tensor], errors: list[float]) -> None:
        self.results: dict[object, Any] = {}
        self.found: dict[Call, list[Tensor]] = {}
        self.errors = errors
        for call, tensor in probed.items():
            self.found.setdefault(_source(call), []).append(tensor)
        self._rounded = {call.args[0] for call in self.found}

    def observe(self, call: Call, result: Any) -> Any:
        if call in self._rounded:
            self.results[call] = result
        if call not in self.found:
            return None
        source, (codes, *grid) = call.args[0], self.found[call]
        x = source.tensor if isinstance(source, Constant) else self.results[source]
        error = _rounding_error(x, codes, *(grid or call.args[1:]))
        self.errors.append(max(error, accuracy.error(grid[0] * LAST_CODE, result[1] * LAST_CODE)) if grid else error)
        if self.errors[-1] > accuracy.LIMIT:
            raise Error(f"in {call.span}, {describe_error(self.errors[-1])}")
        return (codes, *grid) if grid else codes


def _rounding_error(x: Tensor, codes: Tensor, scale: Any, zero: Any) -> float:
    """How far the values are from the nearest that round to these codes. A fixed grid's ends take all beyond them."""
    if codes.shape != x.shape:
        return float("inf")
    middle = dequantized(None, codes, scale, zero)
    low, high = middle - scale / 2, middle + scale / 2
    if not isinstance(scale, Tensor):
        low, high = low.where(codes != 0, -torch.inf), high.where(codes != LAST_CODE, torch.inf)
    return accuracy.error(x.where(middle.isnan(), x.clamp(low, high)), x)
