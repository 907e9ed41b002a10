"""Reads the hand-written C, which is the one source of each constant and struct that Python shares with it.

Paths start at this package, as those of the C's own includes do.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_INCLUDE = re.compile(r'^#include "(.*)"\n', re.MULTILINE)
_DEFINITION = re.compile(r"^RL_(?:INLINE|FUNCTION) [^(]*?(\w+)\(", re.MULTILINE)


@cache
def read(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


class Headers:
    """Pastes headers into one self-contained file: each once, after those that it includes."""

    def __init__(self) -> None:
        self.pasted: set[str] = set()

    def paste(self, *paths: str) -> str:
        return "".join(map(self._once, paths))

    def _once(self, path: str) -> str:
        if path in self.pasted:
            return ""
        self.pasted.add(path)
        return self.paste(*_INCLUDE.findall(read(path))) + _INCLUDE.sub("", read(path)) + "\n"

    def needed_by(self, generated: str) -> str:
        return self.paste(*filter(None, map(helper_headers().get, re.findall(r"\brl_\w+", generated))))


@cache
def _code(path: str) -> str:
    return _COMMENT.sub("", Headers().paste(path) if path.endswith(".h") else read(path))


@cache
def helper_headers() -> dict[str, str]:
    """The header that defines each function that generated loops may call."""
    paths = [f"kernels/math/{file.name}" for file in sorted(ROOT.glob("kernels/math/*.h"))]
    paths += ["kernels/loops.h", "kernels/quantized/lanes.h"]
    return {name: path for path in paths for name in _DEFINITION.findall(read(path))}


@cache
def constants(path: str) -> dict[str, int]:
    """The macros that are plain numbers, and the members of enums, in a header and in those that it includes."""
    defined = re.findall(r"^#define (\w+) (0x[\da-f]+|\d+) *$", _code(path), re.MULTILINE)
    members = (each for body in re.findall(r"enum \w* ?\{(.*?)\}", _code(path), re.DOTALL) for each in _members(body))
    return {name: int(number, 0) for name, number in defined} | dict(members)


def enumeration(path: str, name: str) -> dict[str, int]:
    """The members of one enum, in lower case and without their prefix."""
    body = re.findall(rf"enum {name} \{{(.*?)\}}", _code(path), re.DOTALL)[0]
    return {member.split("_", 1)[-1].lower(): number for member, number in _members(body)}


def _members(body: str) -> Iterator[tuple[str, int]]:
    """Up to the first whose value is more than a number."""
    number = -1
    for member in takewhile(bool, (re.fullmatch(r"\s*(\w+)(?: = (\d+))?\s*", each) for each in body.split(","))):
        assert member
        yield member[1], (number := int(member[2] or number + 1))


def return_type(path: str, function: str) -> str:
    return str(re.findall(rf"^RL_FUNCTION (\w+) {function}\(", _code(path), re.MULTILINE)[0])


class Field(NamedTuple):
    name: str
    type: str
    is_pointer: bool


@cache
def fields(path: str, struct: str, prefixed: bool = False) -> tuple[Field, ...]:
    """With those of inner structs in their place. If `prefixed`, these are named like "first.x"."""
    structs = {name: members for members, name in re.findall(r"typedef struct \{([^{}]*)\} (\w+);", _code(path))}
    found: list[Field] = []
    for member in structs[struct].split(";")[:-1]:
        type, *names = re.findall(r"\w+", member.replace("const ", ""))
        if type in structs and "*" not in member:
            found += (each._replace(name=f"{names[0]}." * prefixed + each.name) for each in fields(path, type))
        else:
            found += (Field(name, type, "*" in member) for name in names)
    return tuple(found)


ALIGNMENT = constants("kernels/base.h")["RL_ALIGNMENT"]
WEIGHTS_ALIGNMENT = constants("kernels/base.h")["RL_WEIGHTS_ALIGNMENT"]
