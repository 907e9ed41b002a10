"""Measures wasm32 libraries beside onnxruntime-web in Node, on one thread, in one interleaved run.

`python benchmarks/web.py [NAME...]` prints a Markdown table. docs/targets.md describes the method.
"""

import json
import statistics
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import zoo
from peers import OUT, onnx_file
from timing import ROUNDS, SECONDS_A_TURN, other_inputs, print_table, speedup

import rushlight
from rushlight import accuracy
from rushlight.report.units import format_bytes, format_seconds


def measure(name: str) -> list[str]:
    (model, examples), folder = zoo.load(name), OUT / f"{name}-wasm32"
    rushlight.build(model, examples, folder, target="wasm32")
    inputs, tensors = other_inputs(examples), []
    for number, array in enumerate(each.numpy() for each in inputs):
        array.tofile(path := OUT / f"{name}-input{number}.bin")
        tensors.append({"dtype": array.dtype.name, "shape": array.shape, "path": path})
    job = {"module": folder / "model.mjs", "onnx": onnx_file(name, model, examples), "tensors": tensors}
    text = json.dumps(job | {"rounds": ROUNDS, "seconds": SECONDS_A_TURN}, default=str)
    script = Path(__file__).with_name("web") / "compare.mjs"
    found = json.loads(subprocess.check_output(["node", script], input=text, text=True))

    expected, times = model(*inputs).flatten(), found["times"]
    errors = [accuracy.error(np.float32(each), expected) for each in found["outputs"].values()]
    row = [name, format_bytes((folder / "model.wasm").stat().st_size), *(f"{each:.1e}" for each in errors)]
    row += [format_seconds(statistics.median(each)) for each in times.values()]
    return [*row, f"{speedup(times['ours'], times['theirs']):.2f}x"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = [measure(name) for name in sys.argv[1:] or ["kws", "mobilenet_v2", "minilm"]]
    print_table(["Model", "Code", "Error", "Their error", "rushlight", "onnxruntime-web", "Speed"], rows)
