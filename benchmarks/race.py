"""Races the wide set of models, or random layers, against the faster of ONNX Runtime and OpenVINO.

The slowest come first. docs/performance.md describes the method.
"""

import re
import statistics
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import layers
import torch
import typer
import wide
from peers import OUT, hold_to_avx2, onnx_file, onnx_runtime, openvino
from timing import interleaved, print_table, speedup
from zoo import Case

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.report.units import format_bytes, format_seconds

app = typer.Typer(add_completion=False, help=__doc__)
Only = Annotated[str, typer.Option(help="A regular expression that names must hold.")]
Avx2 = Annotated[bool, typer.Option(help="Hold all three to AVX2.")]


@dataclass(frozen=True)
class Result:
    name: str
    code_bytes: int
    seconds: dict[str, float]  # on one thread
    speeds: list[float]  # on one thread, and perhaps on two


def race(name: str, case: Case, most_threads: int, avx2: bool, turn: float) -> Result:
    folder, onnx = OUT / name, onnx_file(name, *case)
    rushlight.build(*case, folder, target="avx2" if avx2 else "native")
    peers = {"OpenVINO": openvino, "ONNX Runtime": onnx_runtime}
    arrays = [each.numpy() for each in case[1]]

    def timed(threads: int) -> dict[str, list[float]]:
        runners = {"rushlight": rushlight.load(folder, threads)} | {n: f(onnx, threads) for n, f in peers.items()}
        return interleaved({n: partial(run, *arrays) for n, run in runners.items()}, threads > 1, 7, turn)

    runs = [timed(threads) for threads in range(1, most_threads + 1)]
    speeds = [min(speedup(times["rushlight"], times[peer]) for peer in peers) for times in runs]
    typer.echo(f"{name}: {', '.join(_as_ratios(speeds))}", err=True)
    seconds = {runtime: statistics.median(each) for runtime, each in runs[0].items()}
    return Result(name, read_manifest(folder)["code_bytes"], seconds, speeds)


def _as_ratios(speeds: Iterable[float]) -> list[str]:
    return [f"{each:.2f}x" for each in speeds]


def report(cases: Iterable[tuple[str, Case]], most_threads: int, avx2: bool, turn: float) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    if avx2:
        hold_to_avx2()
    results = sorted((race(*each, most_threads, avx2, turn) for each in cases), key=lambda each: each.speeds)
    rows = [
        [
            each.name,
            format_bytes(each.code_bytes),
            *map(format_seconds, each.seconds.values()),
            *_as_ratios(each.speeds),
        ]
        for each in results
    ]
    print_table(["Name", "Code", *results[0].seconds, *["vs the faster peer", "On two threads"][:most_threads]], rows)
    means = map(statistics.geometric_mean, zip(*(each.speeds for each in results), strict=True))
    print(f"\nGeometric mean: {', '.join(_as_ratios(means))}")


@app.command("models")
def race_models(only: Only = "", avx2: Avx2 = False) -> None:
    report(((name, wide.load(name)) for name in wide.MODELS if re.search(only, name)), 2, avx2, turn=0.06)


@app.command("layers")
def race_layers(seed: int = 0, count: int = 100, only: Only = "", avx2: Avx2 = False) -> None:
    report((each for each in layers.generate(seed, count) if re.search(only, each[0])), 1, avx2, turn=0.01)


if __name__ == "__main__":
    app()
