"""Inlines every call into the entry, and makes the weights constants. Spans keep the module tree from here on.

State is read by a reference to its name.
"""

from dataclasses import replace

import torch

from rushlight.capture.module_tree import tensor_identity
from rushlight.errors import Error
from rushlight.ir.dead_code import without_dead_code
from rushlight.ir.inline import inline_calls
from rushlight.ir.nodes import ATTRIBUTE, ENTRY, REFERENCE, Call, Constant, Function, Operand, attribute_path
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.text.printer import Names
from rushlight.ir.types import ModuleType


def freeze(program: Program) -> Program:
    program.require_weights()
    constants: dict[object, Constant] = {}
    state = program.shared_state.union(program.updates)

    def read_weight(rewriter: Rewriter, call: Call) -> Operand:
        if call.callee is not ATTRIBUTE or isinstance(call.type, ModuleType):
            return None
        path = attribute_path(call)
        weight = program.weights[path]
        if weight.device.type != "cpu" or weight.layout != torch.strided:
            raise Error(f"{path!r} must be a dense tensor on the CPU: call .to_dense() or model.cpu() first")
        if path in state:
            return rewriter.add(call.type, REFERENCE, path=path)
        return constants.setdefault(tensor_identity(weight), Constant(weight, path, [path]))

    inlined = inline_calls(program.entry, program.functions, keep=lambda callee: "extern" in callee.attrs)
    flat = without_dead_code(rewrite(inlined, read_weight))
    names = Names()
    for call in flat.body:  # Distinct names pair each compiled value with the one that it must equal.
        call.name = names(call)
    attrs = {"updates": program.updates} if program.updates else {}
    return replace(program, functions={ENTRY: Function(program.inputs, flat.body, flat.result, attrs)})
