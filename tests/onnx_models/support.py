"""Writes ONNX files from their text, and compares what is made of them with ONNX Runtime."""

import os
import re

import numpy as np
import onnx
import torch
from checks import assert_close

import rushlight
from rushlight.ir.walk import all_calls

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


def floats(*shape):
    return torch.randn(shape).numpy()


def ints(*values):
    return np.array(values, np.int64)


def model_of(inputs, nodes, outputs=None, opset=21, functions="", **weights):
    """The outputs are every tensor whose name starts with y, unless they are given."""
    outputs = outputs or ", ".join(dict.fromkeys(re.findall(r"\by\w*(?=[\w, ]* = )", nodes)))
    imports = f'"": {opset}, "com.microsoft": 1, "ai.onnx.ml": 3, "own": 1'
    text = f"<ir_version: 10, opset_import: [{imports}]> main ({inputs}) => ({outputs}) {{ {nodes} }} {functions}"
    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items())
    return model


def saved(folder, *arguments, **options):
    onnx.save_model(model_of(*arguments, **options), path := folder / "model.onnx")
    return path


def session_of(path, level="ORT_DISABLE_ALL", saves_to=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.optimized_model_filepath = str(saves_to)
    options.add_session_config_entry("session.x64quantprecision", "0" if saves_to else "1")
    return onnxruntime.InferenceSession(path, options)


def expected(path, inputs, level="ORT_DISABLE_ALL"):
    session = session_of(path, level)
    return session.run(None, {port.name: np.asarray(x) for port, x in zip(session.get_inputs(), inputs, strict=True)})


def check(path, *calls, make=rushlight.build, **options):
    """Builds on the first call's inputs, and compares on all."""
    made = make(path, calls[0], **options)
    for inputs in calls:
        assert_close(list(made(*map(torch.as_tensor, inputs)).values()), expected(path, inputs))
    return made


def check_traced(path, *calls, **options):
    """Quicker, where the operators that it gives are known to compile."""
    program = check(path, *calls, make=rushlight.trace, **options)
    program.verify()
    return program


def operators(program):
    return [
        str(call.callee).split(".")[1]
        for each in program.functions.values()
        for call in all_calls(each)
        if str(call.callee).startswith("aten.")
    ]
