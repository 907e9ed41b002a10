"""The attributes that a card shows, with those that were left at their defaults."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from torch import nn

from rushlight.ir.nodes import ITEM, Call, Function
from rushlight.ir.schema import given_attrs
from rushlight.page.cards import Attribute, is_stored, operator_title
from rushlight.torch_api import OpOverload

_MOST_OPERATORS = 4  # A function of more is no layer, and their attributes would not describe it.


def of_call(call: Call, spell: Callable[[Any], str]) -> list[Attribute]:
    given = given_attrs(call)
    return [Attribute(name, spell(value), name not in given) for name, value in call.attrs.items()]


def of_function(function: Function, spell: Callable[[Any], str]) -> list[Attribute]:
    """Those of its operators, if it is only a few. A name that two of them have comes with the operator's."""
    calls = [call for call in function.body if not is_stored(call) and call.callee is not ITEM]
    if len(calls) > _MOST_OPERATORS or not all(isinstance(call.callee, OpOverload) for call in calls):
        return []
    names = [name for call in calls for name in call.attrs]
    return [
        each._replace(name=f"{operator_title(call)}.{each.name}") if names.count(each.name) > 1 else each
        for call in calls
        for each in of_call(call, spell)
    ]


def of_layer(layer: nn.Module) -> list[Attribute]:
    """The arguments of its constructor, which torch.nn's layers keep under the same names."""
    found = []
    for parameter in next(_constructors(type(layer)), []):
        value = getattr(layer, parameter.name, parameter.empty)
        if isinstance(parameter.default, bool) and (value is None or isinstance(value, nn.Parameter)):
            value = value is not None  # as `bias`
        items = value if isinstance(value, tuple | list) else [value]
        if all(isinstance(item, int | float | str | None) for item in items):
            is_default = value == parameter.default or [*set(items)] == [parameter.default]  # A stride of 1 is (1, 1).
            found.append(Attribute(parameter.name, repr(value), is_default))
    return found


def _constructors(cls: type) -> Iterator[list[inspect.Parameter]]:
    """The named parameters of each, for a class and then its bases. LSTM's only passes *args on."""
    for base in cls.__mro__:
        if "__init__" in vars(base):
            _, *parameters = inspect.signature(vars(base)["__init__"]).parameters.values()
            if named := [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]:
                yield named
