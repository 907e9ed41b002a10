"""Loads one model in one runtime and runs it once. `compare.py` starts it, so that each has a process of its own.

Arguments: the runtime, its model, and a .npz of inputs. It prints the seconds, without imports, and the peak bytes.
"""

import importlib
import re
import sys
import time
from pathlib import Path

import numpy as np
import peers

if __name__ == "__main__":
    runtime, model, inputs = sys.argv[1:]
    package, arrays = importlib.import_module(runtime), list(np.load(inputs).values())
    load = (
        package.load
        if runtime == "rushlight"
        else {"onnxruntime": peers.onnx_runtime, "openvino": peers.openvino}[runtime]
    )
    start = time.perf_counter()
    load(Path(model))(*arrays)
    seconds = time.perf_counter() - start
    # getrusage would count the process that this one was forked from.
    print(seconds, 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]))
