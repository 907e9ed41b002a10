"""Times libraries that are built from ONNX files. docs/onnx.md has the figures.

python benchmarks/onnx_files.py published      beside ONNX Runtime, on the same file
python benchmarks/onnx_files.py exporters      the wide set from each of PyTorch's exporters, beside itself
"""

import re
import statistics
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer
import wide
from huggingface_hub import hf_hub_download
from peers import OUT, onnx_file, onnx_runtime
from timing import interleaved, print_table, speedup
from torch.export import Dim

import rushlight
from rushlight import accuracy
from rushlight.loader.folder import read_manifest
from rushlight.report.units import format_bytes, format_seconds

app = typer.Typer(add_completion=False, help=__doc__)
MINILM, PIPER = "Xenova/all-MiniLM-L6-v2", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def published_files() -> Iterator[tuple[str, Path, Any, dict[str, list[np.ndarray]]]]:
    """Each with its dynamic shapes, and its inputs at each size that is timed. The first are the examples."""
    chance = np.random.default_rng(0)
    texts = {n: chance.integers(1000, 30000, (1, n)) for n in (128, 12)}
    texts = {f"{n} tokens": [ids, np.ones_like(ids), np.zeros_like(ids)] for n, ids in texts.items()}
    for name, file in {"MiniLM": "model", "MiniLM, quantized": "model_quantized"}.items():
        yield name, hf_hub_download(MINILM, f"onnx/{file}.onnx"), {"sequence_length": Dim("n", max=256)}, texts
    chunk = [chance.normal(0, 0.1, (1, 576)).astype(np.float32), np.zeros((2, 1, 128), np.float32), np.array(16000)]
    vad = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    yield "Silero VAD", vad, None, {"32 ms of sound": chunk}
    quiet = np.array([0, 1, 0], np.float32)
    speech = {f"{n} phonemes": [chance.integers(0, 120, (1, n)), np.array([n]), quiet] for n in (100, 20)}
    bounds = {"phonemes": Dim("phonemes", max=400), "output": {3: Dim("samples", max=441_000)}}
    yield "Piper", hf_hub_download("rhasspy/piper-voices", PIPER), bounds, speech


def published_rows(only: str) -> Iterator[list[str]]:
    for name, path, dynamic_shapes, cases in published_files():
        if not re.search(only, name):
            continue
        rushlight.build(path, next(iter(cases.values())), folder := OUT / "published", dynamic_shapes=dynamic_shapes)
        for size, arrays in cases.items():
            times = []
            for threads in (1, 2):
                ours, theirs = rushlight.load(folder, threads), onnx_runtime(path, threads)
                calls = {"ours": partial(ours, *arrays), "theirs": partial(theirs, *arrays)}
                times.append(interleaved(calls, threads > 1))
            error = accuracy.error(next(iter(ours(*arrays).values())), theirs(*arrays))
            yield [
                *(name, size, format_bytes(read_manifest(folder)["code_bytes"]), f"{error:.1e}"),
                format_seconds(statistics.median(times[0]["ours"])),
                *(f"{speedup(each['ours'], each['theirs']):.2f}x" for each in times),
            ]


def older_export(name: str, model: torch.nn.Module, examples: tuple[torch.Tensor, ...]) -> Path | None:
    """None where that exporter fails, or writes a file that ONNX Runtime rejects."""
    with suppress(Exception):
        if not (path := OUT / f"{name}-torchscript.onnx").exists():
            torch.onnx.export(model, examples, path, dynamo=False)
        onnx_runtime(path)
        return path
    return None


def exporter_rows(only: str) -> Iterator[list[str]]:
    for name in filter(partial(re.search, only), wide.MODELS):
        case = wide.load(name)
        sources = {"PyTorch": case[0], "dynamo": onnx_file(name, *case), "TorchScript": older_export(name, *case)}
        arrays = [each.numpy() for each in case[1]]
        libraries = {kind: rushlight.build(source, case[1]) for kind, source in sources.items() if source is not None}
        times = interleaved({kind: partial(each, *arrays) for kind, each in libraries.items()}, False, 15, 0.04)
        ratios = [f"{speedup(times['PyTorch'], times[kind]):.2f}" if kind in times else "no file" for kind in sources]
        yield [name, format_seconds(statistics.median(times["PyTorch"])), *ratios[1:]]


@app.command()
def published(only: str = "") -> None:
    titles = ["File", "Input", "Code", "Error", "Time", "vs ONNX Runtime", "On two threads"]
    print_table(titles, published_rows(only))


@app.command()
def exporters(only: str = "") -> None:
    print_table(
        ["Model", "From PyTorch", "Time from dynamo's file over that", "From TorchScript's"], exporter_rows(only)
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    app()
