"""What a library from an ONNX file is checked against: ONNX Runtime, on that file."""

import os
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import ModelProto, helper

from rushlight import accuracy
from rushlight.capture.eager import FileOracle
from rushlight.capture.onnx.file import describe, graphs_in
from rushlight.capture.onnx.node import RANDOM, code_of
from rushlight.errors import Error, Note, first_line
from rushlight.ir.nodes import Call

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read on import.
import onnxruntime

State = dict[str, torch.Tensor]
Session = Callable[[Mapping[str, Any]], Sequence[Any]]
_LARGEST_MESSAGE = 1 << 30  # bytes of weights. Protobuf holds at most twice that.


class OnnxOracle(FileOracle):
    """`results` has the call that gives each tensor of the file. The noise of random nodes is the program's."""

    def __init__(self, model: ModelProto, inputs: Sequence[str], results: Mapping[str, Call]) -> None:
        self._model, self._inputs = model, inputs
        self._calls = {name: call.name for name, call in results.items()}
        random = [each for each in model.graph.node if each.op_type in RANDOM and each.output[0] in results]
        self._noise = [each.output[0] for each in random]
        for node in random:
            code = code_of(results[node.output[0]].tensor_type.dtype)
            model.graph.input.append(helper.make_tensor_value_info(node.output[0], code, None))
            model.graph.node.remove(node)
        for node in (node for graph in graphs_in(model) for node in graph.node if node.op_type == "MatMulNBits"):
            for each in (each for each in node.attribute if each.name == "accuracy_level"):
                each.i = 0  # It allows less accuracy, and does not ask for it.

    @property
    def name(self) -> str:
        return self._opened[0]

    @cached_property
    def _opened(self) -> tuple[str, Session]:
        try:
            return "ONNX Runtime", _in_onnx_runtime(self._model)
        except Exception as error:  # It has a kind for each status.
            reason = first_line(error)
        warnings.warn(f"the check uses ONNX's reference code, since ONNX Runtime says: {reason}", Note, stacklevel=1)
        try:
            return "ONNX's reference code", _in_reference_code(self._model)
        except Exception as error:
            raise Error(f"ONNX Runtime cannot load the file, so nothing could check the library: {reason}") from error

    def __call__(self, *tensors: torch.Tensor, state: State | None = None) -> list[torch.Tensor]:
        traced = self._traced(tensors, state, self._noise) if self._noise else {}
        return [torch.from_numpy(np.array(each)) for each in self._opened[1](self._feeds(tensors, traced))]

    def first_difference(self, tensors: Sequence[torch.Tensor], state: State) -> str:
        traced, probed = self._traced(tensors, state, list(self._calls)), ModelProto()
        probed.CopyFrom(self._model)
        nodes = [(node, name) for node in probed.graph.node for name in node.output if name in traced]
        del probed.graph.output[:]
        probed.graph.output.extend(onnx.ValueInfoProto(name=name) for _, name in nodes)
        opened = _in_onnx_runtime if self.name == "ONNX Runtime" else _in_reference_code
        with suppress(Exception):  # The difference is reported with or without its place.
            for (node, name), expected in zip(nodes, opened(probed)(self._feeds(tensors, traced)), strict=True):
                if accuracy.error(traced[name], expected) > accuracy.LIMIT:
                    return describe(node)
        return "an output"

    def _traced(self, tensors: Sequence[torch.Tensor], state: State | None, names: Sequence[str]) -> dict[str, Any]:
        found: dict[str, Any] = dict.fromkeys(self._calls[name] for name in names)

        def observe(call: Call, result: Any) -> None:
            if call.name in found and found[call.name] is None and torch.is_tensor(result):
                found[call.name] = result.numpy(force=True)

        self.program.run(tensors, observe, dict(state or {}))
        return {name: found[self._calls[name]] for name in names if found[self._calls[name]] is not None}

    def _feeds(self, tensors: Sequence[torch.Tensor], traced: Mapping[str, Any]) -> dict[str, Any]:
        arrays = (each.contiguous().numpy(force=True) for each in tensors)
        return dict(zip(self._inputs, arrays, strict=True)) | {name: traced[name] for name in self._noise}


def _in_onnx_runtime(model: ModelProto) -> Session:
    """Its optimizations would change what a quantized model computes."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.enable_cpu_mem_arena = 4, False
    options.intra_op_num_threads = 1  # On more, its ScatterND loses some of the updates that share a place.
    with tempfile.TemporaryDirectory(prefix="rushlight-", ignore_cleanup_errors=True) as folder:
        source: Any = Path(folder, "model.onnx")
        if sum(each.ByteSize() for each in model.graph.initializer) > _LARGEST_MESSAGE:
            (copy := ModelProto()).CopyFrom(model)
            onnx.save_model(copy, source, save_as_external_data=True, location="weights")
        else:
            source = model.SerializeToString()
        session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"], enable_fallback=False)
    return lambda feeds: session.run(None, feeds)


def _in_reference_code(model: ModelProto) -> Session:
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(model)

    def run(feeds: Mapping[str, Any]) -> Any:
        with warnings.catch_warnings(action="ignore"):
            return evaluator.run(None, dict(feeds))

    return run
