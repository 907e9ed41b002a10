"""How a model nests its inputs and outputs, as plain data that the manifest stores and that needs no torch.

A structure is one of:
    {"kind": "tensor"}
    {"kind": "constant", "value": 3}
    {"kind": "tuple" | "list", "items": [...]}
    {"kind": "dict" | "namedtuple", "keys": [...], "items": [...]}

A model's parameters are a dict structure of those that were traced. It may also have:
    "positional": the name that each position stands for, where that is not its keys
    "defaults": a dict structure of the parameters that were left at their defaults
    "required": the constants that must be passed, since the model's default is another value or unknown
    "ignored": the names of inputs that were not traced, and that the model never reads
    "neutral": a dict structure of the inputs that were not traced, and that change nothing if filled with that number
"""

import dataclasses
from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from rushlight.errors import Error

Structure = dict[str, Any]


def describe_inputs(names: Sequence[str]) -> str:
    listed = f"{len(names)} input{'s' * (len(names) != 1)} ({', '.join(names)})"
    return f"the model takes {listed if names else 'no inputs'}"


def bind_inputs(parameters: Structure, args: Sequence[object], kwargs: Mapping[str, object]) -> list[object]:
    """The tensors of one call, in order. `parameters` is a dict structure with an entry for each parameter."""
    names: list[str] = parameters["keys"]
    positional, defaults = parameters.get("positional", names), dict(_children(parameters.get("defaults", {})))
    ignored, neutral = parameters.get("ignored", ()), dict(_children(parameters.get("neutral", {})))
    if len(args) > len(positional):
        if keywords := [name for name in names if name not in positional]:
            raise Error(f"{describe_inputs(names)}: pass {', '.join(keywords)} by keyword")
        raise Error(f"{describe_inputs(names)}, not {len(args)}")
    given = dict(zip(positional, args, strict=False))
    for name, value in kwargs.items():
        if name in given or not any(name in known for known in (names, positional, defaults, ignored, neutral)):
            raise Error(f"input {name!r} is {'given twice' if name in given else 'unknown'}: {describe_inputs(names)}")
        given[name] = value
    for name, value in given.items():
        if name in names or name in ignored or (name in defaults and fits(defaults[name], value)):
            continue
        if name not in neutral:
            raise Error(f"input {name!r} was left at its default when the model was traced: {describe_inputs(names)}")
        if not _is_filled_with(value, fill := neutral[name].get("value")):
            raise Error(
                f"input {name!r} must be all {fill}, since the library was built without it: {describe_inputs(names)}. "
                f"Build it with {name} among the example inputs, or from hf:NAME with --shape {name}=..."
            )

    tensors: list[object] = []
    for name, structure in zip(names, parameters["items"], strict=True):
        if name in given:
            tensors += _tensors_of(structure, given[name], name)
        elif list(tensor_names(structure)):
            raise Error(f"input {name!r} is missing: {describe_inputs(names)}")
        elif name in parameters.get("required", ()):
            traced = nest_outputs(structure, iter(()))
            raise Error(f"input {name!r} is missing: pass {traced!r}, as traced, since the model's default may differ")
    return tensors


def is_flat(parameters: Structure) -> bool:
    """Whether the tensors in order are a whole call by position."""
    names: list[str] = parameters["keys"]
    is_in_order = parameters.get("positional", names)[: len(names)] == names
    return is_in_order and all(item["kind"] == "tensor" for item in parameters["items"])


def fits(constants: Structure, value: object) -> bool:
    try:
        return not list(_tensors_of(constants, value, ""))
    except Error:
        return False


def _tensors_of(structure: Structure, value: Any, name: str) -> Iterator[object]:
    if structure["kind"] == "tensor":
        yield value
    elif structure["kind"] == "constant":
        if not _is_constant(value, structure["value"]):
            raise Error(f"input {name!r} was fixed at {structure['value']!r} when the model was traced")
    else:
        for (label, item), part in zip(_children(structure), _parts(structure, value, name), strict=True):
            yield from _tensors_of(item, part, f"{name}.{label}")


def _is_filled_with(value: object, number: object) -> bool:
    try:
        return bool(np.all(np.asarray(value) == number))
    except (TypeError, ValueError, RuntimeError):
        return False


def _is_constant(value: object, constant: object) -> bool:
    value = value.item() if isinstance(value, np.generic) else value
    # NaN is not equal to itself.
    return isinstance(value, bool | int | float | str | None) and (value == constant or repr(value) == repr(constant))


def _parts(structure: Structure, value: Any, name: str) -> Sequence[object]:
    if structure["kind"] != "dict":
        if not isinstance(value, tuple | list) or len(value) != len(structure["items"]):
            raise Error(f"input {name!r} must be a tuple or list of {len(structure['items'])} items")
        return value
    keys = structure["keys"]
    if hasattr(value, "__dataclass_fields__"):  # Export leaves out the fields that are None.
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        value = {key: item for key, item in fields.items() if item is not None or key in keys}
    if isinstance(value, Mapping) and set(value) == set(keys):
        return [value[key] for key in keys]
    raise Error(f"input {name!r} must be a dict with the keys {keys}")


def _children(structure: Structure) -> Iterator[tuple[object, Structure]]:
    items = structure.get("items", [])
    return zip(structure.get("keys", range(len(items))), items, strict=True)


def tensor_names(structure: Structure, name: str = "") -> Iterator[str]:
    """A dotted name for each tensor, in order."""
    if structure["kind"] == "tensor":
        yield name
    for label, item in _children(structure):
        yield from tensor_names(item, f"{name}.{label}" if name else str(label))


def nest_outputs(structure: Structure, tensors: Iterator[object]) -> Any:
    if structure["kind"] == "tensor":
        return next(tensors)
    if structure["kind"] == "constant":
        return structure["value"]
    items = [nest_outputs(item, tensors) for item in structure["items"]]
    if structure["kind"] == "dict":
        return dict(zip(structure["keys"], items, strict=True))
    if structure["kind"] == "namedtuple":
        return _named_tuple(tuple(structure["keys"]), items)
    return items if structure["kind"] == "list" else tuple(items)


def _named_tuple(fields: tuple[str, ...], items: Sequence[Any]) -> Any:
    return _named_tuple_class(fields)(*items)


@cache
def _named_tuple_class(fields: tuple[str, ...]) -> Any:
    """Pickle could not find the class by its name, and a worker process returns its results in a pickle."""
    members = {"__slots__": (), "__reduce__": lambda self: (_named_tuple, (fields, tuple(self)))}
    return type("Output", (namedtuple("Output", fields, rename=True),), members)
