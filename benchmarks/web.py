"""Measures wasm32 libraries beside onnxruntime-web in Node, on one thread, in one interleaved run.

`python benchmarks/web.py [NAME...]` prints a Markdown table. docs/targets.md describes the method.
NAME may end in -int8, which quantizes our library alone.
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

_RELAXED = "--experimental-wasm-relaxed-simd"  # Node 20 needs it, and its first compiler gets dot products wrong.


def measure(name: str) -> list[str]:
    (model, examples), folder = zoo.load(source := name.removesuffix("-int8")), OUT / f"{name}-wasm32"
    options = {"quantize": "int8", "calibration": [other_inputs(examples) for _ in range(8)]} if name != source else {}
    rushlight.build(model, examples, folder, target="wasm32", **options)
    inputs, tensors = other_inputs(examples), []
    for number, array in enumerate(each.numpy() for each in inputs):
        array.tofile(path := OUT / f"{name}-input{number}.bin")
        tensors.append({"dtype": array.dtype.name, "shape": array.shape, "path": path})
    job = {"module": folder / "model.mjs", "onnx": onnx_file(source, model, examples), "tensors": tensors}
    job |= {"simd128": folder / "model.wasm", "relaxed": folder / "model-relaxed.wasm"}
    text = json.dumps(job | {"rounds": ROUNDS, "seconds": SECONDS_A_TURN}, default=str)
    script = Path(__file__).with_name("web") / "compare.mjs"
    flags = [_RELAXED, "--no-liftoff"] * (_RELAXED in subprocess.check_output(["node", "--v8-options"], text=True))
    found = json.loads(subprocess.check_output(["node", *flags, script], input=text, text=True))

    expected, times = model(*inputs).flatten(), found["times"]
    errors = [accuracy.error(np.float32(each), expected) for each in found["outputs"].values()]
    row = [name, format_bytes((folder / "model.wasm").stat().st_size), *(f"{each:.1e}" for each in errors)]
    row += [format_seconds(statistics.median(each)) for each in times.values()]
    return [*row, *(f"{speedup(times['ours'], times[each]):.2f}x" for each in ("plain", "theirs"))]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = [
        measure(name) for name in sys.argv[1:] or ["kws", "mobilenet_v2", "minilm", "mobilenet_v2-int8", "minilm-int8"]
    ]
    print_table(
        [
            "Model",
            "Code",
            "Error",
            "Their error",
            "Relaxed",
            "SIMD128",
            "onnxruntime-web",
            "Over SIMD128",
            "Over theirs",
        ],
        rows,
    )
