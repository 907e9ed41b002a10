"""`rushlight why`."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rushlight.cli.console import out
from rushlight.errors import Error


def why(
    name: Annotated[str, Argument(metavar="OP", help="An operator, as in aten::add, or a symbol of a built library.")],
    source: Annotated[Path, Argument(metavar="DIR|GRAPH", help="A built folder, or a graph from `deps` or PyTorch.")],
    starts: Annotated[
        list[str] | None, Option("--from", metavar="OP", help="Where the chain starts in a graph. May be __ROOT__.")
    ] = None,
) -> None:
    """Print the chain that brings in an operator or a symbol."""
    if source.is_dir() and starts:
        raise Error("--from is for a graph: in a built folder, a chain starts from the model's own line")
    for line in _in_folder(name, source) if source.is_dir() else _in_graph(name, source, starts or []):
        out.print(line)


def _in_graph(name: str, path: Path, starts: list[str]) -> Iterator[str]:
    from rushlight.deps.graph import shortest_chain
    from rushlight.deps.graph_files import read_graph
    from rushlight.deps.names import find_name

    graph = read_graph(path)
    if not starts:
        raise Error("say where the chain starts, with --from OP or --from __ROOT__")
    end, *beginnings = (find_name(each, graph, path) for each in (name, *starts))
    chain = shortest_chain(graph, beginnings, end)
    if not chain:
        raise Error(f"in {path}, nothing leads from {' or '.join(beginnings)} to {end}")
    yield chain[0]
    for caller, callee in pairwise(chain):
        yield from (f"    {function}" for function in graph[caller][callee][1:-1])
        yield f"-> {callee}"


def _in_folder(name: str, folder: Path) -> Iterator[str]:
    from rushlight.deps.built import BuiltFolder

    reason = BuiltFolder(folder).why(name)
    yield reason.place
    yield from (f"-> {each}" for each in reason.chain)
    if not reason.has_code:
        yield "It has no code of its own: it is a view, or was folded or merged into another."
    if reason.other_places:
        yield f"{reason.other_places} more {'place needs' if reason.other_places == 1 else 'places need'} it."
