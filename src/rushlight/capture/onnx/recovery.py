"""Exporters spell out what has a kernel of its own. Each pattern here looks back from a node for such a spelling.

The nodes that it passes over stay, and are dropped as dead code unless something else reads them.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import torch

from rushlight.capture.onnx.node import Node
from rushlight.capture.onnx.rules.attention import attend
from rushlight.capture.onnx.rules.layers import layer_norm
from rushlight.capture.onnx.rules.quantized import scaled_integer_layer
from rushlight.capture.onnx.shape_arithmetic import elements
from rushlight.capture.onnx.tensors import Tensor
from rushlight.ir.nodes import Call, is_call

aten = torch.ops.aten
_NORMS = (aten.layer_norm.default, aten.group_norm.default)


def recovered(node: Node) -> Tensor | None:
    if all(isinstance(each, Tensor) for each in node.inputs) and any(each.data is None for each in node.inputs):
        return next(filter(None, (pattern(*node.inputs) for pattern in _PATTERNS.get(node.operator, ()))), None)
    return None


def _made_by(tensor: Tensor | None, *operators: str) -> Sequence[Any]:
    """The inputs of the node that gave it, if that is one of these."""
    return tensor.producer.inputs if tensor and tensor.producer and tensor.producer.operator in operators else ()


def _source(tensor: Tensor | None, operator: str) -> Any:
    """The first of those, or None."""
    return next(iter(_made_by(tensor, operator)), None)


def _both_ways(operands: Sequence[Tensor]) -> list[Sequence[Tensor]]:
    return [operands, operands[::-1]] if len(operands) == 2 else []


def _is_near(number: float | None, wanted: float) -> bool:
    return number is not None and math.isclose(number, wanted, rel_tol=1e-6)


def _with_number(tensor: Tensor, operator: str) -> tuple[Any, Any]:
    """The tensor and the number whose sum or product it is."""
    pairs = _both_ways(_made_by(tensor, operator))
    return next(((a, b.number) for a, b in pairs if b.number is not None and b.rank <= a.rank), (None, None))


def _unscaled(tensor: Tensor) -> tuple[Tensor, float]:
    """It is that tensor times that number."""
    if (inner := _with_number(tensor, "Mul"))[0] is None:
        a, b = _made_by(tensor, "Div") or (None, None)
        inner = (a, 1 / b.number) if a and b and b.number and b.rank <= a.rank else inner
    if inner[0] is None:
        return tensor, 1.0
    source, factor = _unscaled(inner[0])
    return source, factor * inner[1]


def _mean_of(tensor: Tensor) -> tuple[Any, list[int]]:
    """What it is the mean of, and along which axes."""
    x = _source(tensor, "ReduceMean")
    if x is None or x.rank != tensor.rank:
        return None, []
    return x, [axis for axis in range(x.rank) if x.shape[axis] != tensor.shape[axis]]


def _is_power(tensor: Tensor, x: Tensor, power: int) -> bool:
    base, exponent = _made_by(tensor, "Pow") or (None, None)
    if base is x and exponent and exponent.number == power:
        return True
    lower = (a for a, b in _both_ways(_made_by(tensor, "Mul")) if b is x)
    return tensor is x if power == 1 else any(_is_power(each, x, power - 1) for each in lower)


def _normalized(centred: Tensor, deviation: Tensor) -> Tensor | None:
    """(x - mean(x)) / sqrt(mean((x - mean(x)) ** 2) + epsilon), along the last axes."""
    x, mean = _made_by(centred, "Sub") or (None, None)
    variance, epsilon = _with_number(_source(deviation, "Sqrt"), "Add")
    if not (x and mean and variance) or x.dtype != torch.float32:
        return None
    (averaged, axes), (squares, same_axes) = _mean_of(mean), _mean_of(variance)
    if averaged is not x or axes != same_axes or not axes or axes != list(range(axes[0], x.rank)):
        return None
    twins = [centred, *(each for each in _made_by(squares, "Pow", "Mul") if list(_made_by(each, "Sub")) == [x, mean])]
    return layer_norm(x, None, None, epsilon, axes[0]) if any(_is_power(squares, each, 2) for each in twins) else None


def _into_norm(name: str, a: Tensor, b: Tensor) -> Tensor | None:
    """A norm takes the weight and the bias that follow it. They are its second and third operands."""
    place = 1 if name == "Mul" else 2
    for normed, other in _both_ways([a, b]):
        if other.data is None or normed.sizes is not None or not is_call(call := normed.value, *_NORMS):
            continue
        assert isinstance(call, Call)
        if call.callee is aten.layer_norm.default:
            shape = fitting = tuple(call.attrs["normalized_shape"])
        else:
            shape, fitting = normed.shape[1:2], (normed.shape[1], *[1] * (normed.rank - 2))
        sizes = zip_longest(other.shape[::-1], fitting[::-1], fillvalue=1)
        is_fitting = other.rank <= normed.rank and all(own == wanted for own, wanted in sizes)
        if is_fitting and not any(call.args[place:]):
            args = [*call.args[:place], other.reshape(shape), *call.args[place + 1 :]]
            result: Tensor = normed.graph.add(normed.type, call.callee, *args, **call.attrs)
            return result
    return None


def _group_norm(normed: Tensor, shape: Tensor) -> Tensor | None:
    """An instance norm that only normalizes, between a reshape to groups and one back."""
    groups, weight, bias = _made_by(normed, "InstanceNormalization") or (None, None, None)
    x, sizes = _source(groups, "Reshape"), elements(shape)
    if not (x and groups and weight and bias) or sizes is None or tuple(sizes) != x.shape or x.rank < 3:
        return None
    if weight.data is None or bias.data is None or (weight.data != 1).any() or bias.data.any():
        return None
    is_by_group = groups.shape[0] == x.shape[0] and isinstance(x.shape[1], int) and x.shape[1] % weight.count == 0
    epsilon = normed.producer.attrs.get("epsilon", 1e-5)
    return x.like("group_norm", weight.count, None, None, epsilon) if is_by_group else None


def _gate_of(tensor: Tensor) -> tuple[Tensor | None, str]:
    """x and the kind of GELU, if this is the 1 + erf(x / sqrt(2)) of that or its approximation."""
    curve, one = _with_number(tensor, "Add")
    if one != 1 or not _made_by(curve, "Erf", "Tanh"):
        return None, ""
    inner, factor = _unscaled(curve.producer.inputs[0])
    if _made_by(curve, "Erf"):
        return (inner, "none") if _is_near(factor, math.sqrt(0.5)) else (None, "")
    for x, term in _both_ways(_made_by(inner, "Add")):
        cube, weight = _unscaled(term)
        if _is_near(factor, math.sqrt(2 / math.pi)) and _is_near(weight, 0.044715) and _is_power(cube, x, 3):
            return x, "tanh"
    return None, ""


def _gelu(a: Tensor, b: Tensor) -> Tensor | None:
    """The half may come at any point of the product."""
    halved, factor = [a, b], 1.0
    for inner, half in _both_ways([a, b]):
        if half.number == 0.5 and half.rank <= inner.rank:
            halved, factor = list(_made_by(inner, "Mul")), 0.5
    for first, second in _both_ways(halved):
        gate, gate_factor = _unscaled(second)
        x, kind = _gate_of(gate)
        own, own_factor = (first, 1.0) if first is x else _with_number(first, "Mul")
        if x and own is x and factor * gate_factor * own_factor == 0.5:
            return x.like("gelu", approximate=kind)
    return None


def _silu(a: Tensor, b: Tensor) -> Tensor | None:
    return next((x.like("silu") for x, gate in _both_ways([a, b]) if list(_made_by(gate, "Sigmoid")) == [x]), None)


def _integer_layer(a: Tensor, b: Tensor) -> Tensor | None:
    """Integer sums, cast to floats and multiplied by the scales of the input and of the weights."""
    for sums, scales in _both_ways([a, b]):
        integers = _source(sums, "Cast")
        if not (operands := _made_by(integers, "MatMulInteger", "ConvInteger")) or sums.dtype != torch.float32:
            continue
        own = operands[0].levels and operands[0].levels.scale
        pairs = [pair for pair in _both_ways(_made_by(scales, "Mul")) if pair[1].data is not None]
        if own and own.number and scales.data is not None:
            pairs = [(own, scales / own.number)]
        if pairs and integers:
            return scaled_integer_layer(integers.producer, *pairs[0])
    return None


def _turned_directly(keys: Tensor) -> Tensor:
    """PyTorch's newer exporter turns the last two axes between a reshape to three axes and one back."""
    flat = _source(turned := _source(keys, "Reshape"), "Transpose")
    if not (flat and turned) or turned.producer.attrs.get("perm") != [0, 2, 1] or keys.shape[-2:] != turned.shape[1:]:
        return keys
    x: Tensor = _source(flat, "Reshape") or flat
    return x.reshape((*keys.shape[:-2], *flat.shape[1:])).moved(-1, -2)


def _scaled_product(a: Tensor, b: Tensor) -> Tensor | None:
    """Scaled queries and keys, as scaled scores, which is how attention is found."""
    (queries, first), (keys, second) = _unscaled(a), _unscaled(b)
    if min(a.rank, b.rank) < 3 or a.dtype != torch.float32 or queries is a or keys is b or first != second:
        return None
    return queries @ _turned_directly(keys) * (first * second)


def _attention_with_zeros(weights: Tensor, values: Tensor) -> Tensor | None:
    """A softmax whose NaN is replaced by 0, which the kernel does for a row that sees nothing."""
    test, zero, softmax = _made_by(weights, "Where") or (None, None, None)
    if not (zero and softmax) or zero.number != 0 or list(_made_by(test, "IsNaN")) != [softmax]:
        return None
    if not is_call(call := softmax.value, aten.softmax.int) or call.attrs["dim"] != softmax.rank - 1:
        return None
    (scores,), mask = _made_by(softmax, "Softmax"), None
    if len(terms := _made_by(scores, "Add")) == 2:
        scores, mask = terms
    if not (operands := _made_by(scores, "MatMul")) or softmax.dtype != torch.float32 or scores.shape != softmax.shape:
        return None
    (queries, first), (keys, second) = map(_unscaled, operands)
    if softmax.rank < 3 or any(each.shape[:-2] != softmax.shape[:-2] for each in (queries, keys, values)):
        return None
    return attend(queries, _turned_directly(keys).moved(-1, -2), values, mask, first * second)


_PATTERNS: dict[str, list[Callable[..., Tensor | None]]] = {
    "Div": [_normalized],
    "Mul": [partial(_into_norm, "Mul"), _gelu, _silu, _integer_layer],
    "Add": [partial(_into_norm, "Add")],
    "Reshape": [_group_norm],
    "MatMul": [_scaled_product, _attention_with_zeros],
}
