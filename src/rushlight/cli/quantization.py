"""The options that `build` and `pack` have for quantizing, and what they print about other backends."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Quantize = Annotated[str | None, Option(metavar="MODE", help="int8, int4 (weights only) or float16 (storage only).")]
Calibration = Annotated[
    Path | None,
    Option(metavar="DIR", help="Typical inputs, a .npy or .npz file a batch, from which int8 gets static scales."),
]
KeepFloat = Annotated[
    list[str] | None, Option(metavar="MODULE", help="A module that is not quantized; * is a wildcard. May be repeated.")
]

_WORST_SHOWN = 5
_ACTIVATIONS = {"static": " with static scales", "dynamic": " with run-time scales", "float32": " (weights only)"}


def quantization_rows(report: Mapping[str, Any] | None) -> Iterator[tuple[str, str]]:
    if not report:
        return
    kinds = Counter(layer["weights"] + _ACTIVATIONS[layer["activations"]] for layer in report["layers"])
    yield "quantized", ", ".join(f"{count} in {kind}" for kind, count in kinds.most_common()) or "no layer"
    changed = f", {report['changed']:.2%} of integers and bools changed" if "changed" in report else ""
    yield "cost", f"{report['error']:.2%} error and a cosine of {report['cosine']:.5f} against float32{changed}"
    for place, layer in enumerate(sorted(report["layers"], key=lambda each: -each["error"])[:_WORST_SHOWN]):
        yield "" if place else "worst", f"{layer['error']:.2%} in {layer['module'] or '(top)'} ({layer['operator']})"


def sparse_rows(modules: Iterable[str]) -> Iterator[tuple[str, str]]:
    return (("" if place else "sparse", module or "(top)") for place, module in enumerate(modules))
