"""Forests of decision trees. All trees take a step at once, for as many steps as the deepest has."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import torch

from rushlight.capture.onnx import known
from rushlight.capture.onnx.node import Node, choice, rule
from rushlight.capture.onnx.rules.classical import ML, as_rows, labelled, transformed
from rushlight.capture.onnx.rules.control import scan
from rushlight.capture.onnx.rules.reductions import place_of
from rushlight.capture.onnx.tensors import Tensor, concatenated
from rushlight.errors import Error, UnsupportedError

_TESTS = {
    f"BRANCH_{name}": test
    for name, test in zip(("LEQ", "LT", "GTE", "GT", "EQ", "NEQ"), ("le", "lt", "ge", "gt", "eq", "ne"), strict=True)
}


def _listed(attrs: Mapping[str, Any], name: str) -> list[Any]:
    return known.numbers(attrs.get(f"{name}_as_tensor") or attrs.get(name))


def _depth(roots: Sequence[int], children: Sequence[Sequence[int]]) -> int:
    """A leaf is its own child."""
    level = set(roots)
    for depth in range(len(children) + 1):
        if not (level := {child for place in level for child in children[place] if child != place}):
            return depth
    raise Error("one of its trees has a cycle")


def _leaf_values(node: Node, x: Tensor, attrs: Mapping[str, Any], kind: str, width: int) -> Tensor:
    """[row, tree, target]. `kind` starts the names of the attributes that give the leaves' weights."""
    graph, modes, trees = node.graph, attrs["nodes_modes"], attrs["nodes_treeids"]
    places = {key: place for place, key in enumerate(zip(trees, attrs["nodes_nodeids"], strict=True))}
    by_node = enumerate(zip(modes, trees, attrs["nodes_falsenodeids"], attrs["nodes_truenodeids"], strict=True))
    children = [[place if mode == "LEAF" else places[tree, x] for x in ways] for place, (mode, tree, *ways) in by_node]
    roots = sorted({tree: place for place, tree in reversed(list(enumerate(trees)))}.values())
    leaves = [places[key] for key in zip(attrs[f"{kind}_treeids"], attrs[f"{kind}_nodeids"], strict=True)]
    weights, targets = torch.zeros(len(modes), width), torch.tensor(attrs[f"{kind}_ids"]).clamp(max=width - 1)
    weights.index_put_((torch.tensor(leaves), targets), torch.tensor(_listed(attrs, f"{kind}_weights")), True)

    x = as_rows(x if x.dtype.is_floating_point else x.to(torch.float32))
    features = [0 if mode == "LEAF" else each for mode, each in zip(modes, attrs["nodes_featureids"], strict=True)]
    tests, takes_missing = sorted(set(modes) - {"LEAF"}), attrs.get("nodes_missing_value_tracks_true", ())
    following = graph.constant(children, torch.int32, "children").reshape((2 * len(modes),))

    def step(at: Tensor, number: Tensor) -> list[Tensor]:
        def own(name: str, values: Sequence[Any], dtype: torch.dtype = torch.bool) -> Tensor:
            return graph.constant(values, dtype, name).take(0, at)

        values = x.shaped(at.shape, "gather", 1, own("features", features, torch.int32).to(torch.int64))
        limits = own("thresholds", _listed(attrs, "nodes_values"), x.dtype)
        truths = [values.compare(choice("a mode", each, _TESTS), limits) for each in tests]
        if len(tests) > 1:
            truths = [
                truth & own("modes", [x == each for x in modes]) for truth, each in zip(truths, tests, strict=True)
            ]
        if any(takes_missing):
            truths.append(values.compare("ne", values) & own("missing", takes_missing))
        return [following.take(0, at * 2 + reduce(operator.or_, truths).to(torch.int64)).to(torch.int64)]

    at = graph.constant(roots, name="roots").expand((x.shape[0], len(roots)))
    if depth := _depth(roots, children):
        (at,) = scan(step, [at], [graph.arange(depth)])
    return graph.constant(weights, name="leaves").take(0, at)


def _with_base(scores: Tensor, attrs: Mapping[str, Any]) -> Tensor:
    base = _listed(attrs, "base_values")
    return scores + scores.graph.constant(base[-scores.shape[1] :], scores.dtype) if base else scores


@rule("TreeEnsembleRegressor", ML)
def _regression(
    node: Node,
    x: Tensor,
    n_targets: int = 1,
    aggregate_function: str = "SUM",
    post_transform: str = "NONE",
    **attrs: Any,
) -> Tensor:
    name = choice("aggregate_function", aggregate_function, {"SUM": "sum.dim_IntList", "AVERAGE": "mean.dim"})
    scores = _leaf_values(node, x, attrs, "target", n_targets).reduce(name, [1], keeps=False)
    return transformed(_with_base(scores, attrs), post_transform)


@rule("TreeEnsembleClassifier", ML)
def _classification(
    node: Node, x: Tensor, classlabels_int64s: Sequence[int] = (), post_transform: str = "NONE", **attrs: Any
) -> list[Tensor]:
    """With two classes, the leaves may score only the second: by its probability, or else by its log-odds."""
    classes = len(classlabels_int64s or attrs["classlabels_strings"])
    is_binary = classes == 2 and len(set(attrs["class_ids"])) == 1
    votes = _leaf_values(node, x, attrs, "class", 1 if is_binary else classes)
    # In doubles, equal votes tie in whatever order they are added.
    scores = _with_base(votes.to(torch.float64).sum([1], keeps=False).to(torch.float32), attrs)
    if is_binary:
        is_probability = min(_listed(attrs, "class_weights")) >= 0
        if is_probability and post_transform != "NONE":
            raise UnsupportedError("it transforms what are probabilities already")
        scores = concatenated([-scores + int(is_probability), scores], 1)
    return [labelled(place_of("argmax", node, scores, 1, 0), classlabels_int64s), transformed(scores, post_transform)]
