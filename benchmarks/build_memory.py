"""A build's peak memory over the model's float32 weights, each in a new process.

The peak counts the model itself. The baseline is the process once it has built a tiny model of transformers'.
"""

import resource
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import language
import torch
import zoo
from timing import print_table
from transformers import AutoModelForCausalLM, ResNetConfig, ResNetModel

import rushlight
from rushlight.report.units import format_bytes

MODELS = ["resnet50", "distilgpt2", "smollm2"]


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(name: str, mode: str | None) -> tuple[int, float]:
    warnings.simplefilter("ignore")
    tiny = ResNetModel(ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1]))
    rushlight.build(zoo.FirstOutput(tiny, "pixel_values").eval(), torch.randn(1, 3, 32, 32), quantize=mode)
    baseline = peak_bytes()
    with tempfile.TemporaryDirectory() as folder:
        if name == "smollm2":  # as a task, with its cache
            language.build(mode or "float32", Path(folder))
        else:
            model, inputs = zoo.load(name)
            rushlight.build(model, inputs, folder, quantize=mode)
    peak = peak_bytes()
    if name == "smollm2":
        model = AutoModelForCausalLM.from_pretrained(language.NAME, dtype=torch.float32)
    weights = sum(each.nbytes for each in model.parameters())
    return weights, (peak - baseline) / weights


def row(name: str) -> list[str]:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        (weights, in_float), (_, in_int8) = pool.map(measure, [name] * 2, [None, "int8"])
    return [name, format_bytes(weights), f"{in_float:.2f}x", f"{in_int8:.2f}x"]


if __name__ == "__main__":
    print_table(["Model", "Weights", "float32", "int8"], [*map(row, sys.argv[1:] or MODELS)])
