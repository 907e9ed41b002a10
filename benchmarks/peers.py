"""The other runtimes that rushlight is timed beside, each as a function from input arrays to its first output."""

import os
from collections.abc import Callable
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when onnxruntime is imported.

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

OUT = Path(__file__).parents[1] / "build" / "bench"
OUT.mkdir(parents=True, exist_ok=True)

Peer = Callable[..., np.ndarray]


def onnx_file(name: str, model: nn.Module, examples: tuple[Tensor, ...]) -> Path:
    path = OUT / f"{name}.onnx"
    if not path.exists():
        torch.onnx.export(model, examples, path, dynamo=True, external_data=False, verbose=False)
    return path


def onnx_runtime(path: Path) -> Peer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]
