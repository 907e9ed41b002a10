"""How far quantization moves a model's results on its examples: in total, and layer by layer."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from rushlight import accuracy
from rushlight.errors import Error
from rushlight.ir.nodes import ENTRY, Call
from rushlight.ir.program import Program, Programs
from rushlight.passes.split_complex import without_complex
from rushlight.quantize.rewrite import Layer

State = dict[str, Tensor]


class _Sums:
    def __init__(self) -> None:
        self.difference = self.exact = self.rounded = self.product = 0.0

    def add(self, rounded: Tensor, exact: Tensor) -> None:
        rounded, exact = (each.double().nan_to_num(0, 0, 0) for each in (rounded, exact))
        self.difference += float((rounded - exact).square().sum())
        self.exact, self.rounded = self.exact + float(exact @ exact), self.rounded + float(rounded @ rounded)
        self.product += float(rounded @ exact)

    @property
    def error(self) -> float:
        """The root mean square of the difference, over that of the float result."""
        return math.sqrt(self.difference / self.exact) if self.exact else float(self.difference > 0)

    @property
    def cosine(self) -> float:
        return self.product / math.sqrt(self.exact * self.rounded) if self.exact * self.rounded else 1 - self.error


class _Distance:
    """Over the elements that are finite in the float result. Outliers count apart, or they would hide the rest."""

    def __init__(self) -> None:
        self._ordinary, self._outliers = _Sums(), _Sums()

    def add(self, rounded: Tensor, exact: Tensor) -> None:
        if rounded.shape != exact.shape:  # Its size depends on the data.
            rounded = torch.zeros_like(exact)
        rounded, exact = (each[exact.isfinite()] for each in (rounded, exact))
        is_ordinary = torch.from_numpy(accuracy.is_ordinary(exact.abs().numpy()))
        if not exact[is_ordinary].any():  # Zeros have no size of their own to be judged against.
            is_ordinary[:] = True
        self._ordinary.add(rounded[is_ordinary], exact[is_ordinary])
        self._outliers.add(rounded[~is_ordinary], exact[~is_ordinary])

    @property
    def error(self) -> float:
        return max(self._ordinary.error, self._outliers.error)

    @property
    def cosine(self) -> float:
        return min(self._ordinary.cosine, self._outliers.cosine)


def total_cost(floats: Programs, quantized: Programs, states: Mapping[str, State]) -> dict[str, float]:
    """Of the worst floating-point output. `changed` is the share of the other outputs' elements that differ."""
    outputs, changed, count = [], 0, 0
    for rounded, exact in zip(_results(quantized, states), _results(floats, states), strict=True):
        if exact.is_floating_point():
            outputs.append(distance := _Distance())
            distance.add(rounded, exact)
        else:
            changed += int((rounded != exact).sum()) if rounded.shape == exact.shape else exact.numel()
            count += exact.numel()
    error = max((each.error for each in outputs), default=0.0)
    cosine = min((each.cosine for each in outputs), default=1.0)
    return {"error": error, "cosine": cosine} | ({"changed": changed / count} if count else {})


def _on_examples(program: Program, state: State, observe: Callable[..., Any] = lambda *_: None) -> Iterable[Tensor]:
    return program.run(without_complex(program.examples or ()), observe, state)


def states_before(programs: Programs) -> dict[str, State]:
    """Each entry is measured on what those before it left, as a decoder follows an encoder. `forward` goes last."""
    states, state = dict[str, State](), State()
    for entry in sorted(programs, key=ENTRY.__eq__):
        states[entry] = dict(state)
        try:
            if len(programs) > 1 and programs[entry].shared_state:
                _on_examples(programs[entry], state)
        except Error:  # A cache fills up.
            states[entry] = {}
    return states


def _results(programs: Programs, states: Mapping[str, State]) -> Iterable[Tensor]:
    return (output for entry, program in programs.items() for output in _on_examples(program, dict(states[entry])))


def layer_errors(program: Program, twins: Mapping[Call, tuple[Call, Layer]], state: State) -> list[dict[str, Any]]:
    """Each twin reads what its float layer does, so its error is its own."""
    originals, distances = {original for original, _ in twins.values()}, {twin: _Distance() for twin in twins}
    latest: dict[Call, Tensor] = {}

    def observe(call: Call, result: Any) -> None:
        if call in originals:
            latest[call] = result
        elif call in twins:
            distances[call].add(result, latest.pop(twins[call][0]))

    _on_examples(program, dict(state), observe)
    return [_row(layer) | {"error": distances[twin].error} for twin, (_, layer) in twins.items()]


def _row(layer: Layer) -> dict[str, Any]:
    main, weights = layer.role.fused.main, "int8" if layer.weight.scheme == "dot" else layer.weight.scheme
    operator = str(main.callee).split(".")[1]
    return {"module": main.span.module, "operator": operator, "weights": weights, "activations": layer.activations}
