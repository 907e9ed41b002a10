"""Dynamic sizes as plain data, which the manifest stores and the loader evaluates without SymPy.

A formula is an integer, a dimension's name, or [operator, operand, ...].
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

Formula = Any

OPERATORS: dict[str, Callable[[list[int]], int]] = {
    "add": sum,
    "multiply": math.prod,
    "floor_divide": lambda operands: operands[0] // operands[1],
    "modulo": lambda operands: operands[0] % operands[1],
    "least": min,
    "most": max,
}


def evaluate(formula: Formula, sizes: Mapping[str, int]) -> int:
    if isinstance(formula, list):
        return OPERATORS[formula[0]]([evaluate(operand, sizes) for operand in formula[1:]])
    return sizes[formula] if isinstance(formula, str) else int(formula)


def names_in(formula: Formula) -> set[str]:
    if isinstance(formula, list):
        return {name for operand in formula[1:] for name in names_in(operand)}
    return {formula} if isinstance(formula, str) else set()
