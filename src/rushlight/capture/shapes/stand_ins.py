"""Export would fix the dynamic sizes of the operators in ir/shape_rules.py. While it runs, opaque ones stand in."""

import re
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from rushlight.ir.nodes import Call
from rushlight.ir.shape_rules import RECURRENT, SIZED
from rushlight.torch_api import OpOverload, schema_of, tree_leaves

_library = torch.library.Library("rushlight", "FRAGMENT")
_STAND_INS: dict[OpOverload, OpOverload] = {}
for _operator, _rule in (RECURRENT | SIZED).items():
    _name, _signature = str(_operator).replace(".", "_"), str(schema_of(_operator)).partition("(")[2]
    _signature = re.sub(r"\bint\b", "SymInt", _signature.replace("(a)", "")) if _operator in SIZED else _signature
    _library.define(f"{_name}({_signature}")
    torch.library.register_fake(f"rushlight::{_name}", _rule, lib=_library)
    _STAND_INS[_operator] = getattr(torch.ops.rushlight, _name).default
_ORIGINALS: dict[object, OpOverload] = {stand_in: operator for operator, stand_in in _STAND_INS.items()}
_CELLS = {getattr(torch, each.overloadpacket.__name__): each.overloadpacket for each in RECURRENT}
_SIZED = {each.overloadpacket.__name__: each for each in SIZED}


class StandingIn(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _CELLS and not kwargs:
            # A packed sequence comes with its batch sizes, which puts the flags one place later.
            return _STAND_INS[_CELLS[func].input if isinstance(args[3], bool) else _CELLS[func].data](*args)
        if (operator := _sized_operator(func)) and has_dynamic_size(args, kwargs):
            return _call_sized(operator, args, kwargs or {})
        return func(*args, **kwargs or {})


def has_dynamic_size(*arguments: object) -> bool:
    leaves = (size for each in tree_leaves(arguments) for size in (each if isinstance(each, torch.Size) else [each]))
    return any(isinstance(each, torch.SymInt) for each in leaves)


def _sized_operator(func: Any) -> OpOverload | None:
    name = str(getattr(func, "__name__", "")).removeprefix("_")
    return _SIZED.get(name) if name in _SIZED and func is not F.unfold else None


def _call_sized(operator: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
    """Python's functions take a lone size for a list, and None for an empty one."""
    given = dict(zip((each.name for each in schema_of(operator).arguments), args, strict=False)) | kwargs
    given["self"] = given.pop("input", given.get("self"))

    def spelled(argument: Any) -> Any:
        value = given.get(argument.name)
        if value is None:
            return argument.default_value
        return [value] * argument.N if argument.N and isinstance(value, int | torch.SymInt) else value

    return _STAND_INS[operator](*map(spelled, schema_of(operator).arguments))


def original_call(call: Call) -> Call:
    return replace(call, callee=_ORIGINALS[call.callee]) if call.callee in _ORIGINALS else call
