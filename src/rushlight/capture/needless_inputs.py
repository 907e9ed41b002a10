"""Finds the inputs that a call may pass although they were not traced, since they cannot change its result.

A parameter is needless if the code of `forward` never loads it. What a tokenizer returns is also tried on the model,
since transformers hands it down through **kwargs, or stands in for it with a constant.
"""

import dis
import inspect
from collections.abc import Collection, Mapping
from types import CodeType, MethodType
from typing import cast

import torch
from torch import nn

from rushlight.capture.eager import EagerModel, EntryPoint
from rushlight.capture.rehearsal import Rehearsals
from rushlight.ir.program import Program
from rushlight.ir.sizes import dimensions_in
from rushlight.ir.types import TensorType, with_sizes
from rushlight.structure import Structure, tensor_names
from rushlight.torch_api import has_forward_hooks

# What a tokenizer returns beside input_ids: two inputs, each with the value that says nothing, and its notes.
_NEUTRAL = {"token_type_ids": 0, "attention_mask": 1}
_NOTES = ("length", "offset_mapping", "overflow_to_sample_mapping", "special_tokens_mask")
TOKENIZER_OUTPUTS = (*_NEUTRAL, *_NOTES)

_READ_ANY_LOCAL = {"locals", "vars", "eval", "exec", "_getframe", "currentframe"}

Needless = dict[str, int | None]  # the value that each must be filled with, or None if it may hold anything


def for_a_graph(inputs: Structure, own: Collection[str] = ()) -> Structure:
    """Adds the rules for a model that has no place for further inputs, other than its `own`."""
    return _with_rules(inputs, _without_a_place([name for name in _left_out(inputs) if name not in own]))


def for_a_model(program: Program, eager: EagerModel) -> Structure:
    """The program's input structure, with the rules."""
    inputs, code = program.input_structure, _code_of(eager.entry)
    needless: Needless = {}
    if code:
        arguments, used = inspect.getargs(code), _variables_used(code)
        untraced = {*inputs.get("positional", ()), *inputs.get("defaults", {}).get("keys", ())} - {*inputs["keys"]}
        needless = dict.fromkeys(name for name in arguments.args if name in untraced and name not in used)
        unnamed = [name for name in _left_out(inputs) if name not in arguments.args]
        if arguments.varkw is None:
            needless |= _without_a_place(unnamed)
        elif arguments.varkw not in used:
            needless |= dict.fromkeys(unnamed)
    # One call says little of a model whose calls differ.
    if (names := [name for name in _left_out(inputs) if name not in needless]) and not program.updates:
        needless |= _by_trying(program, eager, names)
    return _with_rules(inputs, needless)


def _left_out(inputs: Structure) -> list[str]:
    is_text = dict(zip(inputs["keys"], inputs["items"], strict=True)).get("input_ids") == {"kind": "tensor"}
    return [name for name in TOKENIZER_OUTPUTS if is_text and name not in inputs["keys"]]


def _without_a_place(names: Collection[str]) -> Needless:
    """The model may have been cut off from padding or a second sentence by mistake, so those are still refused."""
    return {name: _NEUTRAL.get(name) for name in names}


def _with_rules(inputs: Structure, needless: Mapping[str, int | None]) -> Structure:
    ignored = [name for name, fill in needless.items() if fill is None]
    fills = {name: {"kind": "constant", "value": fill} for name, fill in needless.items() if fill is not None}
    return {
        **inputs,
        **({"ignored": ignored} if ignored else {}),
        **({"neutral": {"kind": "dict", "keys": [*fills], "items": [*fills.values()]}} if fills else {}),
    }


def _code_of(entry: EntryPoint) -> CodeType | None:
    """The code that is the first to get a call's arguments, if that is certain."""
    function = entry.function()
    if isinstance(function, nn.Module):
        is_intercepted = has_forward_hooks(function) or type(function).__call__ is not nn.Module.__call__
        if is_intercepted and not isinstance(function, torch.fx.GraphModule):
            return None
        function = function.forward
    function = function.__func__ if isinstance(function, MethodType) else function
    code = function.__code__ if inspect.isfunction(function) else None
    return code if code and _READ_ANY_LOCAL.isdisjoint(code.co_names) else None


def _variables_used(code: CodeType) -> set[str]:
    """A cell is read by an inner function. One instruction may name two variables."""
    steps = (
        each for each in dis.get_instructions(code) if each.opcode in dis.haslocal and each.opname != "DELETE_FAST"
    )
    named = (each.argval if isinstance(each.argval, tuple) else (each.argval,) for each in steps)
    return {name for names in named for name in names}.union(code.co_cellvars)


def _by_trying(program: Program, eager: EagerModel, names: Collection[str]) -> Needless:
    """They are added one by one at the highest dynamic sizes, and then tried together at the lowest."""
    first, *others = _ends(program)
    notes: Needless = dict.fromkeys(name for name in names if name in _NOTES)
    choices: list[list[Needless]] = [[{name: None}, {name: _NEUTRAL[name]}] for name in names if name in _NEUTRAL]
    choices += [[notes]] * bool(notes)
    found: Needless = {}
    with eager.on_its_state():
        rehearsals = Rehearsals(eager, [*tensor_names(program.input_structure)].index("input_ids"))
        for choice in choices:
            found |= next((each for each in choice if rehearsals.change_nothing(found | each, first)), {})
        return found if found and all(rehearsals.change_nothing(found, each) for each in others) else {}


def _ends(program: Program) -> list[tuple[TensorType, ...]]:
    """The types of the inputs with every dynamic size at its highest, and at its lowest."""
    types = [each.tensor_type for each in program.inputs]
    dimensions = {each for type in types for size in type.shape for each in dimensions_in(size)}
    ends = {each: each.high or each.example for each in dimensions}, {each: each.low for each in dimensions}
    return list(dict.fromkeys(tuple(cast(TensorType, with_sizes(type, sizes)) for type in types) for sizes in ends))
