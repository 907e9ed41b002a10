"""The runs of a graph's cards that can collapse into one.

A group's cards are neighbours in the program's order, so collapsing it never makes a cycle.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from math import ceil

from rushlight.page.cards import Card

# A column of this many cards still fits a laptop's screen. A longer one is cut into this many ranges.
_MOST_PARTS, _RANGES = 8, 5
_SHORTEST_RUN = 3


@dataclass
class Group:
    """The cards from `start` up to `end`: those of one module, or with no `module`, a range of a long module's parts.

    `groups` are those inside it.
    """

    start: int
    end: int
    label: str
    module: str | None = None
    groups: list["Group"] = field(default_factory=list)

    @property
    def is_card(self) -> bool:
        return self.end - self.start == 1


def groups_of(cards: Sequence[Card], module: str) -> list[Group]:
    """Also labels each card with its module's path, from the innermost module that is drawn around it."""
    calls = [number for number, card in enumerate(cards) if card.callee]
    return _groups_in(cards, calls, module) if calls else []


def _groups_in(cards: Sequence[Card], numbers: Sequence[int], module: str) -> list[Group]:
    parts = list(_parts(cards, numbers, module))
    if len(parts) > _MOST_PARTS and not all(part.is_card for part in parts):
        parts = list(_with_runs_joined(parts))
    return _in_ranges(parts)


def _parts(cards: Sequence[Card], numbers: Sequence[int], module: str) -> Iterator[Group]:
    """A group for each submodule, and for each call of the module's own. One that holds them all is passed over."""
    paths = {number: _names(cards[number].module) for number in numbers}
    depth = len([*takewhile(lambda names: len(set(names)) == 1, zip(*paths.values(), strict=False))])
    for name, found in groupby(numbers, lambda number: paths[number][depth : depth + 1]):
        run = list(found)
        if name and len(run) > 1:
            path = ".".join(paths[run[0]][: depth + 1])
            yield Group(run[0], run[-1] + 1, _relative(path, module), path, _groups_in(cards, run, path))
            continue
        for number in run:
            card = cards[number]
            card.label = _relative(card.module, module) + card.label
            yield Group(number, number + 1, card.label if name else card.title)


def _with_runs_joined(parts: Sequence[Group]) -> Iterator[Group]:
    """The calls between submodules, such as those that make an attention mask, go together."""
    for are_cards, found in groupby(parts, lambda part: part.is_card):
        run = list(found)
        yield from [_range(run)] if are_cards and len(run) >= _SHORTEST_RUN else run


def _in_ranges(parts: Sequence[Group]) -> list[Group]:
    if len(parts) > _MOST_PARTS:
        size = ceil(len(parts) / _RANGES)
        parts = [_range(parts[start : start + size]) for start in range(0, len(parts), size)]
    return [part for part in parts if not part.is_card]


def _range(parts: Sequence[Group]) -> Group:
    first, last = parts[0], parts[-1]
    label = f"{first.label.partition(' … ')[0]} … {last.label.rpartition(' … ')[2]}"
    return first if first is last else Group(first.start, last.end, label, groups=_in_ranges(parts))


def _names(path: str) -> list[str]:
    return path.split(".") if path else []


def _relative(path: str, outer: str) -> str:
    return "" if path == outer else path.removeprefix(f"{outer}.")
