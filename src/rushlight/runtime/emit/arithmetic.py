"""The runtime's arithmetic: a C function for each operation on a block of lanes, by compiled loops' formulas."""

import re
from collections.abc import Collection, Sequence
from itertools import permutations

import torch

from rushlight import c_source
from rushlight.emit.expressions import define, statements
from rushlight.emit.text import C_TYPES, block
from rushlight.plan.nests import Operation
from rushlight.plan.scalars import COMPARISONS, MATH, SPECIAL
from rushlight.runtime.emit.idioms import IDIOMS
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
    """Plain arithmetic is small, so any list brings in all of it. Sizes bring in roots and powers, as in n ** -0.5."""
    floats = (*_ON_NUMBERS, "div", "abs")
    by_dtype = {F32: (*floats, "sqrt", "pow"), F64: floats, FLAG: ON_FLAGS, WHOLE: (*_ON_NUMBERS, *_ON_INTEGERS)}
    pairs = [(op, dtype) for dtype, ops in by_dtype.items() for op in ops] + sorted(functions, key=str)
    found = [Opcode(op, FLAG if op in COMPARISONS else dtype, dtype) for op, dtype in dict.fromkeys(pairs)]
    found += [Opcode(name, F32, F32) for name, idiom in IDIOMS.items() if idiom.needs_only(functions)]
    found += [Opcode("cast", *pair) for pair in permutations(LANE_DTYPES, 2)]
    found += [Opcode("cast", dtype, WHOLE) for dtype in DTYPES if dtype not in LANE_DTYPES]
    return [*found, Opcode("reinterpret", F32, torch.int32), Opcode("reinterpret", torch.int32, F32)]


def function_name(opcode: Opcode) -> str:
    dtypes = [opcode.operand, *([opcode.dtype] if opcode.op in ("cast", "reinterpret") else [])]
    return f"rl_lanes_{opcode.op}_{'_to_'.join(str(each).removeprefix('torch.') for each in dtypes)}"


def arithmetic_source(chosen: list[Opcode]) -> str:
    # Flags lie in registers, but a damaged file can point at a tensor's floats instead.
    loose = "__attribute__((vector_size(sizeof(rl_vec)), aligned(4), may_alias))"
    lines = [f"typedef float rl_loose_vec {loose};", f"typedef int32_t rl_loose_flags {loose};", ""]
    lines += [line for each in chosen for line in (*_function(each), "")]
    cases = [f"case {each.code}: return {function_name(each)}({_call(each)});" for each in chosen]
    head = "RL_FUNCTION int rl_calculate(int64_t code, const rl_grid *g, rl_size rows, rl_size width)"
    body = ["(void)g, (void)rows, (void)width;", *block("switch (code)", cases), "return rushlight_BAD_KERNEL;"]
    return "\n".join([*lines, *block(head, body), ""])


def _takes_grids(opcode: Opcode) -> bool:
    """As rl_do_arithmetic has it. The others find their operands' rows end to end."""
    return opcode.operand == F32 and opcode.dtype in (F32, FLAG)


def _call(opcode: Opcode) -> str:
    return "g, rows, width" if _takes_grids(opcode) else "g, width"


def _operands(opcode: Opcode) -> list[torch.dtype]:
    if opcode.op == "where":
        return [FLAG, opcode.dtype, opcode.dtype]
    if opcode.op in MATH | SPECIAL:
        name = f"rl_f64_{opcode.op}"
        parameters = re.findall(rf"RL_\w+ double {name}\((.*?)\)", c_source.read(c_source.helper_headers()[name]))[0]
        return [opcode.operand] * len(parameters.split(","))
    return [opcode.operand] * (1 if opcode.op in ("neg", "abs", "cast", "reinterpret") else 2)


def _operations(opcode: Opcode) -> Sequence[Operation]:
    if opcode.op in IDIOMS:
        return IDIOMS[opcode.op].operations
    operands = _operands(opcode)
    on_vectors = {opcode.dtype, *operands} <= {F32, FLAG}
    arguments = [Operation("argument", each, access=n, varies=on_vectors) for n, each in enumerate(operands, 1)]
    return [*arguments, Operation(opcode.op, opcode.dtype, tuple(range(len(operands))), varies=on_vectors)]


def _function(opcode: Opcode) -> list[str]:
    """g[0] is the result, and the operands follow it."""
    operations, takes_grids = _operations(opcode), _takes_grids(opcode)
    on_vectors, places = operations[-1].varies, [0, *sorted(each.access for each in operations if each.access)]

    def element(place: int, dtype: torch.dtype) -> str:
        if not on_vectors:
            return f"(({'int32_t' if dtype == FLAG else C_TYPES[lane_dtype(dtype)]} *)x{place})[i]"
        index = f"(i & mask{place})" if place and takes_grids else "i"
        return f"*({'rl_loose_vec' if dtype == F32 else 'rl_loose_flags'} *)(x{place} + {index})"

    body = []
    for number, each in enumerate(operations):
        read = each.access and element(each.access, each.dtype) + " != 0" * (each.dtype == FLAG and not on_vectors)
        body += [define(operations, number, read)] if read else statements(operations, number)
    sign = "-" * (opcode.dtype == FLAG and not on_vectors)
    body.append(f"{element(0, opcode.dtype)} = {sign}v{len(operations) - 1};")
    lines = block(f"for (rl_size i = 0; i < width; i += {'RL_LANES' if on_vectors else 1})", body)
    if takes_grids:
        masks = ", ".join(f"mask{place} = -g[{place}].step" for place in places[1:])
        down = ", ".join(f"x{place} += g[{place}].row_step" for place in places)
        lines = [f"rl_size {masks};", *block("for (;;)", [*lines, "if (--rows <= 0) break;", f"{down};"])]
    firsts = ", ".join(f"*x{place} = g[{place}].first" for place in places)
    head = f"RL_FUNCTION int {function_name(opcode)}(const rl_grid *g, {'rl_size rows, ' * takes_grids}rl_size width)"
    return block(head, [f"float {firsts};", *lines, "return RL_OK;"])
