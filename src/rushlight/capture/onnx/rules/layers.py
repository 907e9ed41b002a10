"""Matrix products, norms and softmax."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from rushlight.capture.onnx.node import Node, choice, rule
from rushlight.capture.onnx.tensors import Tensor, replaced
from rushlight.errors import UnsupportedError
from rushlight.ir.sizes import product
from rushlight.ir.types import TensorType


@rule("MatMul")
def _matmul(node: Node, a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@rule("Gemm")
def gemm(
    node: Node,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    a, weight = a.moved(-1, -2) if transA and a.rank > 1 else a, b if transB else b.permute(1, 0)
    if not a.dtype.is_floating_point and (alpha % 1 or beta % 1):
        raise UnsupportedError("it scales integers by a fraction")
    c = c * (beta if beta % 1 else int(beta)) if c and beta != 1 else c
    if alpha == 1 and (c is None or c.shape == weight.shape[:1]):
        return a.linear(weight, c)
    result = a.linear(weight) if alpha == 1 else a.linear(weight) * (alpha if alpha % 1 else int(alpha))
    return result + c if c and beta else result


@rule("Einsum")
def _einsum(node: Node, *operands: Tensor, equation: str) -> Any:
    return node.graph.call("einsum", equation.replace(" ", ""), operands)


@rule("Det")
def _determinant(node: Node, x: Tensor) -> Tensor:
    return x.shaped(x.shape[:-2], "linalg_det")


def _over_axis(function: Callable[[Tensor, int], Tensor], node: Node, x: Tensor, axis: int | None = None) -> Tensor:
    """Before opset 13, all axes from that one on count as one."""
    axis = x.axis((-1 if node.opset >= 13 else 1) if axis is None else axis)
    merged = x if node.opset >= 13 else x.reshape((*x.shape[:axis], product(x.shape[axis:])))
    return function(merged, axis).reshape(x.shape)


def _hardmax(x: Tensor, axis: int) -> Tensor:
    best: Tensor = x.call("argmax", axis, True, type=TensorType(torch.int64, replaced(x.shape, axis, 1)))
    return best.compare("eq", x.graph.arange(x.shape[axis]).along(axis, x.rank)).to(x.dtype)


rule("Softmax")(partial(_over_axis, lambda x, axis: x.like("softmax.int", axis)))
rule("LogSoftmax")(partial(_over_axis, lambda x, axis: x.like("log_softmax.int", axis)))
rule("Hardmax")(partial(_over_axis, _hardmax))


@rule("BatchNormalization")
def _batch_norm(
    node: Node, x: Tensor, *tensors: Tensor, epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0
) -> Tensor:
    if training_mode:
        raise UnsupportedError("it is in training mode; export the model after model.eval()")
    weight, bias, mean, variance = (each.to(x.dtype) for each in tensors)
    scale, rank = weight / (variance + epsilon).like("sqrt"), max(x.rank, 2)
    return x * scale.along(1, rank) + (bias - mean * scale).along(1, rank)


@rule("InstanceNormalization")
def _instance_norm(node: Node, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float = 1e-5) -> Tensor:
    return x.sized(1, weight.count).like("group_norm", weight.count, weight, bias, epsilon)


@rule("GroupNormalization")
def _group_norm(
    node: Node, x: Tensor, weight: Tensor, bias: Tensor, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor | None:
    return x.like("group_norm", num_groups, weight, bias, epsilon) if weight.shape == x.shape[1:2] else None


@rule("LayerNormalization")
def _layer_norm(
    node: Node, x: Tensor, weight: Tensor, bias: Any = None, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor | None:
    return None if node.gives(1) or node.gives(2) else layer_norm(x, weight, bias, epsilon, axis)


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, epsilon: float, axis: int = -1) -> Tensor:
    shape = x.shape[x.axis(axis) :]
    if all(each is None or each.shape == shape for each in (weight, bias)):
        return x.like("layer_norm", shape, weight, bias, epsilon)
    x = x.like("layer_norm", shape, None, None, epsilon)
    x = x * weight if weight else x
    return x + bias if bias else x


@rule("RMSNormalization SimplifiedLayerNormalization")
def rms_norm(
    node: Node, x: Tensor, weight: Tensor, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    mean_square = (x * x).reduce("mean.dim", range(x.axis(axis), x.rank))
    return x * (mean_square + epsilon).like("rsqrt") * weight.to(x.dtype)


@rule("LpNormalization")
def unit_length(node: Node, x: Tensor, axis: int = -1, p: int = 2) -> Tensor:
    length = (x * x).sum([axis]).like("sqrt") if choice("p", p, {1: False, 2: True}) else x.like("abs").sum([axis])
    return length.compare("eq", 0).choose(0, x / length)


@rule("LRN")
def _across_channels(
    node: Node, x: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1
) -> Tensor:
    others = [0] * (x.rank - 2)
    squares = (x * x).pad([(size - 1) // 2, *others], [size // 2, *others])
    sums = squares.shaped((*x.shape, size), "unfold", 1, size, 1).sum([-1], keeps=False)
    return x * (sums * (alpha / size) + bias).like("pow.Tensor_Scalar", -beta)
