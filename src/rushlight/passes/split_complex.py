"""Spells each complex tensor as two real ones, so that nothing later knows of complex numbers.

Where one has to be a single tensor, as a function's parameters and results do, it gets a last axis of two.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch

from rushlight.capture.decomposition import pytorch_decomposition
from rushlight.ir.nodes import Call, Callee, Function, Operand, Primitive, Value, Var, map_values, type_of, values_in
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.schema import operator_name, parameters
from rushlight.ir.terms import Term
from rushlight.ir.types import TensorType, TupleType, Type
from rushlight.ops.complex_numbers import COMPLEX_RULES, PARTWISE, as_pairs, from_pairs, in_precision, joined, parts
from rushlight.passes.fold_constants import fold
from rushlight.torch_api import OpOverload, tree_leaves

_NOT_DATA = ("condition", "mask", "index", "indices")
_FILL_VALUES = ("value", "fill_value", "s")


def split_complex(function: Function) -> Function:
    return _Splitter().function(function) if _has_complex(function) else function


def without_complex(tensors: Iterable[Any]) -> list[Any]:
    """Tensors or arrays as a split function takes and gives them."""

    def paired(each: Any) -> Any:
        is_complex = "complex" in str(getattr(each, "dtype", ""))
        return torch.view_as_real(torch.as_tensor(each).resolve_conj()) if is_complex else each

    return list(map(paired, tensors))


def _has_complex(function: Function) -> bool:
    literals = (
        each for call in function.body for each in values_in((call.callee, *call.args)) if isinstance(each, Function)
    )
    types = (*(param.type for param in function.params), type_of(function.result))
    return any(map(_is_complex, types)) or any(map(_needs_splitting, function.body)) or any(map(_has_complex, literals))


def _is_complex(type: Type) -> bool:
    return _paired(type) != type


def is_transform(operator: Callee) -> bool:
    """A transform may be complex only on the inside."""
    return operator in COMPLEX_RULES and operator_name(operator).startswith(("aten.fft_", "aten.stft"))


def has_complex_number(call: Call) -> bool:
    return any(isinstance(leaf, complex) for leaf in tree_leaves((call.args, dict(call.attrs))))


def _needs_splitting(call: Call) -> bool:
    has_complex_tensor = _is_complex(call.type) or _is_complex(type_of(call.args))
    return has_complex_tensor or has_complex_number(call) or is_transform(call.callee)


def _paired(type: Type, last_axis: tuple[int, ...] = (2,)) -> Type:
    if isinstance(type, TupleType):
        return TupleType(tuple(_paired(item, last_axis) for item in type.items))
    if isinstance(type, TensorType) and type.dtype.is_complex:
        return TensorType(type.dtype.to_real(), type.shape + last_axis)
    return type


class _Splitter(Rewriter):
    """Each new call is split in turn. Constants are folded first, so any operator will do on those."""

    def nested(self) -> Rewriter:
        return _Splitter(replacements=self.replacements)

    def function(self, function: Function) -> Function:
        params = [Var(_paired(each.type), each.name) if _is_complex(each.type) else each for each in function.params]
        for old, new in zip(function.params, params, strict=True):
            self.replacements[old] = self._from_pairs(new, old.type)
        result = self._as_pairs(super().function(function).result)
        return Function(params, self.body, result, function.attrs, function.type_params)

    def append(self, call: Call) -> Any:
        if (folded := fold(call)) is not None:
            return folded
        if not _needs_splitting(call):
            return super().append(call)
        if not isinstance(call.callee, OpOverload):
            return self._on_pairs(call)
        outer, name = self.span, operator_name(call.callee)
        self.span = replace(call.span, origin=(*call.span.origin, name))
        try:
            result = self._split(call.callee, call)
            return (
                self._on_pairs(replace(call, callee=Primitive(f"{name} on complex numbers"), span=self.span))
                if result is None
                else result
            )
        finally:
            self.span = outer

    def _split(self, operator: OpOverload, call: Call) -> Operand:
        if operator in PARTWISE and _is_complex(call.type):
            return self._joined(self._one_part(operator, call, 0), self._one_part(operator, call, 1), call.type)
        rule = COMPLEX_RULES.get(operator)
        if result := rule and rule(call.type, *map_values(call.args, lambda each: Term(self, each)), **call.attrs):
            return result.to(call.tensor_type.dtype).expanded(call.tensor_type.shape).value
        if operator_name(operator) in call.span.origin:
            return None
        function = pytorch_decomposition(call, self.span)
        return function and self.inline(function, list(values_in(call.args)))

    def _one_part(self, operator: OpOverload, call: Call, which: int) -> Operand:
        type = _paired(call.type, ())
        first = type.items[0] if isinstance(type, TupleType) else type
        assert isinstance(first, TensorType)

        def part(operand: Any) -> Any:
            if isinstance(operand, tuple):
                return tuple(map(part, operand))
            if isinstance(operand, Value):
                return parts(in_precision(Term(self, operand), first.dtype))[which].value
            return (
                (operand.real, operand.imag)[which] if isinstance(operand, complex) else operand and (operand, 0)[which]
            )

        names = [each.name for each in parameters(operator) if each.is_tensor]
        args = [arg if name in _NOT_DATA else part(arg) for name, arg in zip(names, call.args, strict=True)]
        attrs = {name: part(value) if name in _FILL_VALUES else value for name, value in call.attrs.items()}
        result: Operand = self.add(
            type, operator, *args, **attrs | ({"dtype": first.dtype} if "dtype" in attrs else {})
        )
        return result

    def _joined(self, real: Any, imag: Any, type: Type) -> Operand:
        if isinstance(type, TupleType):
            return tuple(
                self._joined(self.item(real, n), self.item(imag, n), item) for n, item in enumerate(type.items)
            )
        return joined(Term(self, real), Term(self, imag)).value

    def _on_pairs(self, call: Call) -> Operand:
        paired = replace(call, type=_paired(call.type), args=self._as_pairs(call.args))
        return self._from_pairs(super().append(paired), call.type)

    def _as_pairs(self, operand: Operand) -> Any:
        return map_values(operand, lambda z: as_pairs(None, Term(self, z)).value if _is_complex(z.type) else z)

    def _from_pairs(self, value: Value, type: Type) -> Operand:
        if not _is_complex(type):
            return value
        if isinstance(type, TupleType):
            return tuple(self._from_pairs(self.item(value, n), item) for n, item in enumerate(type.items))
        return from_pairs(None, Term(self, value)).value
