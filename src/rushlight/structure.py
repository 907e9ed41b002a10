"""How a model nests its inputs and outputs, as plain data that the manifest stores and that needs no torch.

A structure is one of:
    {"kind": "tensor"}
    {"kind": "constant", "value": 3}
    {"kind": "tuple" | "list", "items": [...]}
    {"kind": "dict" | "namedtuple", "keys": [...], "items": [...]}
"""

from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rushlight.errors import Error

Structure = dict[str, Any]


def bind_inputs(parameters: Structure, args: Sequence[object], kwargs: Mapping[str, object]) -> list[object]:
    """The tensors of one call, in order. `parameters` is a dict structure with an entry for each parameter."""
    names = parameters["keys"]
    expected = f"the model takes {len(names)} input{'s' * (len(names) != 1)} ({', '.join(names)})"
    if len(args) > len(names):
        raise Error(f"{expected}, but {len(args)} were given")
    given = dict(zip(names, args, strict=False))
    for name, value in kwargs.items():
        if name in given or name not in names:
            raise Error(f"input {name!r} is {'given twice' if name in given else 'unknown'}: {expected}")
        given[name] = value

    tensors: list[object] = []
    for name, structure in zip(names, parameters["items"], strict=True):
        if name in given:
            tensors += _tensors_of(structure, given[name], name)
        elif structure["kind"] != "constant":
            raise Error(f"input {name!r} is missing: {expected}")
    return tensors


def _tensors_of(structure: Structure, value: Any, name: str) -> Iterator[object]:
    if structure["kind"] == "tensor":
        yield value
    elif structure["kind"] == "constant":
        if not isinstance(value, bool | int | float | str | None) or value != structure["value"]:
            raise Error(f"input {name!r} was fixed at {structure['value']!r} when the model was traced")
    else:
        for (label, item), part in zip(_children(structure), _parts(structure, value, name), strict=True):
            yield from _tensors_of(item, part, f"{name}.{label}")


def _parts(structure: Structure, value: Any, name: str) -> Sequence[object]:
    if structure["kind"] != "dict":
        if not isinstance(value, tuple | list) or len(value) != len(structure["items"]):
            raise Error(f"input {name!r} must be a tuple or list of {len(structure['items'])} items")
        return value
    keys = structure["keys"]
    if isinstance(value, Mapping) and set(value) == set(keys):
        return [value[key] for key in keys]
    if hasattr(value, "__dataclass_fields__") and all(hasattr(value, str(key)) for key in keys):
        return [getattr(value, key) for key in keys]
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
        return namedtuple("Output", structure["keys"], rename=True)(*items)
    return items if structure["kind"] == "list" else tuple(items)
