"""Tells x.add(y) from x + y and torch.add(x, y), which export reports alike."""

import dis
import sys
from types import FrameType
from typing import Any

import torch
from torch.fx import Node, traceback
from torch.overrides import TorchFunctionMode

_TAG = "rushlight_as_method"
_PLUMBING = ("torch.overrides", "torch._tensor")


def is_spelled_as_method(node: Node) -> bool:
    return _TAG in (node.meta.get("custom") or {})


class Spelling(TorchFunctionMode):
    """Tags the nodes of method calls. It must be the innermost mode, so that its caller is the model's code."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_dynamo_compiling() or not _is_method_call(func, sys._getframe(1)):
            return func(*args, **kwargs or {})
        with traceback.annotate({_TAG: True}):
            return func(*args, **kwargs or {})


def _is_method_call(func: Any, frame: FrameType) -> bool:
    """An operator reaches the same method, but from an instruction that is not a call."""
    name = getattr(func, "__name__", "_")
    if name.startswith("_") or getattr(torch.Tensor, name, None) is not func:
        return False
    while frame.f_back and frame.f_globals.get("__name__") in _PLUMBING:
        frame = frame.f_back
    return "CALL" in dis.opname[frame.f_code.co_code[frame.f_lasti]] and name in frame.f_code.co_names
