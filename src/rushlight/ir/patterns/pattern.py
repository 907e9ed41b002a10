"""What a pattern fixes, and what it leaves open."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from rushlight.errors import Error
from rushlight.ir.dead_code import needed_for
from rushlight.ir.nodes import ITEM, Call, Constant, Value, Var, values_in
from rushlight.ir.program import Program
from rushlight.ir.schema import argument_names
from rushlight.ir.usual_forms import usual_form
from rushlight.ir.walk import all_calls, find_users
from rushlight.torch_api import OpOverload, schema_of


class Opening(NamedTuple):
    """Something that C is told of each occurrence: an attribute of a call or, with none, whether the call is there."""

    call: Call
    attribute: str | None


class Pattern:
    """A traced function, of which the parts that `open` names may differ from one occurrence to the next.

    The name of an input lets it be absent, that of an attribute lets it have any value, and that of an operator lets
    its call be absent. A bound C function gets the open attributes and operators, in the order of `open`.
    """

    compares_dtypes = True
    folds_at_outputs = True  # and any constant scale or shift, where otherwise only a batch norm inside is folded

    def __init__(self, traced: Program, open: Iterable[str] = ()) -> None:
        if not isinstance(open, Iterable):
            raise Error(f'`open` lists names, such as ["bias", "stride"], and cannot be {open!r}')
        if not isinstance(traced, Program):
            raise Error(f"a Pattern is made from a Program, not a {type(traced).__name__}: call rushlight.trace first")
        function = traced.flatten(leaves=[]).entry
        self.outputs = [value for value in values_in(function.result) if isinstance(value, Call)]
        if not self.outputs or len(set(self.outputs)) < len(list(values_in(function.result))):
            raise Error("a pattern must return distinct tensors that it computes")
        if not all(isinstance(call.callee, OpOverload) or call.callee is ITEM for call in all_calls(function)):
            raise Error("a pattern holds operators only: trace a plain function that takes its weights as inputs")
        function = function.with_body(needed_for(self.outputs, function.body), function.result)
        self._users = find_users(function)
        self.inputs = [param for param in function.params if self._users[param]]
        read = (each for call in function.body for each in values_in(call.args))
        self.constants = [each for each in dict.fromkeys(read) if isinstance(each, Constant)]
        self.usual = {call: usual_form(call) for call in function.body}
        self.optional_inputs: set[Var] = set()
        self.optional_calls: dict[Call, Value] = {}  # and what stands for the result of each where it is absent
        self.openings: list[Opening] = []
        self._open([open] if isinstance(open, str) else list(dict.fromkeys(open)))

    def is_read_once(self, value: object) -> bool:
        return isinstance(value, Var) and len(self._users[value]) == 1

    def _open(self, names: list[str]) -> None:
        calls = [call for call in self.usual if call.callee is not ITEM]
        inputs = {name: self._inputs_named(name, calls) for name in names}
        self.optional_inputs = {param for each in inputs.values() for param in each}
        for name in (name for name in names if not inputs[name]):
            having = [call for call in calls if name in settings(self.usual[call])]
            # The attribute of F.pad has the operator's own name, and that opens both.
            named = [call for call in having or calls if short_name(call) == name]
            if not having and not named:
                raise Error(f"the pattern has no {name!r} to leave open: {self._names_to_open(calls)}")
            self.openings += [*(Opening(call, None) for call in named), *(Opening(call, name) for call in having)]
            self.optional_calls |= {call: self._passed_on(call) for call in named}
        for param in self.optional_inputs:
            for reader in self._users[param]:
                if isinstance(reader, Call) and reader not in self.optional_calls and not _takes_none(reader, param):
                    raise Error(
                        f"{short_name(reader)} cannot do without the pattern's input {param.name!r}: "
                        f"to let both be absent, add {short_name(reader)!r} to `open`"
                    )

    def _inputs_named(self, name: str, calls: list[Call]) -> list[Var]:
        """By the traced function's name for it or else, if it is optional, by the operator's, such as "bias"."""
        slots = [(call, *slot) for call in calls for slot in zip(argument_names(call), call.args, strict=True)]
        optional = [arg for call, own, arg in slots if own == name and isinstance(arg, Var) and _takes_none(call, arg)]
        return [param for param in self.inputs if param.name == name] or optional

    def _names_to_open(self, calls: list[Call]) -> str:
        known = {
            "inputs": [param.name for param in self.inputs],
            "attributes": [name for call in calls for name in settings(self.usual[call])],
            "operators": list(map(short_name, calls)),
        }
        return "; ".join(f"its {kind} are {', '.join(dict.fromkeys(names))}" for kind, names in known.items() if names)

    def _passed_on(self, call: Call) -> Value:
        needed = [each for each in dict.fromkeys(values_in(call.args)) if each not in self.optional_inputs]
        if len(needed) != 1:
            raise Error(
                f"the pattern's {short_name(call)} can be absent only if it reads one tensor that is always there, "
                "which then stands for its result: add its other inputs to `open`"
            )
        return needed[0]


class PlainPattern(Pattern):
    """A Program that is given as a pattern."""

    compares_dtypes = folds_at_outputs = False


def short_name(call: Call) -> str:
    """Such as "conv2d" or "add"."""
    return call.callee.overloadpacket.__name__ if isinstance(call.callee, OpOverload) else str(call.callee)


def settings(call: Call) -> dict[str, Any]:
    """Its attributes, and the numbers that stand where a tensor may, such as the `other` of x * 2."""
    named = zip(argument_names(call), call.args, strict=True)
    return {**call.attrs, **{name: arg for name, arg in named if not isinstance(arg, Value | tuple | None)}}


def _takes_none(call: Call, param: Var) -> bool:
    assert isinstance(call.callee, OpOverload)
    declared = [each for each in schema_of(call.callee).arguments if "Tensor" in str(each.type)]
    places = [each for each, arg in zip(declared, call.args, strict=True) if param in values_in(arg)]
    return all("Optional" in str(each.type) for each in places)
