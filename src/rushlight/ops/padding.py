"""Padding with a constant, or with a tensor's own edges."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Primitive, Value
from rushlight.ir.sizes import Size
from rushlight.ir.types import TensorType
from rushlight.ops.registry import LOWERINGS, expands, lowers
from rushlight.plan.padding import constant_pad, edge_pad

aten = torch.ops.aten


@expands("pad")
def _pad(builder: Builder, out: TensorType, x: Value, pad: Sequence[Size], mode: str, value: float | None) -> Operand:
    return builder.add(out, aten.constant_pad_nd.default, x, pad=pad, value=value or 0) if mode == "constant" else None


@expands("constant_pad_nd")
def _no_padding(builder: Builder, out: TensorType, x: Value, pad: Sequence[Size], value: Any) -> Operand:
    return x if all(each == 0 for each in pad) else None


def _edge_padding_in_pytorch(out: TensorType, x: torch.Tensor, pad: Sequence[int], mode: str) -> torch.Tensor:
    return torch.nn.functional.pad(x, list(pad), mode)


def _from_edges(mode: str, builder: Builder, out: TensorType, x: Value, padding: Sequence[Size]) -> Operand:
    """PyTorch's own rule, which gathers each element, is left for amounts that crop or are dynamic."""
    is_plain = all(isinstance(each, int) and each >= 0 for each in padding) and not out.dtype.is_complex
    return builder.add(out, _EDGE_PAD, x, pad=padding, mode=mode) if is_plain else None


_EDGE_PAD = Primitive("edge_pad", _edge_padding_in_pytorch)
LOWERINGS[_EDGE_PAD] = edge_pad
expands("reflection_pad1d reflection_pad2d reflection_pad3d")(partial(_from_edges, "reflect"))
expands("replication_pad1d replication_pad2d replication_pad3d")(partial(_from_edges, "replicate"))
lowers("constant_pad_nd")(constant_pad)
