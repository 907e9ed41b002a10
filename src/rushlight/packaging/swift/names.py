"""A model's names and texts, as Swift can take them."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files
from typing import NamedTuple, Self

from rushlight.errors import Error
from rushlight.packaging.names import camel_case, pascal_case

TEMPLATES = files(__package__).joinpath("templates")

_KEYWORDS = """
    Any Protocol Self Type any as associatedtype await borrowing break case catch class consuming continue default defer
    deinit do each else enum extension fallthrough false fileprivate for func guard if import in init inout internal is
    isolated let nil operator precedencegroup private protocol public repeat rethrows return self some static struct
    subscript super switch throw throws true try typealias var where while
""".split()  # noqa: SIM905
# Modules that Foundation brings in. A Mac's file system does not tell them from the same in another case.
_SYSTEM_MODULES = {"swift", "foundation", "corefoundation", "darwin", "dispatch", "objectivec", "combine", "os", "xpc"}
# The package uses these without naming them, or an app would lose them.
_STANDARD_TYPES = re.compile(r"U?Int\d*|Double|Optional|Dictionary|Error|Data|Date|Set|Result")


@cache
def _types_in_templates() -> frozenset[str]:
    code = (re.sub(r'//.*|".*"', "", each.read_text(encoding="utf-8")) for each in TEMPLATES.iterdir())
    return frozenset(name for text in code for name in re.findall(r"\b[A-Z]\w*", text))


def _is_taken(name: str) -> bool:
    return name in _KEYWORDS or name in _types_in_templates() or bool(_STANDARD_TYPES.fullmatch(name))


class Names(NamedTuple):
    module: str  # the build's own name
    model: str  # the class

    @classmethod
    def of(cls, name: str) -> Self:
        if _is_taken(name) or name.lower() in _SYSTEM_MODULES:
            raise Error(f"`import {name}` cannot be a model, as Swift has that name already: build with another --name")
        model = pascal_case(name)
        return cls(name, model + "Model" * (_is_taken(model) or model.lower() in _SYSTEM_MODULES))

    @property
    def c_module(self) -> str:
        return f"C{self.model}"


def identifiers(names: Iterable[str], noun: str, taken: Collection[str] = ()) -> list[str]:
    """Distinct, and in camel case."""
    found: list[str] = []
    for name in names:
        identifier = camel_case(name, noun)
        while identifier in (*found, *taken, *_KEYWORDS):
            identifier += "_"
        found.append(identifier)
    return found


def literal(text: str) -> str:
    whole = text.encode(errors="replace").decode()  # Swift has no lone surrogates.
    return '"' + re.sub(r'[^ -~]|["\\]', lambda odd: f"\\u{{{ord(odd[0]):x}}}", whole) + '"'
