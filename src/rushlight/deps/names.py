"""The names of symbols and operators, and the patterns that pick them out."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import cast

from rushlight.errors import Error

ROOT = "__ROOT__"  # its edges are what the runtime itself may call
BASE = "__BASE__"  # in PyTorch's files, its edges are what every build needs

# A name, perhaps with a namespace and an overload, perhaps as the start of a schema.
_SCHEMA = re.compile(r"\s*((?:\w+::)?[A-Za-z_]\w*(?:\.\w+)?)\s*(?:\(.*->.*)?", re.DOTALL | re.ASCII)
_MANGLED = re.compile(r"_+[ZR]|\?")  # by C++, Rust and MSVC


@dataclass(frozen=True)
class Patterns:
    """`operator` is searched for in an operator's name, and the others in demangled symbols."""

    operator: Sequence[str] = (r"^\w+::\w+$",)
    register: Sequence[str] = (
        r"torch::Library::_(def|impl|fallback)\b",
        r"c10::RegisterOperators::(checkSchemaAndRegisterOp_|registerOp_)",
        r"c10::Dispatcher::register(Impl|Fallback)\(",
        r"^(aoti_)?torch_library_(def|impl)",
    )
    invoke: Sequence[str] = (r"c10::Dispatcher::find(Schema|SchemaOrThrow|Op)\b", r"^(aoti_)?torch_call_dispatcher$")
    root: Sequence[str] = (r"torch::jit::",)

    def __post_init__(self) -> None:
        for pattern in (*self.operator, *self.register, *self.invoke, *self.root):
            try:
                re.compile(pattern)
            except re.error as error:
                raise Error(f"{pattern!r} is not a regular expression: {error}") from error


def demangled(symbol: str) -> str:
    """A built folder has only C names, and so needs no demangler."""
    return (_demangler()(symbol) if _MANGLED.match(symbol) else None) or symbol


@cache
def _demangler() -> Callable[[str], str]:
    try:
        from pydemumble import demangle
    except ImportError as error:
        raise Error("reading C++ names needs pydemumble, which on Windows needs Python 3.12 or later") from error
    return cast(Callable[[str], str], demangle)


def without_parameters(function: str) -> str:
    return re.split(r"\((?!anonymous)|\.cold", function)[0]


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Tells whether any of the patterns is in a name, other than in the type of a parameter."""
    compiled = [re.compile(pattern) for pattern in patterns]

    def matches(name: str) -> bool:
        for pattern in compiled:
            match = pattern.search(name)
            while match and name.count("(", 0, match.start()) > name.count(")", 0, match.start()):
                match = pattern.search(name, match.start() + 1)
            if match:
                return True
        return False

    return matches


def name_in_schema(text: str) -> str | None:
    """`add.out(Tensor x) -> Tensor` gives `add.out`. Text that is neither a schema nor a name gives None."""
    match = _SCHEMA.fullmatch(text)
    return match[1] if match else None


def without_overload(name: str) -> str:
    return name.partition(".")[0] if "::" in name else name


def pytorch_spelling(operator: str) -> str:
    """`aten.add.Tensor`, as a program prints it, is `aten::add.Tensor` in PyTorch's files."""
    return operator if "::" in operator else operator.replace(".", "::", 1).removesuffix(".default")


def find_name(name: str, known: Collection[str], where: object) -> str:
    """What a user means. `aten::add.Tensor`, `aten.add.Tensor` and `add` all find `aten::add`."""
    name = name.strip()
    qualified, in_aten = pytorch_spelling(name.removeprefix("torch.ops.")), f"aten::{name}"
    for spelling in (name, qualified, without_overload(qualified), in_aten, without_overload(in_aten)):
        if spelling in known:
            return spelling
    by_lower_case = {each.lower(): each for each in sorted(known)}
    nearest = [by_lower_case[each] for each in get_close_matches(qualified.lower(), by_lower_case)]
    raise Error(f"{where} has no {name!r}" + (f": the nearest are {', '.join(nearest)}" if nearest else ""))
