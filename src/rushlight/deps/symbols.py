"""The symbol graph, which is what every reader produces."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rushlight.deps.names import demangled
from rushlight.deps.search import Search, reversed_edges

_STANDARD_LIBRARY = re.compile(r"(?<=std::)(__1|__cxx11)::|\[abi:\w+\]")


class Registration(NamedTuple):
    operator: str | None  # with its overload; None for a fallback, which serves every operator
    key: str | None  # the dispatch key; None if there is none, or it is not known
    symbols: Sequence[int]


@dataclass
class SymbolGraph:
    """A symbol is a function or a piece of data. It is known by its number, since names repeat."""

    names: list[str] = field(default_factory=list)  # mangled
    references: dict[int, Sequence[int]] = field(default_factory=dict)
    exported: list[int] = field(default_factory=list)
    imported: list[int] = field(default_factory=list)
    registrations: list[Registration] = field(default_factory=list)
    invocations: dict[int, list[str]] = field(default_factory=dict)  # the operators that a symbol looks up
    warnings: list[str] = field(default_factory=list)

    def add_references(self, symbol: int, targets: Iterable[int]) -> None:
        self.references[symbol] = sorted({*self.references.get(symbol, ()), *targets})

    def leading_to(self, ends: Iterable[int]) -> "SymbolGraph":
        """The part of the graph from which one of `ends` can be reached."""
        kept = sorted(Search(reversed_edges(self.references).get, ends).reached)
        part = SymbolGraph()
        part._append(self, kept)
        return part

    def _append(self, other: "SymbolGraph", kept: Sequence[int]) -> None:
        new = {symbol: number for number, symbol in enumerate(kept, len(self.names))}

        def renumbered(symbols: Iterable[int]) -> list[int]:
            return [new[symbol] for symbol in symbols if symbol in new]

        self.names += [other.names[symbol] for symbol in kept]
        self.references |= {new[symbol]: renumbered(other.references.get(symbol, ())) for symbol in kept}
        self.exported += renumbered(other.exported)
        self.imported += renumbered(other.imported)
        self.registrations += [each._replace(symbols=renumbered(each.symbols)) for each in other.registrations]
        self.invocations |= {new[symbol]: names for symbol, names in other.invocations.items() if symbol in new}
        self.warnings += other.warnings


def linked(graphs: Sequence[SymbolGraph]) -> SymbolGraph:
    """One graph, in which each import leads to what the others export under its name."""
    if len(graphs) == 1:
        return graphs[0]
    whole = SymbolGraph()
    for graph in graphs:
        whole._append(graph, range(len(graph.names)))
    definitions = defaultdict(list)
    for symbol in whole.exported:
        definitions[_portable(whole.names[symbol])].append(symbol)
    for symbol in whole.imported:
        whole.add_references(symbol, definitions.get(_portable(whole.names[symbol]), ()))
    return whole


def _portable(symbol: str) -> str:
    """Sources are compiled against libc++ here, and PyTorch's wheel was against libstdc++."""
    return _STANDARD_LIBRARY.sub("", demangled(symbol))
