"""What a wrapped function was called with. The trace of its body has lost that, and a C function needs it."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import torch

from rushlight.errors import Error
from rushlight.ir.attributes import FLOAT, FLOATS, INT, INTS, Attribute, kind_of
from rushlight.ir.nodes import Function
from rushlight.ir.schema import frozen
from rushlight.torch_api import tree_leaves

TENSOR, ABSENT, DYNAMIC = "tensor", "absent", "dynamic"
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def record_arguments(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[tuple[str, str, Any], ...]:
    """(name, kind, value) for each, in the order of the signature. Objects that C could not take are left out."""
    try:
        bound = inspect.signature(function).bind(*args, **kwargs)
    except (TypeError, ValueError):  # A built-in function has no signature, and a wrong call fails by itself.
        return ()
    defaults = {name: each.default for name, each in bound.signature.parameters.items()}
    records = (record for name, value in (defaults | bound.arguments).items() for record in _records(name, value))
    return tuple(record for record in records if record[1] != TENSOR or record[0] in bound.arguments)


def _records(name: str, value: Any) -> Iterator[tuple[str, str, Any]]:
    leaves = tree_leaves(frozen(value))
    if any(map(torch.is_tensor, leaves)):
        yield from ((name, TENSOR, None) for each in leaves if torch.is_tensor(each))
    elif any(isinstance(each, _SYMBOLIC) for each in leaves):
        yield name, DYNAMIC, None
    elif value is None:
        yield name, ABSENT, None
    elif kind := kind_of(plain := _plain(value)):
        yield name, kind, plain


def _plain(value: Any) -> Any:
    """In Python's own types, which a program's text can hold, and not NumPy's or an enum's."""
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return str.__str__(value) if isinstance(value, str) else None


def arguments_of(function: Function, calls: Sequence[Function]) -> list[Attribute]:
    """Each has the kind that suits all `calls` of the function. None is an absent tensor unless one says otherwise."""
    everywhere = [Attribute(*record) for each in calls for record in each.attrs.get("arguments", ())]
    arguments = []
    for name, kind, value in function.attrs.get("arguments", ()):
        if kind == DYNAMIC:
            raise Error(
                f"{function.attrs['function']} cannot be bound, since its argument {name!r} is a dynamic size: "
                "have it read that from the shape of a tensor"
            )
        kinds = {each.kind for each in everywhere if each.name == name} - {TENSOR, ABSENT}
        kinds -= {narrow for narrow, wide in ((INT, FLOAT), (INTS, FLOATS)) if wide in kinds}
        arguments.append(Attribute(name, kinds.pop() if len(kinds) == 1 and kind != TENSOR else kind, value))
    return arguments
