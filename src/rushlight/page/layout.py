"""Lays a graph out in layers, from top to bottom, in about linear time.

The steps are Sugiyama's: rank the nodes, order each layer, place it, and route the edges. All the edges from one node
share one lane through the layers that they pass, so a mask that every layer reads is one line and not hundreds.
"""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

_LAYER_GAP, _NODE_GAP, _LANE_GAP, _PORT_GAP, _STUB = 34, 24, 18, 16, 16
_MOST_LANE_SLOTS = 50_000  # Many long edges would take quadratic time. The longest are cut, and drawn as stubs.


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class Edge(NamedTuple):
    """A line through `points`. It starts where the last edge from the same source left their lane."""

    source: int
    target: int
    points: list[tuple[int, int]]
    is_cut: bool = False


@dataclass(eq=False)
class _Slot:
    """A node, or one layer of a lane, which has no width. `x` is its middle."""

    rank: int
    width: int = 0
    height: int = 0
    x: int = 0
    place: int = 0
    above: list[_Slot] = field(default_factory=list)
    below: list[_Slot] = field(default_factory=list)

    def lead_to(self, lower: _Slot) -> None:
        self.below.append(lower)
        lower.above.append(self)


def lay_out(
    sizes: Sequence[tuple[int, int]], edges: Sequence[tuple[int, int]], inputs: int = 0
) -> tuple[list[Box], list[Edge]]:
    """Each edge runs from a lower number to a higher. The first `inputs` nodes are on top, and the last is lowest."""
    nodes = [_Slot(rank, *size) for rank, size in zip(_ranks(len(sizes), edges, inputs), sizes, strict=True)]
    lanes = _lanes(nodes, edges)
    layers: list[list[_Slot]] = [[] for _ in range(nodes[-1].rank + 1)]
    for slot in (*nodes, *(slot for lane in lanes for slot in lane[1:])):
        layers[slot.rank].append(slot)
    _order(layers)
    _place(layers)

    bands, top = [], 0
    for layer in layers:
        bands.append((top, top + max((slot.height for slot in layer), default=0)))
        reach = max((abs(slot.x - lower.x) for slot in layer for lower in slot.below), default=0)
        top = bands[-1][1] + _LAYER_GAP + min(reach // 10, 2 * _LAYER_GAP)  # Wide turns need room.
    boxes = [Box(node.x - node.width // 2, bands[node.rank][0], node.width, node.height) for node in nodes]
    return boxes, _routes(edges, lanes, bands)


def _ranks(count: int, edges: Sequence[tuple[int, int]], inputs: int) -> list[int]:
    """As high as each can stand, and then lower wherever that leaves its edges no longer in all."""
    sources, targets = defaultdict(list), defaultdict(list)
    for source, target in edges:
        sources[target].append(source)
        targets[source].append(target)
    ranks = [0] * count
    for node in range(inputs, count):
        above = range(node) if node == count - 1 else sources[node]
        ranks[node] = max((ranks[each] + 1 for each in above), default=0)
    for node in reversed(range(inputs, count)):
        if targets[node] and len(sources[node]) <= len(targets[node]):
            ranks[node] = min(ranks[each] for each in targets[node]) - 1
    return ranks


def _lanes(nodes: Sequence[_Slot], edges: Sequence[tuple[int, int]]) -> list[list[_Slot]]:
    """For each node: itself, then a slot in each layer down to the one above its last reader."""
    lengths = [0] * len(nodes)
    for source, target in edges:
        lengths[source] = max(lengths[source], nodes[target].rank - nodes[source].rank - 1)
    lanes, room = [[node] for node in nodes], _MOST_LANE_SLOTS
    for source in sorted(range(len(nodes)), key=lengths.__getitem__):
        if (room := room - lengths[source]) >= 0:
            lanes[source] += [_Slot(nodes[source].rank + 1 + step) for step in range(lengths[source])]
    for lane in lanes:
        for upper, lower in pairwise(lane):
            upper.lead_to(lower)
    for source, target in edges:
        if (step := nodes[target].rank - nodes[source].rank - 1) < len(lanes[source]):
            lanes[source][step].lead_to(nodes[target])
    return lanes


def _order(layers: Sequence[list[_Slot]]) -> None:
    """Sweeps down and up, sorting each layer by where its neighbours stand, which undoes most crossings."""
    for is_downward in (True, False, True):
        for layer in layers if is_downward else reversed(layers):
            neighbours = {slot: slot.above if is_downward else slot.below for slot in layer}
            pulls = {slot: fmean([each.place for each in near]) for slot, near in neighbours.items() if near}
            pulled = iter(sorted(pulls, key=pulls.__getitem__))
            layer[:] = [next(pulled) if slot in pulls else slot for slot in layer]
            for place, slot in enumerate(layer):
                slot.place = place


def _columns(layers: Sequence[list[_Slot]]) -> dict[_Slot, list[_Slot]]:
    """Stacks slots that are to stand in a straight line, lanes before nodes. No two columns cross."""

    def middle(slot: _Slot, neighbours: list[_Slot]) -> _Slot | None:
        alike = sorted((each for each in neighbours if bool(each.width) == bool(slot.width)), key=lambda s: s.place)
        return alike[(len(alike) - 1) // 2] if alike else None

    column_of = {slot: [slot] for layer in layers for slot in layer}
    wanted = {slot: middle(slot, slot.above) for slot in column_of}
    for layer in layers:
        taken: list[tuple[int, int]] = []
        for upper in sorted(layer, key=lambda slot: bool(slot.width)):
            lower = middle(upper, [each for each in upper.below if wanted[each] is upper])
            if lower is None:
                continue
            at = bisect(taken, pair := (upper.place, lower.place))
            if (at == 0 or taken[at - 1][1] < lower.place) and (at == len(taken) or lower.place < taken[at][1]):
                taken.insert(at, pair)
                column_of[upper].append(lower)
                column_of[lower] = column_of[upper]
    return column_of


def _place(layers: Sequence[list[_Slot]]) -> None:
    """Packs the columns to the left, then lets each slide towards those that it is joined to."""
    column_of = _columns(layers)
    heads = [slot for slot, column in column_of.items() if column[0] is slot]
    lefts: dict[_Slot, dict[_Slot, int]] = {head: {} for head in heads}  # the least distance from each neighbour
    rights: dict[_Slot, dict[_Slot, int]] = {head: {} for head in heads}
    for a, b in (pair for layer in layers for pair in pairwise(layer)):
        left, right = column_of[a][0], column_of[b][0]
        distance = (a.width + b.width) // 2 + (_NODE_GAP if a.width or b.width else _LANE_GAP)
        lefts[right][left] = rights[left][right] = max(distance, lefts[right].get(left, 0))
    joined = {
        head: [column_of[each][0] for slot in column_of[head] for each in (*slot.above, *slot.below)] for head in heads
    }

    ordered = list(TopologicalSorter(lefts).static_order())
    for head in ordered:
        head.x = max((left.x + distance for left, distance in lefts[head].items()), default=0)
    for head in [*reversed(ordered), *ordered] * 3:
        if others := [each.x for each in joined[head] if each is not head]:
            x = max([round(fmean(others)), *(left.x + distance for left, distance in lefts[head].items())])
            head.x = min([x, *(right.x - distance for right, distance in rights[head].items())])

    margin = min(column[0].x - slot.width // 2 for slot, column in column_of.items())
    for slot, x in [(slot, column[0].x - margin) for slot, column in column_of.items()]:
        slot.x = x


def _routes(
    edges: Sequence[tuple[int, int]], lanes: Sequence[list[_Slot]], bands: Sequence[tuple[int, int]]
) -> list[Edge]:
    """Lines turn only between the bands that hold the layers, so none runs through a node."""
    ports = {}
    for node, *_ in lanes:
        gap = min(_PORT_GAP, node.width / (len(node.above) + 1))
        for place, upper in enumerate(sorted(node.above, key=lambda slot: slot.x)):
            ports[upper, node] = round(node.x + gap * (place - (len(node.above) - 1) / 2))

    routes, drawn = [], [0] * len(lanes)
    for source, target in sorted(edges, key=lambda edge: lanes[edge[1]][0].rank):
        lane, node = lanes[source], lanes[target][0]
        step, top = node.rank - lane[0].rank - 1, bands[node.rank][0]
        if step >= len(lane):
            x = node.x - node.width // 2 + _PORT_GAP
            routes.append(Edge(source, target, [(x, top - _STUB), (x, top)], is_cut=True))
            continue
        first, last = lane[drawn[source]], lane[step]
        points = [(first.x, bands[first.rank][0] + first.height if first.width else bands[first.rank][1])]
        for upper, lower in pairwise(lane[drawn[source] : step + 1]):
            if upper.x != lower.x:
                points += [(upper.x, bands[upper.rank][1]), (lower.x, bands[lower.rank][0])]
        points += [(last.x, bands[last.rank][1]), (ports[last, node], top)]
        routes.append(Edge(source, target, list(dict.fromkeys(points))))
        drawn[source] = step
    return routes
