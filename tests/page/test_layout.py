"""Whatever the graph, its drawing can be read."""

import json
import subprocess
from importlib.resources import files
from itertools import combinations, pairwise
from typing import NamedTuple

import pytest
from checks import require
from hypothesis import given
from hypothesis import strategies as st

ANSWER_EACH_LINE = """
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  console.log(JSON.stringify(layOut(...JSON.parse(line), 0, 1)));
});"""


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class Edge(NamedTuple):
    source: int
    target: int
    points: list
    is_cut: bool


@pytest.fixture(scope="module")
def lay_out():
    script = files("rushlight.page").joinpath("assets", "layout.js").read_text(encoding="utf-8") + ANSWER_EACH_LINE
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([require("node"), "-e", script], **pipes) as node:

        def ask(sizes, pairs):
            nodes = [{"width": width, "height": height} for width, height in sizes]
            edges = [{"source": source, "target": target} for source, target in pairs]
            print(json.dumps([nodes, edges]), file=node.stdin, flush=True)
            answer = json.loads(node.stdout.readline())
            routes = [Edge(each["source"], each["target"], each["points"], each["isCut"]) for each in answer["routes"]]
            return [Box(**box) for box in answer["boxes"]], routes

        yield ask


@st.composite
def graphs(draw):
    size = st.tuples(st.integers(20, 150).map(lambda half: 2 * half), st.integers(30, 120))
    sizes = draw(st.lists(size, min_size=2, max_size=25))
    return sizes, draw(st.lists(st.sampled_from(list(combinations(range(len(sizes)), 2))), unique=True, max_size=50))


def overlap(a, b):
    return all(a[axis] < b[axis] + b[axis + 2] and b[axis] < a[axis] + a[axis + 2] for axis in (0, 1))


@given(graph=graphs())
def test_nothing_overlaps_and_edges_lead_down_to_their_targets(lay_out, graph):
    sizes, pairs = graph
    boxes, edges = lay_out(sizes, pairs)
    assert [box[2:] for box in boxes] == sizes
    assert min(box.x for box in boxes) >= 0
    assert not any(overlap(a, b) for a, b in combinations(boxes, 2))
    assert sorted(edge[:2] for edge in edges) == sorted(pairs)

    lines = {node: [] for node in range(len(boxes))}  # the upright stretches that carry each node's value
    for source, target, points, _ in edges:
        (x, y), box = points[0], boxes[source]
        is_on_lane = any(x == at and top <= y <= bottom for at, top, bottom in lines[source])
        assert is_on_lane or (x, y) == (box.x + box.width // 2, box.y + box.height)
        assert points[-1][1] == boxes[target].y
        assert boxes[target].x <= points[-1][0] <= boxes[target].x + boxes[target].width
        for (x0, y0), (x1, y1) in pairwise(points):
            assert y0 < y1
            assert not any(overlap((min(x0, x1), y0, abs(x1 - x0), y1 - y0), each) for each in boxes)
            lines[source] += [(x0, y0, y0), (x1, y0 if x0 == x1 else y1, y1)]


def test_a_chain_with_shortcuts_is_straight(lay_out):
    edges = [*pairwise(range(10)), (0, 3), (3, 6), (6, 9)]
    boxes, _ = lay_out([(60 + 20 * (node % 4), 40) for node in range(10)], edges)
    assert len({box.x + box.width // 2 for box in boxes}) == 1


def test_a_value_that_every_node_reads_takes_one_lane(lay_out):
    count = 3000
    _, edges = lay_out([(80, 40)] * count, [*pairwise(range(count)), *((0, node) for node in range(2, count))])
    assert not any(edge.is_cut for edge in edges)
    assert sum(len(edge.points) for edge in edges) < 8 * count


def test_the_longest_of_very_many_long_edges_are_cut(lay_out):
    count = 1000
    _, edges = lay_out([(80, 40)] * count, [*pairwise(range(count)), *((node, count - 1) for node in range(count - 2))])
    cut = sorted(edge.source for edge in edges if edge.is_cut)
    assert 0 < len(cut) < count - 100
    assert cut == list(range(len(cut)))
