"""Reads a built folder: its operators and their decompositions from the manifest, and the rest from its C."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from rushlight.deps.graph import Graph
from rushlight.deps.llvm.modules import Modules
from rushlight.deps.names import ROOT, find_name, pytorch_spelling, without_overload
from rushlight.deps.search import Search
from rushlight.deps.shared_runtime import ACTIVATE, CALCULATE, LOOP, RuntimeOperators
from rushlight.errors import Error
from rushlight.loader.folder import MANIFEST, file_in, reading
from rushlight.machine.instruction_sets import without_variant
from rushlight.toolchain.bitcode import ir_with_flags
from rushlight.toolchain.compiler import target_flags
from rushlight.toolchain.targets import Target, described_target

# Intrinsics, which become instructions, and the compiler's names for literals.
_NO_SYMBOL = re.compile(r"_|llvm\.|\.|v\w+_[fsu]\d+$|wasm_")
# These switch between all of a library's kernels or activations. The manifest says which one each operator picks.
_SWITCHES = ("rl_dispatch", "rl_activation", CALCULATE, "rl_table")
_SELECTION = "the operators that the runtime was built for"


class Use(NamedTuple):
    place: str
    chain: list[str]  # the operator that the model calls, then each that it was decomposed into
    symbols: list[str]  # the kernels that compute the last of them


class Reason(NamedTuple):
    place: str
    chain: list[str]  # operators, then symbols
    other_places: int = 0
    has_code: bool = True


def source_symbols(source: Path, target: Target) -> tuple[dict[str, set[str]], list[str]]:
    """What each symbol refers to, and the exported ones. The copies of a kernel at each variant count as one."""
    flags = ["-ffreestanding", "-nostdinc", "-DRL_LEAVE_OUT_WEIGHTS", *target_flags(target), "-O0"]
    graph = Modules([ir_with_flags(source, flags)]).graph
    names = {symbol: without_variant(name) for symbol, name in enumerate(graph.names) if not _NO_SYMBOL.match(name)}
    references: dict[str, set[str]] = {name: set() for name in names.values()}
    for symbol, name in names.items():
        references[name] |= {names[each] for each in graph.references.get(symbol, ()) if each in names}
    return references, [names[symbol] for symbol in graph.exported if symbol in names]


class BuiltFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with reading(folder) as manifest:
            if not manifest.keys() & {"operators", "runtime"}:
                raise Error(f"{folder / MANIFEST} does not list its operators: build the model again")
            source, target = file_in(folder, f"{manifest['name']}.c"), described_target(manifest["target"])
            self._references, self._exported = source_symbols(source, target)
        self._uses = list(map(_use_in_model, manifest.get("operators", ())))
        self._runtime = RuntimeOperators(manifest["runtime"]) if "runtime" in manifest else None
        self._uses += _uses_of_runtime(self._runtime) if self._runtime else []
        steps = (step for entry in manifest["entries"].values() for step in entry["steps"])
        self._leaders = {(pytorch_spelling(step["operator"]), step["kernel"]) for step in steps}
        self._kernels = {kernel for _, kernel in self._leaders}
        self._picked = {symbol for use in self._uses for symbol in use.symbols}

    def _without_switches(self, symbol: str) -> Collection[str]:
        """Every layer can call the activations, but needs them only if one is fused into it."""
        return self._references.get(symbol, set()) - (self._picked if symbol in _SWITCHES else {ACTIVATE})

    def graph(self, with_paths: bool = False) -> Graph:
        """Operators lead to operators and kernels, and those to helpers. The root is the library's own code."""
        edges = {name: set(self._without_switches(name)) for name in self._references} | {ROOT: set(self._exported)}
        if self._runtime:
            edges |= {operator: set(callees) for operator, callees in self._runtime.callees.items()}
            edges[ROOT] |= self._references.keys() & {ACTIVATE}
        for use in self._uses:
            operators = list(map(without_overload, use.chain))
            for operator, callees in zip(operators, [*([each] for each in operators[1:]), use.symbols], strict=True):
                edges.setdefault(operator, set()).update(callees)
        return {
            name: {callee: [name, callee] if with_paths else [] for callee in callees}
            for name, callees in edges.items()
        }

    def why(self, name: str) -> Reason:
        operators = {operator for use in self._uses for operator in use.chain}
        operators |= set(map(without_overload, operators))
        name = find_name(name, operators | self._references.keys(), self._folder)
        return self._why_operator(name) if name in operators else self._why_symbol(name)

    def _why_operator(self, name: str) -> Reason:
        if self._runtime:
            chain = self._runtime.chain_to(name) + self._runtime.chain_on(name)
            return Reason(_SELECTION, [*chain, ", ".join(self._runtime.functions[chain[-1]]) or LOOP])
        uses = [use for use in self._uses if name in (*use.chain, *map(without_overload, use.chain))]
        use = min(uses, key=lambda use: (not use.symbols, -len(use.chain)))
        chain = [*use.chain, ", ".join(use.symbols)] if use.symbols else use.chain
        return Reason(use.place, chain, len({each.place for each in uses}) - 1, has_code=bool(use.symbols))

    def _why_symbol(self, name: str) -> Reason:
        chains = [(use, Search(self._without_switches, use.symbols).chain([name])) for use in self._uses]
        if chains := [(use, chain) for use, chain in chains if chain]:
            # A layer has a better claim to its kernel than what was fused into it.
            use, chain = min(
                chains, key=lambda pair: (len(pair[1]), (pair[0].chain[-1], pair[1][0]) not in self._leaders)
            )
            # In a use's symbols, each helper comes after the kernel that calls it.
            kernels = [each for each in use.symbols[: use.symbols.index(chain[0]) + 1] if each in self._kernels]
            chain = list(dict.fromkeys(kernels[-1:] + chain))
            return Reason(use.place, use.chain + chain, len({each.place for each, _ in chains}) - 1)
        return Reason("the library's own code", Search(self._references.get, self._exported).chain([name]) or [name])


def _use_in_model(row: dict[str, Any]) -> Use:
    module = f"module {row['module']!r}" if row["module"] else "the top module"
    place = f"{module} ({row['file']}:{row['line']})" if row["file"] else module
    return Use(place, list(map(pytorch_spelling, row["chain"])), row["symbols"])


def _uses_of_runtime(runtime: RuntimeOperators) -> list[Use]:
    """The shortest chains first, since the first of equally good reasons is given."""
    uses = [
        Use(_SELECTION, runtime.chain_to(operator), [each for name in functions for each in runtime.with_checks(name)])
        for operator, functions in runtime.functions.items()
    ]
    return sorted(uses, key=lambda use: len(use.chain))
