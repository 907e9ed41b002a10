"""Measures the zoo beside ONNX Runtime, OpenVINO and eager PyTorch, in interleaved runs.

`python benchmarks/compare.py [NAME...]` prints Markdown tables. docs/performance.md describes the method.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
import zoo
from peers import OUT, code_bytes, onnx_file, onnx_runtime, openvino
from plot import plot
from timing import interleaved, other_inputs, print_table, speedup
from torch import Tensor, nn

import rushlight
from rushlight import accuracy
from rushlight.loader.folder import read_manifest
from rushlight.report.profile import timed
from rushlight.report.units import format_bytes, format_seconds
from rushlight.toolchain.targets import find_target

PEERS = {"ONNX Runtime": onnx_runtime, "OpenVINO": openvino}
RUNTIMES = ["rushlight", *PEERS]
TITLES = {
    "sizes": ["Code", "Weights file", "Workspace", "Live tensors", "Error", "Build"],
    "one thread": [*RUNTIMES, "PyTorch", "vs the faster peer", "vs PyTorch"],
    "two threads": [*RUNTIMES, "vs the faster peer"],
    "load and first call": [*RUNTIMES, "vs the faster peer", *(f"Peak memory, {each}" for each in RUNTIMES)],
    "other builds": ["AVX2", "Time at batch 10", "Time per sample, relative", "Workspace per sample, relative"],
}


@dataclass
class Case:
    name: str
    model: nn.Module
    examples: tuple[Tensor, ...]

    def __post_init__(self) -> None:
        self.folder, self.onnx = OUT / self.name, onnx_file(self.name, self.model, self.examples)
        self.tensors = other_inputs(self.examples)
        self.arrays = [each.numpy() for each in self.tensors]


def build_from_cold(case: Case) -> float:
    """Seconds for the whole command, from a .pt2 archive, in a new process with an empty cache."""
    archive = OUT / f"{case.name}.pt2"
    torch.export.save(torch.export.export(case.model, case.examples), archive)
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "rushlight", "build", archive, "-o", case.folder]
        environment = {**os.environ, "XDG_CACHE_HOME": cache}
        seconds = timed(lambda: subprocess.run(command, env=environment, check=True, capture_output=True))
    archive.unlink()
    return seconds


def sizes(case: Case) -> list[str]:
    seconds, manifest = build_from_cold(case), read_manifest(case.folder)
    alive = sum(each["bytes"] for each in manifest["buffers"]["workspace"])
    error = accuracy.error(rushlight.load(case.folder)(*case.arrays), case.model(*case.tensors))
    row = [format_bytes(manifest[f"{part}_bytes"]) for part in ("code", "weights", "memory")]
    return [*row, format_bytes(alive), f"{error:.1e}", f"{seconds:.0f} s"]


def race(case: Case, threads: int) -> tuple[list[str], dict[str, float]]:
    """The row, and each runtime's speed over that of the faster peer."""
    runners = {"rushlight": rushlight.load(case.folder, threads)} | {n: f(case.onnx, threads) for n, f in PEERS.items()}
    calls = {name: partial(run, *case.arrays) for name, run in runners.items()}
    # ONNX Runtime's idle threads spin for a while, which would slow whoever comes next.
    times = interleaved(calls | ({"PyTorch": partial(case.model, *case.tensors)} if threads == 1 else {}), threads > 1)
    best = min((times[name] for name in PEERS), key=statistics.median)
    speeds = {name: speedup(times[name], best) for name in runners}
    row = [*(format_seconds(statistics.median(each)) for each in times.values()), f"{speeds['rushlight']:.2f}x"]
    return row + [f"{speedup(times['rushlight'], times[name]):.2f}x" for name in times.keys() - runners], speeds


def cold_starts(case: Case) -> list[str]:
    np.savez(inputs := OUT / "inputs.npz", *case.arrays)

    def start(runtime: str) -> list[float]:
        model = case.folder if runtime == "rushlight" else case.onnx
        command = [sys.executable, Path(__file__).with_name("cold_start.py"), runtime, model, inputs]
        return [*map(float, subprocess.run(command, check=True, capture_output=True).stdout.split())]

    rounds = [[start(each) for each in ("rushlight", "onnxruntime", "openvino")] for _ in range(3)]
    (ours, *theirs), peaks = np.median(rounds, axis=0).T
    return [
        *map(format_seconds, (ours, *theirs)),
        f"{min(theirs) / ours:.1f}x",
        *(format_bytes(int(each)) for each in peaks),
    ]


def other_builds(case: Case) -> list[str]:
    tenfold, folder = tuple(torch.cat([each] * 10) for each in case.examples), OUT / f"{case.name}-tenfold"
    calls = {"one": partial(rushlight.load(case.folder), *case.arrays)}
    calls["ten"] = partial(rushlight.build(case.model, tenfold, folder), *map(Tensor.numpy, tenfold))
    if find_target("native").machine.isa.name.startswith("avx512"):
        calls["avx2"] = partial(rushlight.build(case.model, case.examples, target="avx2"), *case.arrays)
    times = interleaved(calls, rounds=3)
    avx2 = times["one"] if find_target("native").machine.isa.name == "avx2" else times.get("avx2")
    memory = read_manifest(folder)["memory_bytes"] / read_manifest(case.folder)["memory_bytes"]
    row = [format_seconds(statistics.median(each)) if each else "" for each in (avx2, times["ten"])]
    return [*row, f"{speedup(times['one'], times['ten']) / 10:.2f}", f"{memory / 10:.2f}"]


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    rows, speeds, points = defaultdict(list), defaultdict(list), defaultdict(list)
    for name in names:
        case = Case(name, *zoo.load(name))
        rows["sizes"].append([name, *sizes(case)])
        for table, threads in {"one thread": 1, "two threads": 2}.items():
            row, by_runtime = race(case, threads)
            rows[table].append([name, *row])
            speeds[table].append(by_runtime["rushlight"])
            code = {"rushlight": read_manifest(case.folder)["code_bytes"], **code_bytes()}
            for runtime in RUNTIMES if threads == 1 else ():
                points[runtime].append((code[runtime], by_runtime[runtime]))
        rows["load and first call"].append([name, *cold_starts(case)])
        rows["other builds"].append([name, *other_builds(case)])
    for table, titles in TITLES.items():
        mean = f" (geometric mean {statistics.geometric_mean(speeds[table]):.2f}x)" if table in speeds else ""
        print(f"\n{table.capitalize()}{mean}\n")
        print_table(["Model", *titles], rows[table])
    plot(points, OUT / "size-and-speed.svg")


if __name__ == "__main__":
    main(sys.argv[1:] or list(zoo.MODELS))
