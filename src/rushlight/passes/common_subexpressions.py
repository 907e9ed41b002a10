"""Computes equal calls once."""

from collections.abc import Hashable
from typing import Any

import torch

from rushlight.ir.nodes import Call, Constant, Function, Operand, Value
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.schema import is_random


def merge_common_subexpressions(function: Function) -> Function:
    seen: dict[Hashable, Call] = {}

    def reuse(rewriter: Rewriter, call: Call) -> Operand:
        if isinstance(call.callee, Value) or is_random(call):
            return None
        first = seen.setdefault((call.callee, call.type, _key(call.args), _key(tuple(call.attrs.items()))), call)
        return None if first is call else first

    return rewrite(function, reuse)


def _key(operand: Any) -> Hashable:
    if isinstance(operand, tuple):
        return tuple(map(_key, operand))
    if isinstance(operand, Constant) and operand.tensor.numel() == 1 and operand.tensor.layout == torch.strided:
        return operand.type, repr(operand.tensor.item())
    # Python holds 1, 1.0 and True equal, and 0.0 and -0.0 too. PyTorch does not.
    return operand if isinstance(operand, Value) else repr(operand)
