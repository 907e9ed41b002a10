"""Reads the nodes of an FX graph as calls."""

import operator
from typing import Any

import torch
from torch.fx import Node

from rushlight.ir.fake import Symbols, size_from_fake, type_from_fake
from rushlight.ir.nodes import ITEM, Call, Operand, Primitive, Span
from rushlight.ir.schema import OWN_GENERATOR, frozen, split_arguments
from rushlight.torch_api import OpOverload

aten = torch.ops.aten

# Types already say what these check.
_CHECKS = (
    aten._assert_tensor_metadata.default,
    aten._assert_scalar.default,
    aten.sym_constrain_range.default,
    aten.sym_constrain_range_for_size.default,
)


class NodeReader:
    """`operands` holds what stands for each node so far. Arithmetic on sizes becomes expressions, not calls."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.operands: dict[Node, Operand] = {}

    def operand(self, argument: Any) -> Any:
        return frozen(torch.fx.node.map_arg(argument, self.operand_of))

    def operand_of(self, node: Node) -> Any:
        example = node.meta.get("val")
        if isinstance(example, torch.SymInt | torch.SymFloat | torch.SymBool):
            return size_from_fake(example, self.symbols)
        return example if isinstance(example, int | float) else self.operands.get(node)

    def call(self, node: Node, span: Span) -> Call | None:
        """None for a node that computes no data."""
        if node.op != "call_function" or node.target in _CHECKS or _is_size_arithmetic(node):
            return None
        type = type_from_fake(node.meta.get("val"), self.symbols)
        args = self.operand(node.args)
        if node.target is operator.getitem:
            return Call(type, "", ITEM, args[:1], {"index": args[1]}, span)
        if not isinstance(node.target, OpOverload):
            return Call(type, "", Primitive(getattr(node.target, "__name__", str(node.target))), args, {}, span)
        tensors, attrs = split_arguments(node.target, args, {k: self.operand(v) for k, v in node.kwargs.items()})
        if node.kwargs.get("generator") is not None:
            attrs["generator"] = OWN_GENERATOR
        if node.target in (aten.view.default, aten._unsafe_view.default):
            # Values have no strides, and a view of the wrong ones would fail.
            return Call(type, "", aten.reshape.default, tensors, {"shape": attrs["size"]}, span)
        return Call(type, "", node.target, tensors, attrs, span)


def _is_size_arithmetic(node: Node) -> bool:
    is_number = isinstance(node.meta.get("val"), int | float | torch.SymInt | torch.SymFloat | torch.SymBool)
    return is_number and not node.meta.get("unbacked_bindings")
