"""The one graph search. It serves symbols and operators alike."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Generic, TypeVar

Node = TypeVar("Node", int, str)


class Search(Generic[Node]):
    """Breadth first, a whole level at a time, which leaves the inner loop to the set type."""

    def __init__(self, successors: Callable[[Node], Collection[Node] | None], starts: Iterable[Node]) -> None:
        self._successors: Callable[[Node], Collection[Node] | None] = successors
        self._levels: list[set[Node]] = []
        self.reached: set[Node] = set()
        level = set(starts)
        while level:
            self._levels.append(level)
            self.reached |= level
            level = set[Node]().union(*filter(None, map(successors, level))) - self.reached

    def chain(self, ends: Collection[Node]) -> list[Node]:
        """A shortest way from a start to any of `ends`, both included, or [] if there is none.

        Of several, it is always the same one, so that two graphs can be compared line by line.
        """
        for depth, level in enumerate(self._levels):
            if found := level.intersection(ends):
                chain = [min(found)]
                for before in reversed(self._levels[:depth]):
                    chain.append(min(node for node in before if chain[-1] in (self._successors(node) or ())))
                return chain[::-1]
        return []


def reversed_edges(edges: Mapping[Node, Collection[Node]]) -> dict[Node, list[Node]]:
    sources: dict[Node, list[Node]] = defaultdict(list)
    for source, targets in edges.items():
        for target in targets:
            sources[target].append(source)
    return dict(sources)
