"""The operator graph: which operators each one may call."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import groupby

from rushlight.deps.backends import kernels_by_operator
from rushlight.deps.names import BASE, ROOT, Patterns, demangled, matcher, without_overload, without_parameters
from rushlight.deps.pytorch import is_bookkeeping, may_call_unseen
from rushlight.deps.search import Search
from rushlight.deps.symbols import SymbolGraph

# For each operator, those that it calls, each with a chain of functions that shows how, or with an empty one.
Graph = dict[str, dict[str, list[str]]]


def operator_graph(
    symbols: SymbolGraph,
    patterns: Patterns,
    backends: Collection[str] | None = None,
    with_paths: bool = False,
    progress: Callable[[float], None] = lambda done: None,
) -> Graph:
    """Edges are direct: a search from an operator's kernels ends wherever another operator is looked up."""
    is_operator, is_root = matcher(patterns.operator), matcher(patterns.root)
    symbols = symbols.leading_to(symbols.invocations)
    names = [demangled(name) for name in symbols.names]
    references = {symbol: each for symbol, each in symbols.references.items() if not is_bookkeeping(names[symbol])}
    invoked = {
        symbol: set(filter(is_operator, map(without_overload, each))) for symbol, each in symbols.invocations.items()
    }
    registered = kernels_by_operator(symbols.registrations, backends)
    starts = {name: kernels for name, kernels in registered.items() if is_operator(name)}
    starts[ROOT] = {symbol for symbol, name in enumerate(names) if is_root(name)}

    graph: Graph = {name: {} for callees in invoked.values() for name in callees}
    for done, (name, kernels) in enumerate(starts.items()):
        progress(done / len(starts))
        search = Search(references.get, kernels)
        callers = defaultdict(list)
        for symbol in search.reached & invoked.keys():
            for callee in invoked[symbol]:
                callers[callee].append(symbol)
        graph[name] = {callee: [] for callee in callers}
        for callee, ends in callers.items() if with_paths else ():
            # An import and its definition have one name, and so have the forms of a constructor.
            functions = groupby(names[symbol] for symbol in search.chain(ends))
            graph[name][callee] = [name, *(function for function, _ in functions), callee]
    return graph


def unseen_callees(symbols: SymbolGraph) -> list[str]:
    """The functions of libtorch that call operators, and that the inputs use but do not hold."""
    names = (demangled(symbols.names[symbol]) for symbol in symbols.imported if not symbols.references.get(symbol))
    return sorted({without_parameters(name) for name in names if may_call_unseen(name)})


def closure(graph: Graph, operators: Iterable[str], with_runtime: bool = False) -> set[str]:
    """All that the operators may come to call. One of them is in it only if it is called in its turn."""
    starts = [*operators, BASE, *([ROOT] if with_runtime else [])]
    reached = Search(graph.get, (callee for start in starts for callee in graph.get(start, ()))).reached
    return {name for name in reached if "::" in name}  # A built folder's graph has C symbols too.


def united(graphs: Iterable[Graph]) -> Graph:
    whole: Graph = {}
    for graph in graphs:
        for name, callees in graph.items():
            whole[name] = callees | whole.get(name, {})
    return whole


def shortest_chain(graph: Graph, starts: Collection[str], end: str) -> list[str]:
    """Both ends are included. Where no start leads to `end`, it may still be among what every build needs."""
    return Search(graph.get, starts).chain([end]) or Search(graph.get, [BASE]).chain([end])


def closed(graph: Graph) -> Graph:
    """An edge for every chain of edges. An operator depends on itself only if it lies on a cycle."""
    whole: Graph = {}
    for name, callees in graph.items():
        search, with_paths = Search(graph.get, callees), any(callees.values())
        whole[name] = {
            end: _path_along(graph, [name, *search.chain([end])]) if with_paths else [] for end in search.reached
        }
    return whole


def _path_along(graph: Graph, operators: list[str]) -> list[str]:
    """The operators of a chain, with the functions between them where the graph has those."""
    path = operators[:1]
    for callee in operators[1:]:
        path += [*graph[path[-1]][callee][1:-1], callee]
    return path
