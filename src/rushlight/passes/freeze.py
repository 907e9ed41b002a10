"""Inlines every method into the entry, and makes the weights constants. Spans keep the module tree from here on."""

from dataclasses import replace

import torch

from rushlight.capture.module_tree import tensor_identity
from rushlight.errors import Error
from rushlight.ir.inline import inline_calls
from rushlight.ir.nodes import ATTRIBUTE, Call, Constant, Function, Operand, Value, join_path
from rushlight.ir.program import ENTRY, Program
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.types import ModuleType
from rushlight.passes.dead_code import without_dead_code


def freeze(program: Program) -> Program:
    constants: dict[object, Constant] = {}

    def read_weight(rewriter: Rewriter, call: Call) -> Operand:
        if call.callee is not ATTRIBUTE or isinstance(call.type, ModuleType):
            return None
        (module,) = call.args
        assert isinstance(module, Value) and isinstance(module.type, ModuleType)
        path = join_path(module.type.path, call.attrs["name"])
        weight = program.weights[path]
        if weight.device.type != "cpu" or weight.layout != torch.strided:
            raise Error(f"{path!r} must be a dense tensor on the CPU: call .to_dense() or model.cpu() first")
        return constants.setdefault(tensor_identity(weight), Constant(weight, path))

    flat = without_dead_code(rewrite(inline_calls(program.entry, program.functions), read_weight))
    return replace(program, functions={ENTRY: Function(tuple(program.inputs), flat.body, flat.result)})
