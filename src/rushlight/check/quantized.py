"""Compares a quantized library with its quantized graph, to the same limit as a float one.

Where a value lies midway between two integers, float rounding picks either, and in a deep model that one step grows
until it is as large as the quantization error itself. So a second build also returns every quantized tensor. Each must
be a right rounding of the graph's value, and the graph goes on from it.
"""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rushlight import accuracy, progress
from rushlight.check.rounding_noise import error_beyond_rounding
from rushlight.check.self_check import usable_trials
from rushlight.check.trials import Entries, MismatchError, Rebuild, Runner, Trial, compare, describe_error, settled
from rushlight.emit.interface import Interface, Port
from rushlight.errors import Error
from rushlight.heap import release_freed_memory
from rushlight.ir.grouping import is_composite
from rushlight.ir.nodes import ITEM, Call, Constant, Function, map_values, values_in
from rushlight.ir.program import Program, Programs
from rushlight.ir.quantized import QUANT_MAX, QUANTIZE, QUANTIZE_ROWS, ROUND, dequantized
from rushlight.passes.split_complex import without_complex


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


def check_quantized(
    traced: Programs, opened: Callable[[], Runner], entries: Entries, again: Rebuild, given: Sequence[Trial] = ()
) -> float:
    """The worst error over the trials, if it is within the limit."""
    programs, worst = {interface.entry: program for interface, program in entries}, 0.0
    trials = given or usable_trials(traced)
    probes, library = _probe(trials, entries, again), opened()
    for trial, probed in progress.counted([*zip(trials, probes, strict=True)], "trial"):
        state: dict[str, Tensor] = {}
        oracles = [
            partial(_error_against_graph, programs[entry], state, without_complex(inputs), qvalues)
            for (entry, inputs), qvalues in zip(trial.calls, probed, strict=True)
        ]
        worst = max(worst, *_compared(library, trial, oracles))
    library.reset()
    return worst


def _compared(library: Runner, trial: Trial, oracles: Sequence[Callable[[Any], Any]]) -> list[Any]:
    found, failure = compare(library, trial.calls, oracles)
    if failure:
        raise MismatchError(trial, failure, "its quantized graph") from failure
    return found


def _probe(trials: Sequence[Trial], entries: Entries, again: Rebuild) -> list[list[Sequence[Any]]]:
    """The quantized tensors of each call of each trial. They come first, so that one library is loaded at a time."""
    if not any(_probes(program) for _, program in entries):
        return [[()] * len(trial.calls) for trial in trials]
    qvalues = {interface.entry: itemgetter(slice(len(interface.outputs), None)) for interface, _ in entries}
    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder:
        probing = again([_with_probes(*each) for each in entries], Path(folder))
        release_freed_memory()
        counted = progress.counted(trials, "probe")
        return [_compared(probing, trial, [qvalues[call.entry] for call in trial.calls]) for trial in counted]


def _error_against_graph(
    program: Program, state: dict[str, Tensor], inputs: Sequence[Tensor], qvalues: Sequence[Any], outputs: Sequence[Any]
) -> float:
    """Advances `state`. It raises beyond the limit, since later calls would start from a wrong state."""
    before = dict(state)
    follower = _Follower(program, inputs, qvalues)
    expected = settled(program.run(inputs, follower.observe, state))
    error = error_beyond_rounding(without_complex(outputs), expected, program, inputs, before.copy)
    if error > accuracy.LIMIT:
        raise Error(describe_error(error))
    return max([error, *follower.errors])


def _source(call: Call) -> Call:
    """What makes a call's result: the last call of a group, or the call whose item it is."""
    if is_composite(call.callee, "quantized"):
        return call.callee.body[-1]
    return call.args[0] if call.callee is ITEM and isinstance(call.args[0], Call) else call


def _probes(program: Program) -> list[Call]:
    makers = (QUANTIZE, QUANTIZE_ROWS, ROUND)
    return [call for call in program.entry.body if _source(call).callee in makers and call.callee is not QUANTIZE_ROWS]


def _with_probes(interface: Interface, program: Program) -> tuple[Interface, Program]:
    probes, entry = _probes(program), program.entry
    ports = [Port(f"probe{number}", f"probe{number}", call.tensor_type) for number, call in enumerate(probes)]
    result = (*program.outputs, *probes, *list(values_in(entry.result))[len(program.outputs) :])
    probed = program.with_entry(Function(entry.params, entry.body, result, entry.attrs))
    return replace(interface, outputs=[*interface.outputs, *ports]), probed


class _Follower:
    """Watches a run of the graph, and puts the library's quantized values in the place of its own."""

    def __init__(self, program: Program, inputs: Sequence[Tensor], qvalues: Sequence[Any]) -> None:
        self.results: dict[object, Any] = dict(zip(program.inputs, inputs, strict=True))
        self.found: dict[Call, list[Tensor]] = {}
        self.errors: list[float] = []
        for call, array in zip(_probes(program), qvalues, strict=True):
            self.found.setdefault(_source(call), []).append(torch.from_numpy(array))
        self._rounded = {value for call in self.found for value in values_in(call.args)}

    def observe(self, call: Call, result: Any) -> Any:
        if call in self._rounded:
            self.results[call] = result
        if call not in self.found:
            return None
        qvalues, *qparams = self.found[call]
        x, *given = map_values(
            call.args, lambda each: each.tensor if isinstance(each, Constant) else self.results[each]
        )
        top = None if qparams else call.attrs.get("top", QUANT_MAX)
        error = _rounding_error(
            x if qparams else x.nan_to_num(-torch.inf, torch.inf, -torch.inf), qvalues, top, *qparams or given
        )
        if qparams:
            error = max(error, accuracy.error(qparams[0] * QUANT_MAX, result[1] * QUANT_MAX))
        if error > accuracy.LIMIT:
            raise Error(f"in {call.span}, {describe_error(error)}")
        self.errors.append(error)
        return (qvalues, *qparams) if qparams else qvalues


def _rounding_error(x: Tensor, qvalues: Tensor, top: int | None, scale: Any, zero: Any) -> float:
    """How far the values are from the nearest that round to these. With a `top`, the ends take all beyond them."""
    if qvalues.shape != x.shape:
        return float("inf")
    middle = dequantized(None, qvalues, scale, zero)
    low, high = middle - scale / 2, middle + scale / 2
    if top is not None:
        low, high = low.where(qvalues != 0, -torch.inf), high.where(qvalues != top, torch.inf)
    return accuracy.error(x.where(middle.isnan(), x.clamp(low, high)), x)
