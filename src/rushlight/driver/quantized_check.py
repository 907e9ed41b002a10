"""Compares a quantized library with its quantized graph, to the same limit as a float one.

Where a value lies midway between two codes, float rounding picks either, and in a deep model that one step grows until
it is as large as the quantization error itself. So a second build also returns every tensor of codes. Each must be a
right rounding of the graph's value, and the graph goes on from it.
"""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rushlight import accuracy
from rushlight.driver.self_check import usable_trials
from rushlight.driver.trials import EntryCall, MismatchError, Programs, Runner, Trial, describe_error, settled
from rushlight.emit.interface import Interface, Port
from rushlight.errors import Error
from rushlight.ir.grouping import is_composite
from rushlight.ir.nodes import ITEM, Call, Constant, Function, values_in
from rushlight.ir.program import Program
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
    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder:
        probed = [_with_probes(*each) for each in build.entries]
        probing = build.again(probed, Path(folder)) if any(map(_probes, programs.values())) else None
        for trial in usable_trials(traced):
            try:
                worst = max(worst, _error_on(trial, programs, library, probing))
            except Error as failure:
                raise MismatchError(trial, str(failure), "its quantized graph") from failure
    library.reset()
    return worst


def _error_on(trial: Trial, programs: Mapping[str, Program], library: Runner, probing: Runner | None) -> float:
    state, errors = dict[str, Tensor](), [0.0]
    for each in filter(None, (library, probing)):
        each.reset()
    for entry, inputs in (*trial.earlier, EntryCall(trial.entry, trial.inputs)):
        program, outputs = programs[entry], library.entry(entry).run(inputs)
        probed = probing.entry(entry).run(inputs)[len(outputs) :] if probing else []
        follower = _Follower(dict(zip(_probes(program), map(torch.from_numpy, probed), strict=True)), errors)
        follower.results.update(zip(program.inputs, without_complex(inputs), strict=True))
        expected = settled(program.run(without_complex(inputs), follower.observe, state))
        errors.append(accuracy.worst_error(without_complex(outputs), expected))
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

    def observe(self, call: Call, result: Any) -> Any:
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
