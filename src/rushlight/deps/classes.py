"""Follows virtual calls on objects that were made elsewhere, such as the packed weights of a quantized layer.

An object that a kernel makes for itself needs none of this, since its constructor refers to its vtable.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from rushlight.deps.code import Code
from rushlight.deps.names import demangled
from rushlight.deps.search import Search
from rushlight.deps.symbols import SymbolGraph

# Nearly every function mentions one of these libraries' classes, so they are followed only where they carry weights.
_FRAMEWORK = ("std::", "c10::", "c10d::", "torch::", "at::", "caffe2::", "__cxxabiv1::")
_HOLDER, _QUANTIZER = "torch::CustomClassHolder", "at::Quantizer"


def link_virtual_calls(code: Code, callers: Mapping[int, Sequence[int]]) -> None:
    """A call through a slot, in a function that deals with a class, may reach that slot of any subclass."""
    graph = code.graph
    vtables = _vtables_by_base(graph, Search(callers.get, graph.invocations).reached)
    if not vtables:
        return
    mention = re.compile(rf"(?<![\w:])({'|'.join(map(re.escape, vtables))})(?!\w)")
    identifier = re.compile("|".join({re.escape(base.partition("<")[0].rpartition("::")[2]) for base in vtables}))
    users: dict[str, set[int]] = defaultdict(set)
    for symbol, name in enumerate(graph.names):
        for base in mention.findall(demangled(name)) if identifier.search(name) else ():
            users[base] |= {symbol, *callers.get(symbol, ())}
    slots_of = cache(code.virtual_calls)
    for base, functions in users.items():
        tables = [code.virtual_functions(vtable) for vtable in vtables[base]]
        for function in filter(slots_of, functions):
            targets = (each for slot in slots_of(function) for table in tables for each in table.get(slot, ()))
            graph.add_references(function, targets)


def _vtables_by_base(graph: SymbolGraph, useful: set[int]) -> dict[str, list[int]]:
    """The useful vtables of each class and its subclasses. A vtable refers to its type, and a type to its bases."""

    def types(symbol: int) -> list[int]:
        return [each for each in graph.references.get(symbol, ()) if graph.names[each].startswith("_ZTI")]

    def name(type: int) -> str:
        return demangled(graph.names[type]).removeprefix("typeinfo for ")

    @cache
    def is_followed(type: int) -> bool:
        holds_weights = name(type).startswith("at::") and _HOLDER in map(name, Search(types, [type]).reached)
        return holds_weights or name(type) == _QUANTIZER or not name(type).startswith(_FRAMEWORK)

    vtables = defaultdict(list)
    for vtable in sorted(symbol for symbol in useful if graph.names[symbol].startswith("_ZTV")):
        for base in filter(is_followed, Search(types, types(vtable)).reached):
            vtables[name(base)].append(vtable)
    return vtables
