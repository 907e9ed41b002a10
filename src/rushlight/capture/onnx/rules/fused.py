"""The operators that ONNX Runtime's optimizer fuses from several others. attention.py has the rest."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch

from rushlight.capture.onnx.node import RULES, Node, choice, filled, rule
from rushlight.capture.onnx.rules.convolution import convolution
from rushlight.capture.onnx.rules.indexing import rows_of
from rushlight.capture.onnx.rules.layers import gemm, layer_norm, rms_norm
from rushlight.capture.onnx.rules.quantized import MICROSOFT
from rushlight.capture.onnx.tensors import Tensor
from rushlight.errors import UnsupportedError


@rule("Gelu BiasGelu", MICROSOFT)
def _gelu(node: Node, x: Tensor, bias: Tensor | None = None) -> Tensor:
    return (x + bias if bias else x).like("gelu")


@rule("FastGelu", MICROSOFT)
def _tanh_gelu(node: Node, x: Tensor, bias: Tensor | None = None) -> Tensor:
    return (x + bias if bias else x).like("gelu", approximate="tanh")


@rule("QuickGelu", MICROSOFT)
def _sigmoid_gelu(node: Node, x: Tensor, alpha: float = 1.702) -> Tensor:
    return x.like("silu") if alpha == 1 else x * (x * alpha).like("sigmoid")


def _with_sum(node: Node, result: Tensor, total: Tensor) -> list[Any]:
    if node.gives(1) or node.gives(2):
        raise UnsupportedError("its statistics are for training")
    return [result, None, None, total]


@rule("SkipLayerNormalization", MICROSOFT)
def _skip_layer_norm(
    node: Node, x: Tensor, skip: Tensor, weight: Tensor, shift: Any = None, bias: Any = None, epsilon: float = 1e-12
) -> list[Any]:
    total = (x + bias if bias else x) + skip
    return _with_sum(node, layer_norm(total, weight, shift, epsilon), total)


@rule("SkipSimplifiedLayerNormalization", MICROSOFT)
def _skip_rms_norm(
    node: Node, x: Tensor, skip: Tensor, weight: Tensor, bias: Any = None, epsilon: float = 1e-12
) -> list[Any]:
    total = (x + bias if bias else x) + skip
    return _with_sum(node, rms_norm(node, total, weight, epsilon=epsilon), total)


@rule("EmbedLayerNormalization", MICROSOFT)
def _embeddings(node: Node, *operands: Any, epsilon: float = 1e-12, mask_index_type: int = 1) -> list[Tensor]:
    ids, segments, words, positions, kinds, weight, shift, mask, places = filled(operands, 9)
    total = rows_of(words, ids) + rows_of(positions, places or node.graph.arange(ids.shape[1]))
    total = total + rows_of(kinds, segments) if segments else total
    lengths = mask.compare("eq", 1).to(torch.int32).sum([1], keeps=False) if mask else None
    return [layer_norm(total, weight, shift, epsilon), lengths or node.graph.full(ids.shape[:1], 0, torch.int32), total]


def _activated(node: Node, x: Tensor, name: str, settings: Sequence[float]) -> Tensor:
    if name == "Clip":
        return x.clamp(*settings)
    counts = {
        "": 0,
        "Relu": 0,
        "Sigmoid": 0,
        "Tanh": 0,
        "Softplus": 0,
        "HardSwish": 0,
        "LeakyRelu": 1,
        "HardSigmoid": 2,
    }
    count = choice("activation", name, counts | {"Elu": 1})
    return RULES[name](node, x, *settings[:count]) if name else x


@rule("FusedConv", MICROSOFT)
def _fused_convolution(
    node: Node, *operands: Any, activation: str = "", activation_params: Sequence[float] = (), **attrs: Any
) -> Tensor:
    result = convolution(node, *operands[:3], **attrs)
    return _activated(node, reduce(operator.add, operands[3:], result), activation, activation_params)


@rule("FusedGemm", MICROSOFT)
def _fused_gemm(node: Node, *operands: Any, activation: str = "", **attrs: Any) -> Tensor:
    settings = [attrs.pop(name) for name in ("activation_alpha", "activation_beta") if name in attrs]
    return _activated(node, gemm(node, *operands, **attrs), activation, settings)


@rule("FusedMatMul", MICROSOFT)
def _fused_product(
    node: Node,
    a: Tensor,
    b: Tensor,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    def turned(x: Tensor, is_turned: int, has_batch_later: int) -> Tensor:
        x = x.moved(0, -2) if has_batch_later else x
        return x.moved(-1, -2) if is_turned and x.rank > 1 else x

    result = turned(a, transA, transBatchA) @ turned(b, transB, transBatchB)
    return result if alpha == 1 else result * alpha
