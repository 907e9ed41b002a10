"""The options that `build` and `pack` have for quantizing, and what they print about other backends."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Quantize = Annotated[str | None, Option(metavar="MODE", help="int8, int4 or float16 (storage only).")]
Calibration = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="Typical inputs, as .npy or .npz batches or a task's files. They set scales and measure the cost.",
    ),
]
KeepFloat = Annotated[
    list[str] | None, Option(metavar="MODULE", help="A module that is not quantized; * is a wildcard. May be repeated.")
]
MaxError = Annotated[
    float | None,
    Option(metavar="E", help="The most that quantizing may cost, as in 0.02. The worst layers are widened."),
]

_WORST_SHOWN = 5
_ACTIVATIONS = {"static": " with static scales", "dynamic": " with run-time scales", "float32": " (weights only)"}


def quantization_rows(report: Mapping[str, Any] | None) -> Iterator[tuple[str, str]]:
    if not report:
        return
    kinds = Counter(map(_kind, report["layers"]))
    yield "quantized", ", ".join(f"{count} in {kind}" for kind, count in kinds.most_common()) or "no layer"
    if report["mode"] == "given":
        in_floats = (each for each in report["layers"] if each["weights"] == "float32")
        yield from _listed("in float", [f"{_named(each)}: no integer kernel takes its scheme" for each in in_floats])
        yield "distance", f"{report['error']:.2%} from the model itself, where values midway round either way"
        return
    samples = (
        f"{report['samples']} held-out sample{'s' * (report['samples'] > 1)}" if report["samples"] else "the examples"
    )
    yield "cost", f"{report['error']:.2%} error and a cosine of {report['cosine']:.5f} against float32, on {samples}"
    if "agreement" in report:
        yield "", f"the top class is the same in {report['agreement']:.1%}"
    if "changed" in report:
        yield "", f"{report['changed']:.2%} of integers and bools changed"
    widened = (
        f"{_named(each)} is in {each['weights']}: alone it cost {each['error']:.2%}" for each in report["widened"]
    )
    yield from _listed("widened", [*widened])
    worst = sorted(report["layers"], key=lambda each: -each["error"])[:_WORST_SHOWN]
    yield from _listed("worst", [f"{each['error']:.2%} in {_named(each)}" for each in worst])


def _kind(layer: Mapping[str, Any]) -> str:
    return "float32" if layer["weights"] == "float32" else f"{layer['weights']}{_ACTIVATIONS[layer['activations']]}"


def _named(layer: Mapping[str, Any]) -> str:
    return f"{layer['module'] or '(top)'} ({layer['operator']})"


def _listed(label: str, lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    return (("" if place else label, line) for place, line in enumerate(lines))


def sparse_rows(modules: Iterable[str]) -> Iterator[tuple[str, str]]:
    return _listed("sparse", (module or "(top)" for module in modules))
