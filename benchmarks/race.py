"""Races the wide set of models, or random layers, against the faster of ONNX Runtime and OpenVINO.

The slowest come first. docs/performance.md describes the method.
"""

import os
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
from peers import OUT, onnx_file, onnx_runtime, openvino
from timing import interleaved, print_table, speedup
from zoo import Case

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.report.units import format_bytes, format_seconds

app = typer.Typer(add_completion=False, help=__doc__)
Only = Annotated[str, typer.Option(help="A regular expression that names must hold.")]
Avx2 = Annotated[bool, typer.Option(help="Hold rushlight and OpenVINO to AVX2, and leave out ONNX Runtime.")]


@dataclass(frozen=True)
class Result:
    name: str
    code_bytes: int
    seconds: dict[str, float]
    speed: float


def race(name: str, case: Case, threads: int, avx2: bool, turn: float) -> Result:
    """ONNX Runtime has no setting that holds it to AVX2."""
    folder, onnx = OUT / name, onnx_file(name, *case)
    rushlight.build(*case, folder, target="avx2" if avx2 else "native")
    peers = {"OpenVINO": openvino} | ({} if avx2 else {"ONNX Runtime": onnx_runtime})
    runners = {"rushlight": rushlight.load(folder, threads)} | {n: load(onnx, threads) for n, load in peers.items()}
    arrays = [each.numpy() for each in case[1]]
    times = interleaved({n: partial(run, *arrays) for n, run in runners.items()}, threads > 1, 7, turn)
    speed = min(speedup(times["rushlight"], times[peer]) for peer in peers)
    typer.echo(f"{name}: {speed:.2f}x", err=True)
    return Result(name, read_manifest(folder)["code_bytes"], {n: statistics.median(t) for n, t in times.items()}, speed)


def report(cases: Iterable[tuple[str, Case]], threads: int, avx2: bool, turn: float) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    if avx2:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    results = sorted((race(*each, threads, avx2, turn) for each in cases), key=lambda each: each.speed)
    rows = [
        [each.name, format_bytes(each.code_bytes), *map(format_seconds, each.seconds.values()), f"{each.speed:.2f}x"]
        for each in results
    ]
    print_table(["Name", "Code", *results[0].seconds, "vs the faster peer"], rows)
    print(f"\nThe geometric mean is {statistics.geometric_mean(each.speed for each in results):.2f}x.")


@app.command("models")
def race_models(only: Only = "", threads: int = 1, avx2: Avx2 = False) -> None:
    report(((name, wide.load(name)) for name in wide.MODELS if re.search(only, name)), threads, avx2, turn=0.06)


@app.command("layers")
def race_layers(seed: int = 0, count: int = 100, only: Only = "", threads: int = 1, avx2: Avx2 = False) -> None:
    report((each for each in layers.generate(seed, count) if re.search(only, each[0])), threads, avx2, turn=0.01)


if __name__ == "__main__":
    app()
