"""What one operator brings in directly, in one dtype. It is read off the operator's rules, and errs towards more."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType
from typing import Any, TypeAlias

import torch

from rushlight.ir.nodes import Primitive
from rushlight.kernels.indexing import GATHER, SCATTER_ADD
from rushlight.kernels.quantized import INTERLEAVE
from rushlight.kernels.registry import Kernel
from rushlight.kernels.transpose import TRANSPOSES
from rushlight.passes.split_complex import is_transform
from rushlight.plan.scalars import MATH, SPECIAL
from rushlight.runtime.selection.names import is_query, known_operators, name_of, overloads
from rushlight.runtime.selection.reach import reach
from rushlight.runtime.selection.references import References
from rushlight.runtime.selection.rules import Kind, Rule, draws_noise, has_rule, is_pointwise, rules_of
from rushlight.torch_api import OpOverload, OpOverloadPacket, TensorBase, get_acc_type

MathFunction: TypeAlias = tuple[str, torch.dtype]

INTEGRAL = torch.int64  # It stands for every integer dtype, and for bool.
_FLOATS = (torch.float32, torch.float64)
_ALWAYS_HELD = {("sqrt", torch.float32), ("pow", torch.float32)}
_NEVER_COMPLEX = {"aten::arange"}  # Eager PyTorch refuses it, and its decomposition counts in float64.

_CASTS = {"float": torch.float32, "double": torch.float64}
_ATTRIBUTES = dict.fromkeys([*_CASTS, "int", "long", "bool", "type"], "to") | {"T": "numpy_T"}
_SYNTAX: dict[type[ast.AST], str] = {
    **{ast.Add: "add", ast.Sub: "sub rsub", ast.Mult: "mul", ast.Div: "div reciprocal mul", ast.USub: "neg"},
    **{ast.FloorDiv: "floor_divide", ast.Mod: "remainder", ast.Pow: "pow", ast.MatMult: "matmul"},
    **{ast.BitAnd: "__and__", ast.BitOr: "__or__", ast.BitXor: "__xor__", ast.Invert: "bitwise_not"},
    **{ast.LShift: "__lshift__", ast.RShift: "__rshift__"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
    **{ast.Subscript: "slice select unsqueeze index alias", ast.For: "unbind", ast.comprehension: "unbind"},
}


@dataclass
class Edges:
    operators: set[tuple[str, torch.dtype]] = field(default_factory=set)
    kernels: set[Kernel[Any]] = field(default_factory=set)
    functions: set[MathFunction] = field(default_factory=set)

    def add(self, other: "Edges") -> None:
        self.operators |= other.operators
        self.kernels |= other.kernels
        self.functions |= other.functions


@cache
def edges_of(name: str, dtype: torch.dtype) -> Edges:
    edges = Edges({(name, INTEGRAL), (name, dtype.to_real())})
    if dtype in _FLOATS and any(map(is_transform, overloads(name))):
        edges.operators.add((name, dtype.to_complex()))
    for rule in rules_of(name, dtype.is_complex):
        by_dtype = _in_each_dtype(rule, dtype.to_real())
        for inner, found in product(by_dtype, by_dtype.values()):
            edges.add(_lowered(found, inner, dtype) if rule.kind is Kind.LOWERING else _spelled(rule, found, inner))
    if not draws_noise(name):  # Any other operator draws only in training mode, which is refused.
        edges.operators = {each for each in edges.operators if not draws_noise(each[0])}
    if dtype.is_complex:
        real = {callee for callee, each in edges.operators if each == dtype.to_real()}
        edges.operators |= {(callee, dtype) for callee in real - _NEVER_COMPLEX}
    return edges


def _in_each_dtype(rule: Rule, dtype: torch.dtype) -> dict[torch.dtype, References]:
    """A rule that converts to another floating dtype may then do any of its work in that one."""
    by_dtype: dict[torch.dtype, References] = {}
    pending = {dtype}
    while pending:
        each = pending.pop()
        by_dtype[each] = _reach(rule, each)
        pending |= set(_floats_in(by_dtype[each])) - by_dtype.keys()
    return by_dtype


def _reach(rule: Rule, dtype: torch.dtype) -> References:
    """Some methods of Tensor are written in Python, and call other operators than the one of their name."""
    found = reach(rule.parts, dtype)
    methods = [getattr(torch.Tensor, name, None) for name in found.attributes] if rule.kind is Kind.TRACED else []
    methods = [each for each in methods if isinstance(each, FunctionType)]
    return reach((*rule.parts, *methods), dtype) if methods else found


def _floats_in(found: References) -> Iterator[torch.dtype]:
    yield from (_CASTS[name] for name in found.attributes & _CASTS.keys())
    for value in found.objects:
        if isinstance(value, torch.dtype) and value in _FLOATS:
            yield value
        elif value is get_acc_type:
            yield torch.float64


def _lowered(found: References, inner: torch.dtype, dtype: torch.dtype) -> Edges:
    """No rule converts its operands in order to reach a float32 kernel."""
    kernels = {each for each in found.objects if isinstance(each, Kernel)}
    needing_layouts = kernels - {GATHER, SCATTER_ADD}  # Those take any strides.
    if any(each.backend == "CPU" and each.dtype == torch.float32 for each in needing_layouts):
        kernels |= {*TRANSPOSES}  # They lay out the operands of the others.
    if any(each.backend == "QuantizedCPU" for each in kernels):
        kernels.add(INTERLEAVE)
    for_any_dtype = {each for each in kernels if each.dtype is None}
    edges = Edges(kernels=kernels if dtype == torch.float32 else for_any_dtype)
    if inner in _FLOATS:
        special = (found.words & SPECIAL) | ({"logaddexp"} if "logsumexp" in found.words else set())
        edges.functions = {(name, inner) for name in found.words & MATH} - _ALWAYS_HELD
        edges.functions |= {(name, torch.float64) for name in special}
    return edges


def _spelled(rule: Rule, found: References, dtype: torch.dtype) -> Edges:
    names = {name for value in found.objects if (name := _operator_behind(value))}
    if rule.kind is Kind.TRACED:
        spelled = {_ATTRIBUTES.get(name, name) for name in found.attributes if hasattr(torch.Tensor, name)}
        spelled |= {name for each in found.syntax & _SYNTAX.keys() for name in _SYNTAX[each].split()}
        spelled |= {"_to_copy"} if found.syntax else set()  # PyTorch's decorators promote the operands.
    else:
        spelled = {word.partition(".")[0] for word in found.words}
    names |= {f"aten::{name}" for name in spelled}
    names = {name for name in names & known_operators() if has_rule(name) and not is_query(name)}
    # Integers become float32 with no cast to show for it, as in `arange(n) / 2`.
    edges = Edges({(name, dtype) for name in names} | {(name, torch.float32) for name in filter(is_pointwise, names)})
    for primitive in (each for each in found.objects if isinstance(each, Primitive)):
        lowered = edges_of(primitive.name, dtype)
        edges.add(Edges(kernels=lowered.kernels, functions=lowered.functions))
    return edges


def _operator_behind(value: Any) -> str | None:
    if isinstance(value, OpOverload | OpOverloadPacket):
        return name_of(value)
    is_function = isinstance(value, BuiltinFunctionType) and (value.__module__ or "").startswith("torch")
    is_method = isinstance(value, MethodDescriptorType) and value.__objclass__ is TensorBase
    return f"aten::{value.__name__}" if is_function or is_method else None
