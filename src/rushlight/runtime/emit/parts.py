"""The parts of the interpreter that a step needs. runtime/c/parts.h has them, and checks a model file alike."""

from rushlight.runtime.emit.arithmetic import F32
from rushlight.runtime.emit.numbering import LOOP, Opcode
from rushlight.runtime.emit.steps import PackedStep

LOOPS, FUSED_ACTIVATIONS = "loops", "fused_activations"
# By their names in C and in a manifest, with what a message calls them.
PARTS = {
    LOOPS: "interpreted loops",
    FUSED_ACTIVATIONS: "activations that are fused into layers",
    "other_dtypes": "loops over dtypes other than float32",
    "indexing": "loops that read or write at computed indices",
    "positions": "loops that use their own indices",
    "float_sums": "loops that sum floats",
    "reductions": "loops that reduce or scan",
}


def parts_for(step: PackedStep) -> set[str]:
    if step.kernel == LOOP:
        return {LOOPS}.union(*map(_parts_for_instruction, step.opcodes()))
    return {FUSED_ACTIVATIONS} if step.opcodes() else set()


def _parts_for_instruction(opcode: Opcode) -> set[str]:
    dtypes = set() if opcode.dtype == F32 else {"other_dtypes"}
    match opcode.op:
        case "load" | "store":
            return dtypes
        case "load_at" | "store_at" | "gather" | "scatter":
            return {"indexing", *dtypes}
        case "position":
            return {"positions"}
        case "sum_rows":
            return {"float_sums"}
        case name if name.startswith("reduce_"):
            return {"float_sums" if opcode.operand == F32 else "reductions"}
    return set()
