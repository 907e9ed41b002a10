"""The arguments of a bound C function that are not tensors: numbers, lists of numbers and strings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import sympy

from rushlight.errors import Error
from rushlight.ir.nodes import Call, Function
from rushlight.torch_api import OpOverload, schema_of

INT, FLOAT, INTS, FLOATS, TEXT = "int", "float", "int[]", "float[]", "str"

_KINDS = {"int": INT, "bool": INT, "float": FLOAT, "number": FLOAT, "Tensor": FLOAT, "str": TEXT}
_KINDS |= {"List[int]": INTS, "List[bool]": INTS, "List[float]": FLOATS, "List[number]": FLOATS}
# The types of the tensors say all that these do.
_IMPLIED = ("ScalarType", "Layout", "Device", "MemoryFormat")


class Attribute(NamedTuple):
    """A value of None is absent. A number may be a dynamic size."""

    name: str
    kind: str
    value: Any


def kind_of(value: object) -> str | None:
    """None if C cannot take it."""
    if isinstance(value, tuple):
        kinds = set(map(kind_of, value))
        return INTS if kinds <= {INT} else FLOATS if kinds <= {INT, FLOAT} else None
    if isinstance(value, sympy.Expr):
        return INT if value.is_integer else FLOAT
    if isinstance(value, int):
        return INT if -(2**63) <= value < 2**63 else None
    return FLOAT if isinstance(value, float) else TEXT if isinstance(value, str) else None


def declared_attribute(call: Call, name: str, value: object) -> Attribute:
    """Of the kind that the operator's schema declares."""
    kind = _KINDS.get(_declared_types(call)[name])
    if kind is None or not _fits(kind, value):
        raise Error(f"{call.callee} in {call.span} has {name}={value!r}, and C takes only numbers, lists and strings")
    return Attribute(name, kind, value)


def operator_attributes(call: Call) -> list[Attribute]:
    """In the schema's order. A number is an integer or a float as the model wrote it."""
    names = [name for name, type in _declared_types(call).items() if name in call.attrs and type not in _IMPLIED]
    declared = [declared_attribute(call, name, call.attrs[name]) for name in names]
    return [each._replace(kind=kind) if (kind := kind_of(each.value)) in (INT, FLOAT) else each for each in declared]


def extern_attrs(
    attrs: Mapping[str, Any], inputs: Iterable[str], attributes: Sequence[Attribute] = ()
) -> dict[str, Any]:
    """Adds to `attrs` what an extern function records of its arguments. The names serve only the header."""
    records = {"attributes": tuple(map(tuple, attributes))} if attributes else {}
    return {**attrs, "inputs": tuple(inputs), **records}


def attributes_of(function: Function) -> list[Attribute]:
    """Those that a composite or extern function records. Earlier releases wrote bare `numbers` into the text."""
    match function.attrs.get("attributes", ()), function.attrs.get("numbers", ()):
        case tuple(records), tuple(numbers):
            records = (*records, *(("number", kind_of(each), each) for each in numbers))
            if all(map(_is_attribute, records)):
                return [Attribute(*each) for each in records]
    raise Error("the attributes of a bound function must be a tuple of (name, kind, value)")


def _is_attribute(record: object) -> bool:
    match record:
        case (str(), str(kind), value):
            return kind in _KINDS.values() and _fits(kind, value)
    return False


def _fits(kind: str, value: object) -> bool:
    return value is None or (found := kind_of(value)) == kind or (found, kind) in ((INT, FLOAT), (INTS, FLOATS))


def _declared_types(call: Call) -> dict[str, str]:
    assert isinstance(call.callee, OpOverload)
    types = {each.name: str(each.real_type) for each in schema_of(call.callee).arguments}
    return {name: type[len("Optional[") : -1] if type.startswith("Optional[") else type for name, type in types.items()}
