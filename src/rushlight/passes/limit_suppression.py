"""Lets `nms(...)[:100]` stop at the hundredth box that it keeps."""

from collections.abc import Iterator
from dataclasses import replace

import sympy
import torch

from rushlight.ir.detection import NMS
from rushlight.ir.nodes import Call, Function, Operand, is_call
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.sizes import Size, upper_bound
from rushlight.ir.types import Type, sizes_in
from rushlight.ir.walk import all_calls, find_users
from rushlight.torch_api import Min, tree_leaves

aten = torch.ops.aten


def limit_suppression(program: Program) -> Program:
    limits = {type: most for function in program.functions.values() for type, most in _limits(program, function)}

    def limited(rewriter: Rewriter, call: Call) -> Operand:
        if call.callee is not NMS or call.type not in limits:
            return None
        result: Operand = rewriter.append(replace(call, attrs={**call.attrs, "most": limits[call.type]}))
        return result

    return program.with_functions(lambda function: rewrite(function, limited)) if limits else program


def _limits(program: Program, function: Function) -> Iterator[tuple[Type, int]]:
    """A call is known by its type, whose size is its own. Nothing may see the boxes past the limit, or their number."""
    suppressions = [call for call in function.body if call.callee is NMS and call.attrs["most"] is None]
    users = find_users(function) if suppressions else {}
    for call in suppressions:
        slices = [each for each in users[call] if isinstance(each, Call) and is_call(each, aten.slice.Tensor)]
        if slices and len(slices) == len(users[call]):
            count, most = call.tensor_type.count, max(upper_bound(each.attrs["end"]) for each in slices)
            if all(_is_capped(size, count, most) for size in _sizes_outside(call, program)):
                yield call.type, most


def _sizes_outside(left_out: Call, program: Program) -> Iterator[object]:
    for function in program.functions.values():
        yield from tree_leaves(function.result)
        for call in all_calls(function):
            if call is not left_out:
                yield from (*sizes_in(call.type), *tree_leaves((call.args, dict(call.attrs), call.type_args)))


def _is_capped(size: object, count: Size, most: int) -> bool:
    """Whether a size is the same for every count from `most` up."""
    if not isinstance(size, sympy.Basic) or count not in size.free_symbols:
        return True
    is_cap = isinstance(size, Min) and any(each.is_Integer and each <= most for each in size.args)
    return size != count and all((is_cap and each == count) or _is_capped(each, count, most) for each in size.args)
