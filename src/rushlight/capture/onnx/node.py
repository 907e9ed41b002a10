"""A node as its rule sees it, and the table of rules.

A rule takes the node, its inputs by position and its attributes by name. So one that later opsets made an input needs
no second spelling, and a node with an attribute that its rule does not name is refused. A rule may give None to
leave the node to the function body that ONNX defines for it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from onnx import TensorProto

from rushlight.capture.onnx.graph import Graph
from rushlight.errors import UnsupportedError

Rule = TypeVar("Rule", bound=Callable[..., Any])
Subgraph = Callable[..., list[Any]]  # from its inputs to its outputs

RULES: dict[str, Callable[..., Any]] = {}  # by name, which starts with the domain unless that is ONNX's own
RANDOM = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial"}
_NAMES = {"FLOAT": "float32", "DOUBLE": "float64", "BOOL": "bool"}
_NAMES |= {name.upper(): name for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")}


@dataclass(frozen=True, eq=False)
class Node:
    """An input is a Tensor, a list of them for a sequence, or None if it is left out. So is an output's name empty."""

    graph: Graph
    operator: str
    opset: int
    inputs: Sequence[Any]
    attrs: Mapping[str, Any]
    outputs: Sequence[str]

    def gives(self, number: int) -> bool:
        return any(self.outputs[number : number + 1])


def rule(names: str, domain: str = "") -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update({full_name(domain, name): function for name in names.split()})
        return function

    return register


def full_name(domain: str, name: str) -> str:
    return name if domain in ("", "ai.onnx") else f"{domain}.{name}"


def dtype_of(code: int) -> torch.dtype:
    if (name := TensorProto.DataType.Name(code)) not in _NAMES:
        raise UnsupportedError(f"the type {name.lower()} is not supported")
    dtype: torch.dtype = getattr(torch, _NAMES[name])
    return dtype


def code_of(dtype: torch.dtype) -> int:
    name = next(name for name, own in _NAMES.items() if getattr(torch, own) == dtype)
    return int(TensorProto.DataType.Value(name))


def filled(operands: Sequence[Any], count: int) -> list[Any]:
    """With None for the inputs that are left out at the end."""
    if len(operands) > count:
        raise UnsupportedError(f"only {count} of its inputs are supported")
    return [*operands, *[None] * (count - len(operands))]


def choice(name: str, value: Any, options: Mapping[Any, Any]) -> Any:
    if value not in options:
        raise UnsupportedError(f"{name}={value!r} is not supported")
    return options[value]
