"""A user's C functions: their prototypes, the kernels that call them, and their source."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch

from rushlight.emit.template import fill
from rushlight.emit.text import C_TYPES, OPERAND_TYPES, block, identifiers, indented
from rushlight.errors import Error
from rushlight.plan.steps import Extern, Parameter

_PREFIXES = {"input": "in", "output": "out"}
_SUFFIXES = {"input": ["", "rank", "shape"], "output": ["", "rank", "shape"], "list": ["", "count"]}


def bound_header(name: str, kernels: Iterable[object]) -> dict[str, str]:
    """Its text by its file's name, if the library has any bound function."""
    calls = _by_function(each for each in kernels if isinstance(each, Extern))
    prototypes = "\n\n".join(map(_prototype, calls))
    return {_header_name(name): fill("bound.h", name=name, prototypes=prototypes)} if calls else {}


def extern_declarations(externs: Iterable[Extern]) -> list[str]:
    """Declared static first, the user's own definition is private too, and must agree with this signature."""
    return [
        f"{'extern' if all(each.source is None for each in calls) else 'static'}\n{_prototype(calls)}\n"
        for calls in _by_function(externs)
    ]


def extern_kernel(name: str, extern: Extern) -> str:
    """Attributes lie among the weights, which may be aligned to less than their type. So lists are copied."""
    fields, arrays, arguments = [], [], []
    for number, parameter in enumerate(extern.parameters):
        _, role, dtype, rank, length = parameter
        sizes, address = [f"size{number}_{axis}" for axis in range(rank)], f"a->tensor{number}"
        pointer = f"const {OPERAND_TYPES[dtype]} *" if dtype and role in ("number", "list") else _pointer(parameter)
        fields += [f"{pointer}tensor{number};", *(f"size_t {size};" for size in sizes)]
        if role in ("input", "output"):
            arguments += [address if dtype else "NULL", str(rank), f"shape{number}" if rank else "NULL"]
            arrays += _array("size_t", f"shape{number}", [f"a->{size}" for size in sizes])
        elif role == "list" and dtype:
            arguments += [f"list{number}" if length else "NULL", str(length)]
            arrays += _array(C_TYPES[dtype], f"list{number}", [f"{address}[{place}]" for place in range(length)])
        else:
            arguments.append(f"*{address}" if role == "number" else address)

    call = f"return {extern.function}({', '.join(arguments)}) ? RL_BAD_CALL : RL_OK;"
    head = f"RL_FUNCTION int {name}(const {name}_args *a, rl_size begin, rl_size end)"
    lines = ["typedef struct {", *indented(fields), f"}} {name}_args;", ""]
    return "\n".join([*lines, *block(head, ["if (begin == end) return RL_OK;", *arrays, call]), ""])


def extern_sources(name: str, externs: Iterable[Extern]) -> list[str]:
    """Each file once, with its own line numbers for the compiler's messages.

    One may include the header of prototypes. NAME.c has those already, and must compile with no other file.
    """
    inclusion = re.compile(rf'^[ \t]*#[ \t]*include[ \t]*["<]{re.escape(_header_name(name))}[">]', re.MULTILINE)
    by_source = {extern.source: extern.function for extern in externs if extern.source is not None}
    return [f'#line 1 "source of {function}"\n{inclusion.sub("", source)}\n' for source, function in by_source.items()]


def _array(type: str, name: str, items: Sequence[str]) -> list[str]:
    """C has no empty array."""
    return [f"const {type} {name}[] = {{{', '.join(items)}}};"] if items else []


def _header_name(name: str) -> str:
    return f"{name}-bound.h"


def _by_function(externs: Iterable[Extern]) -> list[list[Extern]]:
    calls = defaultdict[str, list[Extern]](list)
    for extern in externs:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", extern.function):
            raise Error(f"{extern.function!r} cannot be the name of a C function")
        calls[extern.function].append(extern)
    return list(calls.values())


def _prototype(calls: Sequence[Extern]) -> str:
    """The one that serves all calls of a function, with a line for each tensor and attribute."""
    parameters = calls[0].parameters
    for call in calls[1:]:
        common = tuple(filter(None, map(_common, parameters, call.parameters)))
        if not len(common) == len(parameters) == len(call.parameters):
            raise Error(
                f"{call.function} cannot take both ({_listed(parameters)}) and ({_listed(call.parameters)}): "
                "bind these calls to different C functions"
            )
        parameters = common
    stems = _distinct([f"{_PREFIXES.get(each.role, 'attr')} {each.name}" for each in parameters])
    wanted = [
        f"{stem} {end}" for stem, each in zip(stems, parameters, strict=True) for end in _SUFFIXES.get(each.role, [""])
    ]
    names, head = iter(_distinct(wanted)), f"int {calls[0].function}("
    lines = [", ".join(type + next(names) for type in _c_types(each)) for each in parameters]
    return head + f",\n{' ' * len(head)}".join(lines) + ");"


def _distinct(phrases: Sequence[str]) -> list[str]:
    """Each starts with its own prefix."""
    return [each.removeprefix("_") for each in identifiers("", phrases)]


def _common(one: Parameter, other: Parameter) -> Parameter | None:
    """An absent tensor goes with any other, and an integer may be passed as a double."""
    if one.role != other.role:
        return None
    if one.dtype is None or (one.role == "number" and other.dtype == torch.float64):
        return one._replace(dtype=other.dtype)
    return one if other.dtype is None or one.role == "number" or _pointer(one) == _pointer(other) else None


def _pointer(parameter: Parameter) -> str:
    element = "char" if parameter.role == "text" else C_TYPES[parameter.dtype or torch.float32]
    return f"{'' if parameter.role == 'output' else 'const '}{element} *"


def _c_types(parameter: Parameter) -> list[str]:
    """Each is ready for a name to follow it."""
    if parameter.role == "number":
        return [f"{C_TYPES[parameter.dtype or torch.int64]} "]
    return [_pointer(parameter), "size_t ", "const size_t *"][: len(_SUFFIXES.get(parameter.role, [""]))]


def _listed(parameters: Sequence[Parameter]) -> str:
    return ", ".join(f"{_c_types(each)[0]}{each.name}".strip() for each in parameters)
