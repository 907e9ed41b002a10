"""Runs the float program on calibration data. Some of that is held out, so that the cost is measured fairly."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from rushlight.errors import Error
from rushlight.ir.nodes import Constant, Value
from rushlight.ir.program import Program
from rushlight.ir.quantized import QuantParams
from rushlight.quantize.report import Sample, State
from rushlight.quantize.samples import Batch, calls_in
from rushlight.quantize.watches import Watches
from rushlight.structure import tensor_names

_HELD_OUT_EVERY, _MOST_HELD_OUT, _MOST_SEEN = 4, 32, 4


@dataclass(frozen=True)
class Calibration:
    """A value that was always 0 has no scale and zero point. `moments` goes by the key of a weight."""

    qparams_of: Mapping[Value, QuantParams] = field(default_factory=dict)
    by_channel: Mapping[Value, QuantParams] = field(default_factory=dict)
    moments: Mapping[Hashable, torch.Tensor] = field(default_factory=dict)
    means: Mapping[tuple[Value, int], torch.Tensor] = field(default_factory=dict)  # by place along that axis
    held_out: Sequence[Sample] = ()
    seen: Sequence[Sample] = ()  # a few of the others

    def without(self, values: Collection[Value]) -> "Calibration":
        qparams_of = {value: each for value, each in self.qparams_of.items() if value not in values}
        means = {key: each for key, each in self.means.items() if key[0] not in values}
        return replace(self, qparams_of=qparams_of, means=means)


def calibrate(program: Program, entry: str, batches: Iterable[Batch], watches: Watches) -> Calibration:
    calls = _checked_calls(program, batches)
    every, state = max(_HELD_OUT_EVERY, len(calls) // _MOST_HELD_OUT), State()
    held_out, seen = list[Sample](), list[Sample]()
    for constant in (each for each in watches.readers if isinstance(each, Constant)):
        watches.add(constant, constant.tensor)
    for number, (batch, inputs) in enumerate(calls, 1):
        is_held_out, before = number % every == 0, dict(state)
        observe = partial(watches.add, counts=not is_held_out)
        with _blaming(batch):
            for param, tensor in zip(program.inputs, inputs, strict=True):
                observe(param, tensor)
            try:
                program.run(inputs, observe, state)
            except Error:  # A cache fills up.
                before, state = {}, {}
                program.run(inputs, observe, state)
        held_out += [Sample(entry, inputs, before)] * is_held_out
        seen += [Sample(entry, inputs, before)] * (number % every == 1 and len(seen) < _MOST_SEEN)
    qparams_of = {value: qparams for value, histogram in watches.histograms.items() if (qparams := histogram.qparams())}
    by_channel = {value: ranges.qparams() for value, ranges in watches.channels.items() if value in qparams_of}
    moments = {key: watches.moments[value] for key, value in watches.inputs.items()}
    means = {key: each.means() for key, each in watches.means.items()}
    return Calibration(qparams_of, by_channel, moments, means, held_out, seen)


def _checked_calls(program: Program, batches: Iterable[Batch]) -> list[tuple[Batch, list[torch.Tensor]]]:
    calls, seen = [], [set[Any]() for _ in program.inputs]
    for batch in batches:
        with _blaming(batch):
            for inputs in calls_in(program, batch):
                _check_and_note(program, inputs, seen)
                calls.append((batch, inputs))
    if seen and all(len(each) < 2 for each in seen):
        raise Error("the calibration data is constant, which says nothing of real ranges: give typical inputs")
    return calls


@contextmanager
def _blaming(batch: Batch) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"{batch.name} cannot be used: {error}") from error


def _check_and_note(program: Program, inputs: list[torch.Tensor], seen: list[set[Any]]) -> None:
    """Infinity may be a mask, so it counts only where it would be quantized."""
    for name, tensor, values in zip(tensor_names(program.input_structure), inputs, seen, strict=True):
        if tensor.isnan().any():
            raise Error(f"input {name!r} holds NaN")
        values.update(np.unique(tensor.numpy())[:2].tolist() if len(values) < 2 else ())
