"""The operators that a model calls."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch

from rushlight.deps.names import pytorch_spelling
from rushlight.ir.nodes import Call, Function, Span, type_of
from rushlight.ir.program import Program
from rushlight.ir.schema import operator_name
from rushlight.ir.types import TensorType, TupleType, Type
from rushlight.ir.walk import all_calls
from rushlight.passes.split_complex import has_complex_number
from rushlight.runtime.selection.names import INEXACT, INTEGRALS, functional_form, name_of
from rushlight.torch_api import OpOverload


class Root(NamedTuple):
    """`operator` is like "aten::add.Tensor", even where the model wrote add_.

    `dtypes` are the floating and complex ones among its operands and results, or if there are none, the others.
    """

    operator: str
    dtypes: frozenset[torch.dtype]
    span: Span

    @property
    def as_called(self) -> str:
        return pytorch_spelling(self.span.called) if self.span.called else self.operator


def roots_of(program: Program) -> list[Root]:
    """Of a program as `trace` gives it, before it is optimized."""
    calls = [call for function in program.functions.values() for call in all_calls(function)]
    bound = [call.callee for call in calls if isinstance(call.callee, Function) and "extern" in call.callee.attrs]
    in_c = {call for function in bound for call in all_calls(function)}
    roots = (_root(call) for call in calls if isinstance(call.callee, OpOverload) and call not in in_c)
    return list({(root, root.as_called): root for root in roots}.values())


def selection_of(roots: Iterable[Root]) -> dict[str, frozenset[torch.dtype]]:
    """As `needs_of` takes it."""
    selection: dict[str, frozenset[torch.dtype]] = defaultdict(frozenset)
    for root in roots:
        selection[name_of(root.operator)] |= root.dtypes
    return dict(selection)


def _root(call: Call) -> Root:
    dtypes = {*_dtypes_in(call.type), *_dtypes_in(type_of(call.args))}
    inexact = dtypes & INEXACT
    if has_complex_number(call) or any(each.is_complex for each in inexact):  # complex64 and float64 make complex128
        inexact |= {each.to_complex() for each in inexact or [torch.float32]}
    operator = functional_form(pytorch_spelling(call.span.called or operator_name(call.callee)))
    return Root(operator, frozenset(inexact or dtypes & INTEGRALS), call.span)


def _dtypes_in(type: Type) -> Iterator[torch.dtype]:
    if isinstance(type, TensorType):
        yield type.dtype
    elif isinstance(type, TupleType):
        for item in type.items:
            yield from _dtypes_in(item)
