"""The other runtimes that rushlight is timed beside, each as a function from input arrays to its first output."""

import ctypes
import os
import subprocess
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when onnxruntime is imported.
sys.modules["openvino_telemetry"] = None  # Where it cannot be imported, OpenVINO sends nothing.


OUT = Path(__file__).parents[1] / "build" / "bench"
OUT.mkdir(parents=True, exist_ok=True)

Peer = Callable[..., object]


def hold_to_avx2() -> None:
    """Call it before a peer is imported. ONNX Runtime has no such setting, and OpenVINO's covers only some kernels."""
    library = OUT / "avx2_only.so"
    subprocess.run(["cc", "-shared", "-fPIC", Path(__file__).with_name("avx2_only.c"), "-o", library], check=True)
    if ctypes.CDLL(str(library)).hide_all_after_avx2():
        sys.exit("--avx2 needs a processor with the flag cpuid_fault in /proc/cpuinfo")


# Each package is imported where it is used, so that a process which measures one holds no other.


def onnx_file(name: str, model: object, examples: tuple[object, ...]) -> Path:
    import torch

    path = OUT / f"{name}.onnx"
    if not path.exists():
        torch.onnx.export(model, examples, path, dynamo=True, external_data=False, verbose=False)
    return path


def onnx_runtime(path: Path, threads: int = 1) -> Peer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]


def openvino(path: Path, threads: int = 1) -> Peer:
    import openvino

    options = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
    return lambda *arrays: request.infer(arrays, share_inputs=True, share_outputs=True)[0]


def code_bytes() -> dict[str, int]:
    """Of the shared libraries that a C program would need from each package."""
    needed = {
        "ONNX Runtime": ("onnxruntime", "libonnxruntime.so"),
        "OpenVINO": ("openvino", "libopenvino.so", "libopenvino_intel_cpu_plugin.so", "libopenvino_arm_cpu_plugin.so"),
    }
    return {
        name: sum(
            file.locate().stat().st_size for file in metadata.files(package) if file.name.startswith(tuple(stems))
        )
        for name, (package, *stems) in needed.items()
    }
