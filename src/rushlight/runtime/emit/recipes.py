"""A loop nest or an activation as instructions on blocks of lanes. runtime/c/instructions.h runs them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import torch

from rushlight.ops.elements import identity_of
from rushlight.plan.nests import Nest, Operation
from rushlight.plan.scalars import COMPARISONS
from rushlight.plan.steps import Activation
from rushlight.runtime.emit.arithmetic import F32, F64, FLAG, ON_FLAGS, WHOLE, lane_dtype
from rushlight.runtime.emit.idioms import IDIOMS
from rushlight.runtime.emit.numbering import Opcode


@dataclass(eq=False)
class Register:
    """One that does not vary along the lanes has only its first."""

    dtype: torch.dtype
    varies: bool


@dataclass(frozen=True)
class Instruction:
    opcode: Opcode
    target: Register
    operands: tuple[Register | None, ...] = ()
    number: int = 0


@dataclass(frozen=True, eq=False)
class Recipe:
    """`kept` are the registers that last from one part to the next. They come first.

    Arithmetic whose result is stored at once skips its register, so that must not be one which is read again.
    """

    parts: tuple[list[Instruction], list[Instruction], list[Instruction]] = field(default_factory=lambda: ([], [], []))
    kept: list[Register] = field(default_factory=list)

    def opcodes(self) -> set[Opcode]:
        return {each.opcode for part in self.parts for each in part}

    def numbered(self) -> dict[Register, int]:
        """A result never shares a register with an operand, since their lanes may differ in width."""
        numbers = {register: number for number, register in enumerate(self.kept)}
        for part in self.parts:
            last_use = {register: each for each in part for register in (each.target, *each.operands)}
            busy = set(range(len(self.kept)))
            for each in part:
                busy.add(numbers.setdefault(each.target, min(set(range(len(busy) + 1)) - busy)))
                done = (r for r in (each.target, *each.operands) if r and last_use[r] is each and r not in self.kept)
                busy -= {numbers[register] for register in done}
        return numbers


@cache
def activation_recipe(activation: Activation, idioms: tuple[str, ...]) -> Recipe:
    recipe = Recipe(kept=[Register(F32, True)])
    x = next(number for number, each in enumerate(activation.operations) if each.op == "argument")
    writer = _Writer(activation.operations, recipe.parts[2], {x: recipe.kept[0]}, idioms)
    result = writer.in_every_lane(len(activation.operations) - 1)
    if writer.instructions and writer.instructions[-1].opcode.operand == F32:
        writer.instructions[-1] = replace(writer.instructions[-1], target=recipe.kept[0])
    else:
        writer.instructions.append(Instruction(Opcode("maximum", F32, F32), recipe.kept[0], (result, result)))
    return recipe


@cache
def loop_recipe(nest: Nest, lane_axis: int, idioms: tuple[str, ...]) -> Recipe:
    recipe, varying = Recipe(), [strides[lane_axis] != 0 for strides in nest.strides]
    first, each, last = (_Writer(nest.operations, part, {}, idioms, varying) for part in recipe.parts)
    writer = each if nest.is_scan else last
    for number, operation in enumerate(nest.operations):
        if operation.op.startswith("reduce_"):
            total, best, so_far = _reduce(nest, operation, first, each, lane_axis)
            recipe.kept.extend(dict.fromkeys([total, best, so_far]))
            result = so_far if nest.is_scan else best if "arg" in operation.op else total
            writer.known[number] = writer.cast(result, operation.dtype)
    writer.store()
    return recipe


def _reduce(
    nest: Nest, operation: Operation, first: "_Writer", each: "_Writer", lane_axis: int
) -> tuple[Register, Register, Register]:
    """Totals are doubles or 64-bit integers, but for the extremes of floats that each have a lane."""
    kind, source = operation.op.removeprefix("reduce_"), nest.operations[operation.operands[0]]
    if kind in ("max", "min") and source.dtype == F32 and lane_axis < nest.outer_rank and not nest.is_scan:
        total, terms = first.literal(identity_of(kind, F32), F32, varies=True), each.in_every_lane(*operation.operands)
        each.instructions.append(Instruction(Opcode(f"{kind}imum", F32, F32), total, (terms, total)))
        return total, total, total
    wide = F64 if source.dtype.is_floating_point else WHOLE
    total = first.literal(identity_of(kind, source.dtype), wide, varies=True)
    sums_floats = (kind, source.dtype, nest.is_scan) == ("sum", F32, False)
    has_rows = source.op == "load" and not source.operands and nest.reduced_rank == 1 and lane_axis < nest.outer_rank
    if sums_floats and has_rows and source.access and nest.strides[source.access][lane_axis] == 1:
        first.instructions.append(Instruction(Opcode("sum_rows", F64, F32), total, number=source.access))
        return total, total, total
    terms = each.in_every_lane(operation.operands[0])
    best = first.literal(0, WHOLE, varies=True) if "arg" in kind else Register(WHOLE, True)
    if kind == "logsumexp":
        each.instructions.append(Instruction(Opcode("logaddexp", F64, F64), total, (total, terms)))
        return total, best, total
    if not sums_floats:
        terms = each.cast(terms, wide)
    so_far = Register(WHOLE if "arg" in kind else wide, True)
    opcode = Opcode(operation.op, wide, lane_dtype(terms.dtype))
    each.instructions.append(Instruction(opcode, total, (terms, best, so_far)))
    return total, best, so_far


@dataclass
class _Writer:
    """Computes operations as they are asked for, each once."""

    operations: Sequence[Operation]
    instructions: list[Instruction]
    known: dict[int, Register]
    idioms: Sequence[str]  # that the runtime holds
    varying_accesses: Sequence[bool] = ()

    def add(self, opcode: Opcode, varies: bool, *operands: Register | None, number: int = 0) -> Register:
        self.instructions.append(Instruction(opcode, Register(opcode.dtype, varies), operands, number))
        return self.instructions[-1].target

    def literal(self, value: float, dtype: torch.dtype, varies: bool) -> Register:
        if dtype.is_floating_point:
            bits = int(np.float32(value).view(np.int32) if dtype == F32 else np.float64(value).view(np.int64))
        else:
            bits = -int(value) if dtype == FLAG else int(value)
        return self.add(Opcode("literal", dtype, dtype), varies, number=bits)

    def varies(self, number: int) -> bool:
        return self.operations[number].op != "literal" and self.value(number).varies

    def value(self, number: int, varies: bool = False) -> Register:
        """Literals are made afresh, since that costs no more than keeping them."""
        operation = self.operations[number]
        if operation.op == "literal":
            is_float = operation.dtype.is_floating_point
            return self.literal((float if is_float else ast.literal_eval)(operation.literal), operation.dtype, varies)
        if number not in self.known:
            self.known[number] = self._computed(self._as_idiom(number) or operation)
        found = self.known[number]
        return self.add(Opcode("splat", found.dtype, found.dtype), True, found) if varies > found.varies else found

    def in_every_lane(self, number: int) -> Register:
        return self.value(number, varies=True)

    def _as_idiom(self, number: int) -> Operation | None:
        for name in self.idioms:
            if operands := IDIOMS[name].operands(self.operations, number):
                return Operation(name, F32, tuple(operands))
        return None

    def _computed(self, operation: Operation) -> Register:
        if operation.access is not None:
            moves = self.value(operation.operands[0]) if operation.operands else None
            op = operation.op if moves is None else "gather" if moves.varies else "load_at"
            varies = self.varying_accesses[operation.access] or op == "gather"
            return self.add(Opcode(op, operation.dtype, operation.dtype), varies, None, moves, number=operation.access)
        varies = any([*map(self.varies, operation.operands)])
        operands = [self.value(each, varies) for each in operation.operands]
        if operation.op in ("cast", "reinterpret"):
            return (self.cast if operation.op == "cast" else self._reinterpret)(operands[0], operation.dtype)
        if operands[-1].dtype == FLAG and operation.op not in ON_FLAGS:
            operands = [self.cast(each, WHOLE) for each in operands]
        dtype = lane_dtype(operands[-1].dtype)
        opcode = Opcode(operation.op, FLAG if operation.op in COMPARISONS else dtype, dtype)
        return self.cast(self.add(opcode, varies, *operands), operation.dtype)

    def cast(self, x: Register, dtype: torch.dtype) -> Register:
        if lane_dtype(x.dtype) != lane_dtype(dtype):
            x = self.add(Opcode("cast", lane_dtype(dtype), lane_dtype(x.dtype)), x.varies, x)
        return x if dtype in (x.dtype, WHOLE) else self.add(Opcode("cast", dtype, WHOLE), x.varies, x)

    def _reinterpret(self, x: Register, dtype: torch.dtype) -> Register:
        if F32 in (x.dtype, dtype):
            pair = (F32, torch.int32) if dtype == F32 else (torch.int32, F32)
            return self.cast(self.add(Opcode("reinterpret", *pair), x.varies, x), dtype)
        if F64 not in (x.dtype, dtype):
            return self.cast(x, dtype)
        self.instructions.append(Instruction(Opcode("or", WHOLE, WHOLE), Register(dtype, x.varies), (x, x)))
        return self.instructions[-1].target

    def store(self) -> None:
        last = self.operations[-1]
        number, *more = last.operands if last.op == "put" else (len(self.operations) - 1,)
        moves = self.value(more[0]) if more else None
        op = "store" if moves is None else "scatter" if moves.varies else "store_at"
        self.add(Opcode(op, last.dtype, last.dtype), True, self.in_every_lane(number), moves)
