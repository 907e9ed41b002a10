"""The symbols of some LLVM modules, joined by name as a linker would join them."""

import re
from collections.abc import Container, Iterable
from typing import NamedTuple

from rushlight.deps.code import Call, made_by, may_make_a_kernel
from rushlight.deps.llvm.syntax import CALLED, GLOBAL, NAME, TAKEN, string_in
from rushlight.deps.llvm.values import Scope, calls_in
from rushlight.deps.symbols import SymbolGraph

_DEFINITION = re.compile(
    rf"^@(?P<data>{NAME}) = (?P<data_words>.*?)\b(?P<kind>global|constant|alias|ifunc) (?P<value>.*)"
    rf"|^declare [^@\n]*@(?P<declared>{NAME})"
    rf"|^define (?P<words>[^@\n]*)@(?P<function>{NAME})(?P<parameters>.*)\n(?P<body>(?:[^}}\n].*\n|\n)*)",
    re.MULTILINE,
)
_IS_LOCAL = re.compile(r"(private|internal) ")
_IS_ELSEWHERE = re.compile(r"(external|extern_weak) ")
_RETURNED = re.compile(rf"^  ret ptr @({NAME})", re.MULTILINE)
_LOADED = re.compile(rf"(%{NAME}) = load ptr, ptr (%{NAME})")
_ELEMENT = re.compile(rf"(%{NAME}) = getelementptr [a-z ]*(ptr|i8), ptr %{NAME}, i64 (\d+)")
_CALLED_POINTER = re.compile(rf" (%{NAME})\(")


class _Definition(NamedTuple):
    symbols: dict[str, int]  # what each name means in its module
    text: str
    parameters: str | None = None  # None for data

    def named(self, pattern: re.Pattern[str]) -> list[int]:
        return [self.symbols[name] for name in pattern.findall(self.text) if name in self.symbols]


class Modules:
    def __init__(self, texts: Iterable[str]) -> None:
        self.graph = SymbolGraph()
        self._shared: dict[str, int] = {}
        self._definitions: dict[int, _Definition] = {}
        self._strings: dict[int, str] = {}
        self._variables: set[int] = set()
        self._made_by = made_by(self._parts)
        for text in texts:
            self._add(text)
        self.graph.exported = [symbol for symbol in self._shared.values() if symbol in self._definitions]
        self.graph.imported = [symbol for symbol in self._shared.values() if symbol not in self._definitions]

    def _add(self, text: str) -> None:
        symbols: dict[str, int] = {}
        defined: dict[int, _Definition] = {}
        for match in _DEFINITION.finditer(text):
            name = match["data"] or match["declared"] or match["function"]
            words = match["data_words"] or match["words"] or ""
            symbol = symbols[name] = self._symbol(name, is_local=bool(_IS_LOCAL.match(words)))
            if match["function"]:
                defined[symbol] = _Definition(symbols, match["body"], match["parameters"])
            elif match["data"] and not _IS_ELSEWHERE.match(words):
                defined[symbol] = _Definition(symbols, match["value"])
                if (string := string_in(match["value"])) is not None:
                    self._strings[symbol] = string
                elif match["kind"] == "global" and not name.startswith("_ZGV"):  # That is a static's guard.
                    self._variables.add(symbol)
        for symbol, definition in defined.items():
            self._definitions.setdefault(symbol, definition)
            if symbol not in self._strings:
                self.graph.add_references(symbol, definition.named(GLOBAL))

    def _symbol(self, name: str, is_local: bool) -> int:
        symbol = len(self.graph.names) if is_local else self._shared.setdefault(name, len(self.graph.names))
        if symbol == len(self.graph.names):
            self.graph.names.append(name.strip('"'))
        return symbol

    def _function(self, symbol: int) -> _Definition:
        """One with an empty body stands for data, and for a function that is only declared."""
        definition = self._definitions.get(symbol)
        return definition if definition and definition.parameters else _Definition({}, "", "()")

    def calls(self, function: int, callees: Container[int], registrars: Container[int]) -> list[Call]:
        symbols, body, parameters = self._function(function)
        scope = Scope(symbols, self.graph.names, self._strings, self._variables, self._made_by, self._returned)
        return calls_in(function, parameters or "()", body, scope, callees, registrars)

    def _returned(self, function: int) -> list[int]:
        return self._function(function).named(_RETURNED)

    def _parts(self, function: int) -> tuple[set[int], set[int]]:
        if not may_make_a_kernel(self.graph.names[function]):
            return set(), set()
        definition = self._function(function)
        if not definition.text:  # A constructor is often an alias of its other form.
            return set(self.graph.references.get(function, ())), set()
        return set(definition.named(CALLED)), set(definition.named(TAKEN)) - self._variables - self._strings.keys()

    def writers(self) -> list[int]:
        references = self.graph.references
        users = {symbol for symbol, targets in references.items() if not self._variables.isdisjoint(targets)}
        getters = {symbol for symbol in users if self._returned(symbol)}
        return sorted(users | {symbol for symbol, targets in references.items() if not getters.isdisjoint(targets)})

    def is_variable(self, symbol: int) -> bool:
        return symbol in self._variables

    def contents(self, symbol: int) -> list[int | str]:
        data = self._definitions.get(symbol)
        if data is None or data.parameters or self.graph.names[symbol].startswith(("_ZTV", "_ZTI")):
            return []
        return [self._strings.get(each, each) for each in data.named(GLOBAL)]

    def virtual_functions(self, vtable: int) -> dict[int, list[int]]:
        """A class with several bases has a table for each, which starts with an offset and the type."""
        functions: dict[int, list[int]] = {}
        symbols, text, _ = self._definitions.get(vtable) or _Definition({}, "")
        for table in text.split(" [ptr ")[1:]:
            for slot, entry in enumerate(table.split(", ptr ")[2:]):
                functions.setdefault(slot, []).extend(_Definition(symbols, entry).named(GLOBAL))
        return functions

    def virtual_calls(self, function: int) -> set[int]:
        body = self._function(function).text
        loads = dict(_LOADED.findall(body))
        slots = {name: int(index) // (8 if type == "i8" else 1) for name, type, index in _ELEMENT.findall(body)}
        entries = [loads[callee] for callee in _CALLED_POINTER.findall(body) if callee in loads]
        return {slots.get(entry, 0) for entry in entries if entry in slots or entry in loads}
