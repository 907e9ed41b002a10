"""Rewrites the pytree specs that say how a program nests its inputs and outputs, so that they import nothing.

PyTorch imports the module of every enum key and `defaultdict` factory that a spec names. Here an enum becomes its
member's name, and a container that this process does not know becomes a plain dict, tuple or namedtuple.
"""

import collections
import functools
import json
from collections.abc import Mapping
from typing import Any

from rushlight.capture.pt2 import strings
from rushlight.torch_api import children_of, pt2_schema, pytree, register_namedtuple

Tree = dict[str, Any]  # {"type": ..., "context": ..., "children_spec": [...]}
NamedTuples = Mapping[str, pt2_schema.NamedTupleDef]


def vet_signature(signature: pt2_schema.ModuleCallSignature, namedtuples: NamedTuples) -> None:
    """Replaces the signature's specs with safe ones."""
    signature.in_spec = _rewrite_spec(signature.in_spec, namedtuples)
    signature.out_spec = _rewrite_spec(signature.out_spec, namedtuples)

    # PyTorch pastes keywords and the keys of inputs into Python source.
    inputs = pytree.treespec_loads(signature.in_spec)
    positional, keywords = children_of(inputs)
    if (inputs.type, positional.type, keywords.type) != (tuple, tuple, dict) or not isinstance(keywords.context, list):
        raise ValueError("the inputs are not positional and keyword arguments")
    for keyword in keywords.context:
        strings.identifier(str(keyword))
    _vet_keys(inputs)


def _vet_keys(spec: pytree.TreeSpec) -> None:
    for key in pytree.tree_leaves(spec.context):
        if isinstance(key, str):
            strings.quotable(key)
    for child in children_of(spec):
        _vet_keys(child)


def _rewrite_spec(text: str, namedtuples: NamedTuples) -> str:
    protocol, tree = json.loads(text)
    return json.dumps([protocol, _rewrite(tree, namedtuples)])


def _rewrite(tree: Tree, namedtuples: NamedTuples) -> Tree:
    children = [_rewrite(child, namedtuples) for child in tree["children_spec"]]
    kind, context = tree["type"], tree["context"]
    if kind is None:
        context = None
    elif kind == "collections.namedtuple":
        context = _namedtuple_name(context, tuple(namedtuples[context].field_names))
    elif kind == "collections.defaultdict":
        kind, context = "builtins.dict", json.dumps(_read_context(json.dumps(context["dict_context"])))
    elif _is_plain_registered_type(kind):
        context = json.dumps(_read_context(context))
    else:
        names = _field_names(context, len(children))
        kind, context = ("builtins.tuple" if names is None else "builtins.dict"), json.dumps(names)
    return {"type": kind, "context": context, "children_spec": children}


def _read_context(text: str) -> object:
    """A context with no JSON object left in it, since any of those could name an enum."""
    return json.loads(text, object_hook=lambda member: member.get("name"))


def _is_plain_registered_type(name: str) -> bool:
    """Whether this process knows the type, and its context is read as JSON and not by code of its own."""
    kind = pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE.get(name)
    if kind is None or name == pytree.NO_SERIALIZED_TYPE_NAME_FOUND:
        return False
    return pytree.SUPPORTED_SERIALIZED_TYPES[kind].from_dumpable_context is None


def _field_names(context: object, count: int) -> list[str] | None:
    """The names of an unknown container's children, if its context is a ModelOutput's or a dataclass's."""
    try:
        names = _read_context(str(context))
    except ValueError:
        return None
    match names:
        case [list() as present, list()]:  # A dataclass lists the fields that are None apart.
            names = present
    if isinstance(names, list) and len(names) == count and all(isinstance(name, str) for name in names):
        return names
    return None


def _namedtuple_name(name: str, fields: tuple[str, ...]) -> str:
    """The name under which pytree knows a namedtuple of these fields."""
    known = pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE.get(name)
    return name if getattr(known, "_fields", None) == fields else _register_namedtuple(fields)


@functools.cache
def _register_namedtuple(fields: tuple[str, ...]) -> str:
    name = f"rushlight.Fields({', '.join(fields)})"
    register_namedtuple(collections.namedtuple("Fields", fields, rename=True), serialized_type_name=name)
    return name
