"""How far quantization moves a model's results: in total, and layer by layer."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rushlight import accuracy
from rushlight.errors import Error
from rushlight.ir.fused import Fused
from rushlight.ir.nodes import ENTRY, Call, values_in
from rushlight.ir.program import Program, Programs
from rushlight.passes.split_complex import without_complex
from rushlight.quantize.roles import Role
from rushlight.quantize.weights import Layer

aten = torch.ops.aten
State = dict[str, Tensor]


class Sample(NamedTuple):
    """One call of an entry, and the state ahead of it."""

    entry: str
    inputs: Sequence[Tensor]
    state: State

    def run(self, program: Program, observe: Callable[..., Any] = lambda *_: None) -> Sequence[Tensor]:
        return program.run(self.inputs, observe, dict(self.state))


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


class Judge:
    """Compares quantized programs with the float ones, on the same samples each time."""

    def __init__(self, floats: Programs, samples: Sequence[Sample], exact: Sequence[Any] = ()) -> None:
        """`exact` has the right outputs for each sample, if those are not the float programs'."""
        self._samples, self._exact = samples, exact or [each.run(floats[each.entry]) for each in samples]
        self._scores = {entry: _class_scores(program) for entry, program in floats.items()}

    def cost(self, quantized: Programs) -> dict[str, float]:
        """Of the worst floating-point output. `changed` and `agreement` are there if any output has such a share."""
        distances, shares = defaultdict[object, _Distance](_Distance), defaultdict[str, list[Tensor]](list)
        for sample, outputs in zip(self._samples, self._exact, strict=True):
            for place, (rounded, exact) in enumerate(zip(sample.run(quantized[sample.entry]), outputs, strict=True)):
                if exact.is_floating_point():
                    distances[sample.entry, place].add(rounded, exact)
                elif exact.numel():
                    shares["changed"].append(~_are_same(rounded, exact))
                if place == self._scores[sample.entry] and exact.numel() and rounded.numel():
                    shares["agreement"].append(_are_same(_top_class(rounded), _top_class(exact)))
        return {
            "error": max((each.error for each in distances.values()), default=0.0),
            "cosine": min((each.cosine for each in distances.values()), default=1.0),
            **{name: float(torch.cat(each).double().mean()) for name, each in shares.items()},
        }


def _are_same(found: Tensor, exact: Tensor) -> Tensor:
    return (found == exact if found.shape == exact.shape else torch.zeros_like(exact, dtype=torch.bool)).flatten()


def _class_scores(program: Program) -> int | None:
    """The first output that is a list of scores, or several from a linear layer or a softmax."""
    for place, output in enumerate(program.outputs):
        shape, source = output.tensor_type.shape, output
        while isinstance(source, Call) and source.callee is aten.reshape.default:
            source = next(values_in(source.args))
        maker = Fused.of(source).main.callee if isinstance(source, Call) else None
        is_scored = maker is aten.linear.default or "softmax" in str(maker)
        is_list = all(size == 1 for size in shape[2:]) and shape[-1:] != () and shape[:2][-1] != 1
        if output.tensor_type.dtype.is_floating_point and (is_list or (is_scored and shape[-1:] not in ((), (1,)))):
            return place
    return None


def _top_class(scores: Tensor) -> Tensor:
    return (scores.flatten(1) if scores.dim() > 2 and scores.shape[-1] == 1 else scores).argmax(-1)


def example_samples(programs: Programs) -> list[Sample]:
    """Each entry is measured on what those before it left, as a decoder follows an encoder. `forward` goes last."""
    samples, state = list[Sample](), State()
    for entry in sorted(programs, key=ENTRY.__eq__):
        samples.append(Sample(entry, without_complex(programs[entry].examples or ()), dict(state)))
        try:
            if len(programs) > 1 and programs[entry].shared_state:
                programs[entry].run(samples[-1].inputs, state=state)
        except Error:  # A cache fills up.
            samples[-1] = samples[-1]._replace(state={})
    return samples


def layer_errors(program: Program, twins: Mapping[Call, tuple[Call, Layer]], sample: Sample) -> list[dict[str, Any]]:
    """Each twin reads what its float layer does, so its error is its own."""
    originals, distances = {original for original, _ in twins.values()}, {twin: _Distance() for twin in twins}
    latest: dict[Call, Tensor] = {}

    def observe(call: Call, result: Any) -> None:
        if call in originals:
            latest[call] = result
        elif call in twins:
            distances[call].add(result, latest.pop(twins[call][0]))

    sample.run(program, observe)
    return [describe(layer) | {"error": distances[twin].error} for twin, (_, layer) in twins.items()]


def describe(layer: Layer) -> dict[str, Any]:
    weights = "float16" if layer.weight.scheme == "float16" else f"int{layer.weight.bits}"
    return layer_row(layer.role, weights) | {"activations": layer.activations}


def layer_row(role: Role, weights: str) -> dict[str, Any]:
    main = role.fused.main
    return {"module": main.span.module, "operator": str(main.callee).split(".")[1], "weights": weights}
