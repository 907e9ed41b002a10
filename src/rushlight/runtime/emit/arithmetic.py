"""The runtime's arithmetic: a C function for each operation on a block of lanes, by compiled loops' formulas."""

import re
from collections.abc import Collection
from itertools import permutations

import torch

from rushlight import c_source
from rushlight.emit.expressions import define, statements
from rushlight.emit.text import C_TYPES, block
from rushlight.plan.nests import Operation
from rushlight.plan.scalars import COMPARISONS, MATH, SPECIAL
from rushlight.runtime.emit.numbering import DTYPES, Opcode

F32, F64, FLAG, WHOLE = torch.float32, torch.float64, torch.bool, torch.int64
LANE_DTYPES = (F32, F64, FLAG, WHOLE)
_ON_BITS = ("and", "or", "xor")
ON_FLAGS = (*_ON_BITS, "where")
_ON_NUMBERS = ("add", "sub", "mul", "neg", "minimum", "maximum", "where", *sorted(COMPARISONS))
_ON_INTEGERS = (*_ON_BITS, "quotient", "remainder", "integer_power", "gcd", "shift_left", "shift_right", "checked")


def lane_dtype(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype in LANE_DTYPES else WHOLE


def opcodes(functions: Collection[tuple[str, torch.dtype]]) -> list[Opcode]:
    """Plain arithmetic is small, and every runtime has all of it. Sizes bring in roots and powers, as in n ** -0.5."""
    floats = (*_ON_NUMBERS, "div", "abs")
    by_dtype = {F32: (*floats, "sqrt", "pow"), F64: floats, FLAG: ON_FLAGS, WHOLE: (*_ON_NUMBERS, *_ON_INTEGERS)}
    pairs = [(op, dtype) for dtype, ops in by_dtype.items() for op in ops] + sorted(functions, key=str)
    found = [Opcode(op, FLAG if op in COMPARISONS else dtype, dtype) for op, dtype in dict.fromkeys(pairs)]
    found += [Opcode("cast", *pair) for pair in permutations(LANE_DTYPES, 2)]
    found += [Opcode("cast", dtype, WHOLE) for dtype in DTYPES if dtype not in LANE_DTYPES]
    return [*found, Opcode("reinterpret", F32, torch.int32), Opcode("reinterpret", torch.int32, F32)]


def function_name(opcode: Opcode) -> str:
    dtypes = [opcode.operand, *([opcode.dtype] if opcode.op in ("cast", "reinterpret") else [])]
    return f"rl_lanes_{opcode.op}_{'_to_'.join(str(each).removeprefix('torch.') for each in dtypes)}"


def arithmetic_source(chosen: list[Opcode]) -> str:
    lines = ["typedef float rl_loose_vec __attribute__((vector_size(sizeof(rl_vec)), aligned(4), may_alias));", ""]
    lines += [line for each in chosen for line in (*_function(each), "")]
    cases = [f"case {each.code}: return {function_name(each)}({_call(each)});" for each in chosen]
    operands = "void *y, const void *a, const void *b, const void *c"
    head = f"RL_FUNCTION int rl_calculate(int64_t code, {operands}, rl_size lanes, unsigned uniform)"
    return "\n".join([*lines, *block(head, [*block("switch (code)", cases), "return rushlight_BAD_KERNEL;"]), ""])


def _call(opcode: Opcode) -> str:
    return ", ".join(["y", *"abc"[: len(_operands(opcode))], "lanes", *["uniform"] * (opcode.operand == F32)])


def _operands(opcode: Opcode) -> list[torch.dtype]:
    if opcode.op == "where":
        return [FLAG, opcode.dtype, opcode.dtype]
    if opcode.op in MATH | SPECIAL:
        name = f"rl_f64_{opcode.op}"
        parameters = re.findall(rf"RL_\w+ double {name}\((.*?)\)", c_source.read(c_source.helper_headers()[name]))[0]
        return [opcode.operand] * len(parameters.split(","))
    return [opcode.operand] * (1 if opcode.op in ("neg", "abs", "cast", "reinterpret") else 2)


def _function(opcode: Opcode) -> list[str]:
    operands = _operands(opcode)
    on_vectors = {opcode.dtype, *operands} <= {F32, FLAG}
    operations = [Operation("argument", each, varies=on_vectors) for each in operands]
    operations.append(Operation(opcode.op, opcode.dtype, tuple(range(len(operands))), varies=on_vectors))

    def lane(dtype: torch.dtype) -> str:
        if on_vectors:
            return "rl_loose_vec" if dtype == F32 else "rl_ints"
        return "int32_t" if dtype == FLAG else C_TYPES[lane_dtype(dtype)]

    def read(number: int, dtype: torch.dtype) -> str:
        index = f"i & ((rl_size)(uniform >> {number} & 1) - 1)" if dtype == F32 else "i"
        return f"((const {lane(dtype)} *){'abc'[number]})[{index}]" + " != 0" * (dtype == FLAG and not on_vectors)

    body = [define(operations, number, read(number, dtype)) for number, dtype in enumerate(operands)]
    body += statements(operations, len(operands))
    body.append(f"(({lane(opcode.dtype)} *)y)[i] = {'-' * (opcode.dtype == FLAG and not on_vectors)}v{len(operands)};")
    parameters = "".join(f"const void *{name}, " for name in "abc"[: len(operands)])
    loop = block(f"for (rl_size i = 0; i{' * RL_LANES' * on_vectors} < lanes; i++)", body)
    uniform = ", unsigned uniform" * (opcode.operand == F32)
    head = f"RL_FUNCTION int {function_name(opcode)}(void *y, {parameters}rl_size lanes{uniform})"
    return block(head, [*loop, "return RL_OK;"])
