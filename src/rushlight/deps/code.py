"""What a reader tells of compiled code, in terms that suit both LLVM IR and machine code."""

import re
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

from rushlight.deps.names import demangled
from rushlight.deps.search import Search
from rushlight.deps.symbols import SymbolGraph

_INITIALIZER = re.compile(r"_GLOBAL__sub_I_|__static_initialization_and_destruction|__cxx_global_var_init")
_SCHEMA_WORK = re.compile(r"inferFunctionSchema|infer_schema::")


class Parameter(NamedTuple):
    """Whatever the function's caller passes in this position."""

    position: int


@dataclass(frozen=True)
class MadeBy:
    """Whatever a function puts in the object that it returns or constructs."""

    function: int


@dataclass(frozen=True)
class Keyed:
    """A symbol that was handed over beside a dispatch key, as in torch::dispatch(key, kernel)."""

    key: int
    symbol: int


# What an argument may hold or point to. An int is a symbol, and a str is a string literal.
Origin = int | str | Parameter | Keyed
Origins = frozenset[Origin]
Made = Callable[[int], Iterable[int]]  # the symbols that MadeBy(function) stands for

STORE = -1  # stands for a callee that writes its second argument into its first


class Call(NamedTuple):
    callee: int
    arguments: tuple[Origins, ...]
    key: int | None = None  # the dispatch key that it is given, where that is certain


class Code(Protocol):
    graph: SymbolGraph

    def calls(self, function: int, callees: Container[int], registrars: Container[int]) -> list[Call]:
        """The function's calls to `callees`, in order, and its stores to variables. Some of the callees register."""

    def writers(self) -> Iterable[int]:
        """The functions that may store a function's address in a variable."""

    def is_variable(self, symbol: int) -> bool:
        """Whether the symbol is data that can change."""

    def contents(self, symbol: int) -> Sequence[int | str]:
        """The symbols and strings that a piece of data points to, in order. A function has none."""

    def virtual_functions(self, vtable: int) -> Mapping[int, Sequence[int]]:
        """The functions in each slot: one for each base class that has the slot."""

    def virtual_calls(self, function: int) -> Collection[int]:
        """The slots through which the function calls."""


def opens_library(symbol: str) -> bool:
    """Whether it is the constructor of torch::Library. The key is its fourth argument, counting the object."""
    return symbol.startswith(("_ZN5torch7LibraryC1ENS0_4Kind", "_ZN5torch7LibraryC2ENS0_4Kind"))


def key_in_optional(bits: int) -> int | None:
    """The flag of a std::optional<c10::DispatchKey> follows the key's 16 bits."""
    return bits & 0xFFFF if bits >> 16 == 1 else None


def is_initializer(symbol: str) -> bool:
    return _INITIALIZER.search(symbol) is not None


def may_make_a_kernel(symbol: str) -> bool:
    """PyTorch's own code wraps a kernel only in a template over it, and the rest of it deals in schemas and types."""
    if not symbol.startswith(("_ZN3c10", "_ZN5torch3jit", "_ZN5torch6schema")):
        return True
    name = demangled(symbol)
    if name == symbol:  # Only a template's name is too much for the demangler.
        return True
    return "<" in name.partition("(")[0] and not _SCHEMA_WORK.search(name)


def made_by(parts: Callable[[int], tuple[set[int], set[int]]]) -> Made:
    """What a function may put in the object that it makes: each address that it takes, itself or through calls.

    This is how a lambda is found, since only the template that wraps it ever names it. `parts` gives the functions
    that one calls, and the symbols whose addresses it takes.
    """
    parts = cache(parts)

    @cache
    def made(function: int) -> set[int]:
        helpers = Search(lambda each: parts(each)[0], [function]).reached
        return set[int]().union(*(parts(each)[1] for each in helpers))

    return made


def origins_among(values: Iterable[object], made: Made) -> Origins:
    """Each MadeBy gives what it stands for, and a reader's own kinds of value are left out."""
    origins: set[Origin] = set()
    for each in values:
        if isinstance(each, MadeBy):
            origins.update(made(each.function))
        elif isinstance(each, Origin):
            origins.add(each)
    return frozenset(origins)
