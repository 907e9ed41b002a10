"""The operations of a nest as C statements: on vectors where they vary between lanes, on scalars elsewhere."""

from collections.abc import Sequence

import torch

from rushlight.emit.text import C_TYPES, literal
from rushlight.plan.nests import Operation
from rushlight.plan.scalars import MATH, SPECIAL

_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|", "xor": "^"}
_INFIX |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<="}
_ON_ANY = {op: f"{{0}} {symbol} {{1}}" for op, symbol in _INFIX.items()} | {"neg": "-{0}", "put": "{0}"}
_ON_VECTORS = _ON_ANY | {
    **{op: f"rl_{op}({{all}})" for op in (*MATH, "abs", "minimum", "maximum")},
    "where": "rl_select({all})",
    "cast": "rl_select({0}, rl_splat(1), rl_splat(0))",
    "argument": "x",
}
_ON_FLAGS = _ON_VECTORS | {"where": "({0} & {1}) | (~{0} & {2})", "cast": "{0} != 0"}
_ON_FLOATS = _ON_ANY | {
    **{op: f"rl_{op}({{splats}})[0]" for op in (*MATH, "abs")},
    "where": "{0} ? {1} : {2}",
    "encode": "(uint8_t)rl_saturated(rl_splat({1}), {0})[0]",
    "minimum": "{0} < {1} || {0} != {0} ? {0} : {1}",
    "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}",
}
_ON_DOUBLES = _ON_FLOATS | {op: f"rl_f64_{op}({{all}})" for op in (*MATH, *SPECIAL, "abs")}
# Integers wrap around, as PyTorch's do, where C's signed ones may not.
_ON_INTEGERS = _ON_FLOATS | {
    **{op: f"({{type}})((uint64_t){{0}} {_INFIX[op]} (uint64_t){{1}})" for op in ("add", "sub", "mul")},
    **{op: f"({{type}})rl_{op}({{all}})" for op in ("quotient", "remainder", "integer_power", "gcd")},
    **{op: f"({{type}})rl_{op}({{all}})" for op in ("shift_left", "shift_right")},
    **{op: f"rl_{op}({{all}})" for op in ("eq", "ne", "lt", "le")},
    "neg": "({type})(0 - (uint64_t){0})",
    "minimum": "rl_lt({0}, {1}) ? {0} : {1}",
    "maximum": "rl_lt({0}, {1}) ? {1} : {0}",
    "checked": "{0}",
}


def as_vector(operations: Sequence[Operation], number: int) -> str:
    operation = operations[number]
    if operation.varies:
        return f"v{number}"
    return f"rl_splat_flag(v{number})" if operation.dtype == torch.bool else f"rl_splat(v{number})"


def define(operations: Sequence[Operation], number: int, value: str) -> str:
    operation = operations[number]
    vector_type = "rl_ints" if operation.dtype == torch.bool else "rl_vec"
    return f"{vector_type if operation.varies else C_TYPES[operation.dtype]} v{number} = {value};"


def statements(operations: Sequence[Operation], number: int) -> list[str]:
    """Defines `v{number}`, for any operation that reads no memory."""
    operation = operations[number]
    if operation.op == "literal":
        return [define(operations, number, literal(operation.literal, operation.dtype))]
    if operation.varies:
        names = [as_vector(operations, each) for each in operation.operands]
        template = (_ON_FLAGS if operation.dtype == torch.bool else _ON_VECTORS)[operation.op]
        return [define(operations, number, template.format(*names, all=", ".join(names)))]

    names = [f"v{each}" for each in operation.operands]
    value = scalar_value(operation.op, operation.dtype, operations[operation.operands[-1]].dtype, names)
    return [*_guard(operation.op, names), define(operations, number, value)]


def scalar_value(op: str, dtype: torch.dtype, operand_dtype: torch.dtype, names: Sequence[str]) -> str:
    if op == "reinterpret":
        return f"(union {{ {C_TYPES[operand_dtype]} from; {C_TYPES[dtype]} to; }}){{{names[0]}}}.to"
    if op != "cast":
        template = {torch.float32: _ON_FLOATS, torch.float64: _ON_DOUBLES}.get(operand_dtype, _ON_INTEGERS)[op]
    elif dtype == torch.bool:
        template = "{0} != 0"
    else:
        truncates = operand_dtype.is_floating_point and not dtype.is_floating_point
        template = "({type})RL_TO_INTEGER({0})" if truncates else "({type}){0}"
    splats = ", ".join(f"rl_splat({name})" for name in names)
    return template.format(*names, all=", ".join(names), splats=splats, type=C_TYPES[dtype])


def _guard(op: str, names: Sequence[str]) -> list[str]:
    if op == "encode":
        return [f"if ({names[1]} != {names[1]}) return RL_BAD_VALUE;"]
    if op == "checked":
        return [f"if ((uint64_t){names[0]} >= (uint64_t){names[1]}) return RL_BAD_INDEX;"]
    return [f"if ({names[1]} == 0) return RL_BAD_DIVISOR;"] if op in ("quotient", "remainder") else []
