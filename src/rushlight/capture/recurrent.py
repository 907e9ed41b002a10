"""Export would unroll a recurrent layer, and so fix its length. While it runs, an opaque operator stands in."""

from dataclasses import replace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from rushlight.ir.nodes import Call
from rushlight.ir.recurrent_shapes import RECURRENT, empty_results

_library = torch.library.Library("rushlight", "FRAGMENT")
_STAND_INS, _ORIGINALS = {}, {}
for _operator in RECURRENT:
    _name = _operator.overloadpacket.__name__
    _library.define(_name + str(_operator._schema).removeprefix(f"aten::{_name}.input"))
    torch.library.register_fake(f"rushlight::{_name}", empty_results, lib=_library)
    _STAND_INS[getattr(torch, _name)] = getattr(torch.ops.rushlight, _name).default
    _ORIGINALS[getattr(torch.ops.rushlight, _name).default] = _operator


class KeepingRecurrence(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # A packed sequence comes with its batch sizes, which puts the flags one place later.
        if func in _STAND_INS and not kwargs and isinstance(args[3], bool):
            return _STAND_INS[func](*args)
        return func(*args, **kwargs or {})


def original_call(call: Call) -> Call:
    return replace(call, callee=_ORIGINALS[call.callee]) if call.callee in _ORIGINALS else call
