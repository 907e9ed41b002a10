"""Adds one model to a listing: the operators that it calls, and their closure."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import torch

from rushlight.deps.graph import Graph, closure
from rushlight.ir.program import Program
from rushlight.runtime.selection.listing import Listing
from rushlight.runtime.selection.names import INEXACT, INTEGRALS, name_of
from rushlight.runtime.selection.needs import needs_of
from rushlight.runtime.selection.roots import roots_of
from rushlight.runtime.selection.torchscript import TRACED_FROM


@dataclass(frozen=True)
class Calls:
    """The operators of one model as it spells them, each with its dtypes."""

    model: str
    dtypes: Mapping[str, frozenset[torch.dtype]]
    knows_overloads: bool = True

    @classmethod
    def of_program(cls, model: str, program: Program) -> "Calls":
        dtypes: dict[str, frozenset[torch.dtype]] = defaultdict(frozenset)
        for root in roots_of(program):
            dtypes[root.as_called] |= root.dtypes
        return cls(model, dtypes)

    @classmethod
    def of_names(cls, model: str, names: set[str]) -> "Calls":
        return cls(model, dict.fromkeys(names, INEXACT), knows_overloads=False)


def add_with_own_closure(listing: Listing, calls: Calls) -> None:
    meant = {each: dtypes for name, dtypes in calls.dtypes.items() for each in TRACED_FROM.get(name, ())}
    needs = needs_of({**meant, **calls.dtypes})
    reached = {callee for callees in needs.graph.values() for callee in callees} & needs.operators.keys()
    _add_roots(listing, calls)
    listing.add(calls.model, reached | meant.keys(), all_overloads=True)
    for name, dtypes in needs.operators.items():  # Integers go without saying.
        listing.add_dtypes(name, dtypes - INTEGRALS or {torch.int64})


def add_with_closure_in(graph: Graph, with_runtime: bool, listing: Listing, calls: Calls) -> None:
    _add_roots(listing, calls)
    listing.add(calls.model, closure(graph, map(name_of, calls.dtypes), with_runtime), all_overloads=True)


def _add_roots(listing: Listing, calls: Calls) -> None:
    listing.add(calls.model, calls.dtypes, are_roots=True, all_overloads=not calls.knows_overloads)
    for name, dtypes in calls.dtypes.items():
        listing.add_dtypes(name, dtypes)
