"""Tells x.add(y) from x + y and torch.add(x, y), which export reports alike."""

import dis
import sys
from bisect import bisect
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any

import torch
from torch.fx import Node
from torch.overrides import TorchFunctionMode

from rushlight.torch_api import TENSOR_METHODS_MODULE, annotating

_TAG = "rushlight_as_method"
_PLUMBING = ("torch.overrides", TENSOR_METHODS_MODULE)


def is_spelled_as_method(node: Node) -> bool:
    return _TAG in (node.meta.get("custom") or {})


class Spelling(TorchFunctionMode):
    """Tags the nodes of method calls. It must be the innermost mode, so that its caller is the model's code."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_dynamo_compiling() or not _is_method_call(func, sys._getframe(1)):
            return func(*args, **kwargs or {})
        with annotating({_TAG: True}):
            return func(*args, **kwargs or {})


def _is_method_call(func: Any, frame: FrameType) -> bool:
    """x + y, abs(x) and sum(xs) reach methods too, but not from a call that names the method."""
    name = getattr(func, "__name__", "_")
    if name.startswith("_") or getattr(torch.Tensor, name, None) is not func:
        return False
    while frame.f_back and frame.f_globals.get("__name__") in _PLUMBING:
        frame = frame.f_back
    offsets, attributes = _attributes_in_calls(frame.f_code)
    # While a method that is written in Python runs, its caller stands a little past the call.
    return name in attributes[bisect(offsets, frame.f_lasti) - 1]


@lru_cache(maxsize=256)
def _attributes_in_calls(code: CodeType) -> tuple[list[int], list[list[str]]]:
    """The offset of each instruction and, for a call, the attributes in its text that no inner call has."""
    offsets: list[int] = []
    attributes: list[list[str]] = []
    unclaimed: list[dis.Instruction] = []
    for previous, instruction in pairwise(dis.get_instructions(code)):
        # Python 3.11 may make a call from the PRECALL before it.
        offsets.append(previous.offset if previous.opname == "PRECALL" else instruction.offset)
        attributes.append([])
        if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            unclaimed.append(instruction)
        elif instruction.opname in ("CALL", "CALL_KW", "CALL_FUNCTION_EX"):
            while unclaimed and _end(unclaimed[-1]) >= _start(instruction):
                attributes[-1].append(unclaimed.pop().argval)
    return offsets, attributes


def _start(instruction: dis.Instruction) -> tuple[int, int]:
    at = instruction.positions or dis.Positions()
    return at.lineno or 0, at.col_offset or 0


def _end(instruction: dis.Instruction) -> tuple[int, int]:
    at = instruction.positions or dis.Positions()
    return at.end_lineno or 0, at.end_col_offset or 0
