"""Builds ONNX's own node tests, and compares the compiled code with their expected outputs."""

import argparse
import gc
import sys
import tempfile
import warnings
from collections import Counter
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import onnx
import torch
from onnx.backend.test.case.node import collect_testcases

import rushlight
from conformance.verdicts import OUTCOMES, Verdict
from conformance.workers import in_workers
from rushlight import accuracy
from rushlight.capture.onnx.node import RANDOM

_TYPES = ("FLOAT", "DOUBLE", "BOOL", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64")


@cache
def cases() -> dict[str, Any]:
    """Those whose inputs and outputs are plain tensors of float32, float64, integers or bool."""
    with warnings.catch_warnings(action="ignore"):
        found = collect_testcases(None)
    return {
        each.name: each for each in found if all(map(_is_plain, [*each.model.graph.input, *each.model.graph.output]))
    }


def _is_plain(port: onnx.ValueInfoProto) -> bool:
    return onnx.TensorProto.DataType.Name(port.type.tensor_type.elem_type) in _TYPES


def _array(given: Any) -> np.ndarray:
    return onnx.numpy_helper.to_array(given) if isinstance(given, onnx.TensorProto) else np.asarray(given)


def judge(name: str) -> Verdict:
    case = cases()[name]
    inputs, expected = ([*map(_array, each)] for each in case.data_sets[0])
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        onnx.save_model(case.model, path := Path(folder, "model.onnx"))
        try:
            outputs = rushlight.build(path, inputs)(*inputs).values()
        except rushlight.Error as refusal:
            return Verdict("refused", reason=" ".join(str(refusal).split()))
    is_random = any(node.op_type in RANDOM for node in case.model.graph.node)
    for found, wanted in zip(outputs, expected, strict=True):
        # What a test expects of noise is one draw among many. The build has checked the rest.
        is_close = (found.shape, found.dtype) == (wanted.shape, wanted.dtype) and (
            is_random or accuracy.error(found, wanted) <= accuracy.LIMIT or _is_within(case, found, wanted)
        )
        if not is_close:
            return Verdict("wrong", reason=f"it gives {found!r}, and not {wanted!r}")
    return Verdict("pass")


def _is_within(case: Any, found: np.ndarray, wanted: np.ndarray) -> bool:
    """The test's own tolerance."""
    return wanted.dtype.kind == "f" and np.allclose(found, wanted, case.rtol, case.atol, equal_nan=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance.onnx_nodes", description=__doc__)
    parser.add_argument("names", nargs="*", help="patterns such as 'test_resize_*'")
    parser.add_argument("--slice", type=int, help="run only this many")
    parser.add_argument("--seed", type=int, default=0, help="chooses the slice")
    parser.add_argument("--jobs", type=int, default=1, help="tests to build at once")
    options = parser.parse_args()
    chosen = [name for name in cases() if any(fnmatchcase(name, pattern) for pattern in options.names or ["*"])]
    chosen = Random(options.seed).sample(chosen, min(options.slice, len(chosen))) if options.slice else chosen
    torch.set_num_threads(1)
    judge("test_softmax_axis_0")  # A first build imports and caches much, which every worker then inherits.
    gc.freeze()
    totals = Counter[str]()
    for name, verdict in in_workers(judge, chosen, options.jobs):
        totals[verdict.outcome] += 1
        if verdict.outcome != "pass":
            print(f"{verdict.outcome} {name}\n    {verdict.reason}", flush=True)
    print(f"ONNX: {len(chosen)} node tests, {', '.join(f'{totals[each]} {each}' for each in OUTCOMES)}")
    return bool(totals["wrong"] or totals["crash"])


if __name__ == "__main__":
    sys.exit(main())
