"""A dynamic size keeps the name of its Dim. That name is a parameter in C and C++, and a word in a program's text."""

import re
from collections.abc import Collection
from typing import Any

import sympy

from rushlight.torch_api import ConstantSource, source_name

# Keywords and lower-case macros of C and C++, the generated function's own variables, and words of the text form.
_RESERVED = """
    alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class co_await co_return co_yield
    compl complex concept const const_cast consteval constexpr constinit continue decltype default delete do double
    dynamic_cast else enum errno explicit export extern false far float for friend goto i386 if imaginary inline int
    interface linux long math_errhandling mutable namespace near new noexcept noreturn not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed sizeof small static
    static_assert static_cast stderr stdin stdout struct switch template this thread_local throw true try typedef typeid
    typename typeof typeof_unqual union unix unsigned using virtual void volatile while xor xor_eq
    context slots status
    device fn inf nan
""".split()  # noqa: SIM905
_GENERATED = re.compile(r"(in|out|rl|size\d+)_.*|in|out|.*_t|(n|t|u|remainder)\d+")
_LOWER_CASE_WORDS = re.compile(r"[a-z][A-Za-z0-9]*(_[a-z0-9]+)*")


def dimension_name(shapes: Any, symbol: sympy.Symbol, taken: Collection[str]) -> str:
    """`shapes` is export's ShapeEnv."""
    return usable_name(_given_name(shapes, symbol), taken)


def usable_name(given: str, taken: Collection[str]) -> str:
    """A name that C might misread gets a prefix: capitals are often macros."""
    is_safe = _LOWER_CASE_WORDS.fullmatch(given) and not _GENERATED.fullmatch(given) and given not in _RESERVED
    name = given if is_safe else f"n_{given}"
    is_usable = re.fullmatch(r"[A-Za-z0-9]+(_[A-Za-z0-9]+)*", given) and name not in taken
    return name if is_usable else f"n{len(taken)}"


def give_name(shapes: Any, symbol: sympy.Symbol, name: str) -> None:
    shapes.source_name_to_debug_name[source_name(shapes.var_to_sources[symbol][0])] = name


def _given_name(shapes: Any, symbol: sympy.Symbol) -> str:
    """An archive has lost it. A Dim that occurs only in sizes such as 2 * d is a source of its own."""
    for source in shapes.var_to_sources.get(symbol, ()):
        own = source_name(source) if isinstance(source, ConstantSource) and source_name(source) != symbol.name else ""
        if (name := str(shapes.source_name_to_debug_name.get(source_name(source), own))).isidentifier():
            return name
    return ""
