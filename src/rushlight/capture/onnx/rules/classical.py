"""Linear models and the preparing of features, as scikit-learn's exporter writes them."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from rushlight.capture.onnx.node import Node, choice, rule
from rushlight.capture.onnx.rules.layers import unit_length
from rushlight.capture.onnx.rules.reductions import place_of
from rushlight.capture.onnx.tensors import Tensor
from rushlight.errors import UnsupportedError

ML = "ai.onnx.ml"


def as_rows(x: Tensor) -> Tensor:
    return x.reshape((1, *x.shape)[-2:])


def transformed(scores: Tensor, name: str) -> Tensor:
    calls = {"NONE": ("alias",), "SOFTMAX": ("softmax.int", 1), "LOGISTIC": ("sigmoid",)}
    return scores.like(*choice("post_transform", name, calls))


def labelled(places: Tensor, labels: Sequence[int]) -> Tensor:
    if not labels:
        raise UnsupportedError("its labels are strings; train it on their numbers")
    return places.graph.constant(labels).take(0, places)


@rule("LinearRegressor", ML)
def _regression(
    node: Node, x: Tensor, coefficients: Any, intercepts: Any = (), targets: int = 1, post_transform: str = "NONE"
) -> Tensor:
    weight = node.graph.constant(torch.tensor(coefficients).reshape(targets, -1), name="coefficients")
    bias = node.graph.constant(intercepts, name="intercepts") if intercepts else None
    return transformed(as_rows(x).to(torch.float32).linear(weight, bias), post_transform)


@rule("LinearClassifier", ML)
def _classification(
    node: Node,
    x: Tensor,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> list[Tensor]:
    if (classes := len(coefficients) // x.shape[-1]) == 1:
        raise UnsupportedError("it must have coefficients for each class")
    scores = _regression(node, x, coefficients, intercepts, classes)
    return [labelled(place_of("argmax", node, scores, 1, 0), classlabels_ints), transformed(scores, post_transform)]


@rule("Scaler", ML)
def _scaler(node: Node, x: Tensor, offset: Sequence[float], scale: Sequence[float]) -> Tensor:
    wide = x if x.dtype.is_floating_point else x.to(torch.float32)
    shift, factor = (node.graph.constant(each, wide.dtype) for each in (offset, scale))
    return ((wide - shift) * factor).to(torch.float32)


@rule("Normalizer", ML)
def _normalizer(node: Node, x: Tensor, norm: str = "MAX") -> Tensor:
    x = x.to(torch.float32)
    if order := choice("norm", norm, {"MAX": 0, "L1": 1, "L2": 2}):
        return unit_length(node, x, -1, order)
    return (largest := x.reduce("amax", [-1])).compare("eq", 0).choose(x, x / largest)


@rule("Binarizer", ML)
def _binarizer(node: Node, x: Tensor, threshold: float = 0) -> Tensor:
    return x.compare("gt", threshold).to(x.dtype)


@rule("Imputer", ML)
def _imputer(node: Node, x: Tensor, **attrs: Any) -> Tensor:
    kind = "float" if x.dtype.is_floating_point else "int64"
    missing, values = attrs.get(f"replaced_value_{kind}", 0), attrs[f"imputed_value_{kind}s"]
    is_missing = x.compare("ne", x) if math.isnan(missing) else x.compare("eq", missing)
    return is_missing.choose(node.graph.constant(values, x.dtype), x)


@rule("ArrayFeatureExtractor", ML)
def _features(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    return (x.unsqueeze(0) if x.rank == 1 else x).take(-1, indices.reshape((indices.count,)))


@rule("OneHotEncoder", ML)
def _categories(node: Node, x: Tensor, cats_int64s: Sequence[int], zeros: int = 1) -> Tensor:
    is_hot = x.to(torch.int64).unsqueeze(-1).compare("eq", node.graph.constant(cats_int64s))
    if not zeros:
        node.graph.assert_all(is_hot.reduce("any.dims", [-1]))
    return is_hot.to(torch.float32)


@rule("LabelEncoder", ML)
def _look_up(node: Node, x: Tensor, default_int64: int = -1, default_float: float = -0.0, **attrs: Any) -> Tensor:
    """A key of NaN matches NaN."""
    keys, values = (attrs.get(f"{each}_int64s") or attrs.get(f"{each}_floats") for each in ("keys", "values"))
    if not (keys and values):
        raise UnsupportedError("its keys and values must be lists of numbers")
    given, listed = x.unsqueeze(-1), node.graph.constant(keys, x.dtype, "keys")
    is_match = given.compare("eq", listed) | (given.compare("ne", given) & listed.compare("ne", listed))
    places = is_match.choose(node.graph.arange(len(keys)), -1).reduce("amax", [-1], keeps=False)
    default = default_int64 if "values_int64s" in attrs else default_float
    return node.graph.constant([*values, default], name="values").take(0, places)
