"""Measures the zoo beside eager PyTorch and ONNX Runtime, on one thread, in one interleaved run.

`python benchmarks/compare.py [NAME...]` prints a Markdown table. docs/performance.md describes the method.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass

import torch
import zoo
from peers import OUT, onnx_file, onnx_runtime
from timing import interleaved, other_inputs, print_table, speedup
from torch import Tensor, nn

import rushlight
from rushlight import accuracy
from rushlight.report.profile import timed
from rushlight.report.units import format_bytes, format_seconds


@dataclass(frozen=True)
class Result:
    row: list[str]
    speedup: float


def build_from_cold(name: str, model: nn.Module, examples: tuple[Tensor, ...]) -> float:
    """Seconds for the whole command, from a .pt2 archive, in a new process with an empty cache."""
    archive = OUT / f"{name}.pt2"
    torch.export.save(torch.export.export(model, examples), archive)
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "rushlight", "build", archive, "-o", OUT / name]
        environment = {**os.environ, "XDG_CACHE_HOME": cache}
        seconds = timed(lambda: subprocess.run(command, env=environment, check=True, capture_output=True))
    archive.unlink()
    return seconds


def measure(name: str) -> Result:
    model, examples = zoo.load(name)
    build_seconds = build_from_cold(name, model, examples)
    library, session = rushlight.load(OUT / name), onnx_runtime(onnx_file(name, model, examples))
    manifest = json.loads((OUT / name / "manifest.json").read_bytes())

    tensors = other_inputs(examples)
    arrays = [each.numpy() for each in tensors]
    with torch.inference_mode():
        error = accuracy.error(library(*arrays), model(*tensors))
        times = interleaved(
            {
                "ours": lambda: library(*arrays),
                "onnx": lambda: session(*arrays),
                "eager": lambda: model(*tensors),
            }
        )
    speedups = {peer: speedup(times["ours"], times[peer]) for peer in ("onnx", "eager")}
    row = [name, *(format_bytes(manifest[f"{part}_bytes"]) for part in ("code", "weights", "memory"))]
    row += [f"{error:.1e}", f"{build_seconds:.0f} s", *(format_seconds(statistics.median(t)) for t in times.values())]
    return Result([*row, *(f"{each:.2f}x" for each in speedups.values())], speedups["onnx"])


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    results = [measure(name) for name in names]
    titles = ["Model", "Code", "Weights", "Workspace", "Error", "Build", "rushlight", "ONNX Runtime", "PyTorch"]
    titles += ["vs ONNX Runtime", "vs PyTorch"]
    print_table(titles, [result.row for result in results])
    print(f"\nGeometric mean against ONNX Runtime: {statistics.geometric_mean(r.speedup for r in results):.2f}x")


if __name__ == "__main__":
    main(sys.argv[1:] or list(zoo.MODELS))
