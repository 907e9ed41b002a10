"""Random operators. They draw from the library's generator, so a seed in the file has no effect."""

from collections.abc import Sequence
from typing import Any

import torch

from rushlight.capture.onnx.node import Node, dtype_of, rule
from rushlight.capture.onnx.tensors import Tensor
from rushlight.ir.sizes import Size
from rushlight.ir.types import TensorType


def _drawn(name: str, node: Node, shape: Sequence[Size], dtype: torch.dtype) -> Tensor:
    result: Tensor = node.graph.call(name, shape, dtype=dtype, type=TensorType(dtype, tuple(shape)))
    return result


@rule("RandomNormal RandomNormalLike")
def _normal(
    node: Node, like: Any = None, shape: Any = (), dtype: int = 0, seed: float = 0, mean: float = 0, scale: float = 1
) -> Tensor:
    return _drawn("randn", node, like.shape if like else shape, _dtype(dtype, like)) * scale + mean


@rule("RandomUniform RandomUniformLike")
def _uniform(
    node: Node, like: Any = None, shape: Any = (), dtype: int = 0, seed: float = 0, low: float = 0, high: float = 1
) -> Tensor:
    return _drawn("rand", node, like.shape if like else shape, _dtype(dtype, like)) * (high - low) + low


def _dtype(code: int, like: Tensor | None) -> torch.dtype:
    return dtype_of(code) if code else like.dtype if like else torch.float32


@rule("Bernoulli")
def _bernoulli(node: Node, chances: Tensor, dtype: int = 0, seed: float = 0) -> Tensor:
    return _drawn("rand", node, chances.shape, chances.dtype).compare("lt", chances).to(_dtype(dtype, chances))


@rule("Multinomial")
def _multinomial(node: Node, logits: Tensor, dtype: int = 6, seed: float = 0, sample_size: int = 1) -> Tensor:
    """Each sample is the number of running sums that its draw reaches."""
    sums = logits.like("softmax.int", 1).like("cumsum", 1)
    draws = _drawn("rand", node, (logits.shape[0], sample_size), logits.dtype) * sums.slice(1, sums.shape[1] - 1, 1)
    return draws.unsqueeze(2).compare("ge", sums.unsqueeze(1)).to(dtype_of(dtype)).sum([2], keeps=False)
