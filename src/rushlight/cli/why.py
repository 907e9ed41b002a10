"""`rushlight why`."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rushlight.cli.console import out
from rushlight.errors import Error


def why(
    operator: Annotated[str, Argument(metavar="OP", help="An operator, as in aten::add or aten.add.Tensor.")],
    source: Annotated[Path, Argument(metavar="GRAPH", help="A graph that `deps` or PyTorch wrote.")],
    starts: Annotated[
        list[str] | None, Option("--from", metavar="OP", help="Where the chain starts: an operator, or __ROOT__.")
    ] = None,
) -> None:
    """Print the chain that brings in an operator."""
    from rushlight.deps.graph import shortest_chain
    from rushlight.deps.graph_files import read_graph
    from rushlight.deps.names import find_name

    graph = read_graph(source)
    if not starts:
        raise Error("say where the chain starts, with --from OP or --from __ROOT__")
    end, *beginnings = (find_name(name, graph, source) for name in (operator, *starts))
    chain = shortest_chain(graph, beginnings, end)
    if not chain:
        raise Error(f"in {source}, nothing leads from {' or '.join(beginnings)} to {end}")
    out.print(chain[0])
    for caller, callee in pairwise(chain):
        for function in graph[caller][callee][1:-1]:
            out.print(f"    {function}")
        out.print(f"-> {callee}")
