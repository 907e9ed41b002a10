"""Parses what holds no values: numbers, sizes, types and structures. Nothing in the text is ever evaluated."""

import math
import operator
from typing import Any

import sympy
import torch

from rushlight.ir.sizes import Dimension, Size, simplified
from rushlight.ir.text.tokens import Tokens
from rushlight.ir.types import FunctionType, FutureType, ModuleType, NoneType, NumberType, TensorType, TupleType, Type
from rushlight.structure import Structure
from rushlight.torch_api import dtype_abbrs, size_functions

_DTYPES = {abbreviation: dtype for dtype, abbreviation in dtype_abbrs.items()}
_WORDS = {"None": None, "True": True, "False": False, "inf": math.inf, "nan": math.nan} | {
    str(value): value
    for value in vars(torch).values()
    if type(value) in (torch.dtype, torch.layout, torch.memory_format)
}
_FUNCTIONS = {"complex": complex, "device": torch.device, "Eq": sympy.Eq, "Ne": sympy.Ne} | {
    name: value for name, value in vars(size_functions).items() if isinstance(value, sympy.FunctionClass)
}
_ARITHMETIC = [{"+": operator.add, "-": operator.sub}, {"*": operator.mul, "/": operator.truediv}]


class LiteralParser:
    def __init__(self, text: str) -> None:
        self.tokens = Tokens(text)
        self.dimensions: dict[str, Dimension] = {}

    def literal(self, precedence: int = 0) -> Any:
        if precedence == len(_ARITHMETIC):
            return self._power()
        value = self.literal(precedence + 1)
        while (token := self.tokens.peek()).text in _ARITHMETIC[precedence]:
            self.tokens.place += 1
            other = self.literal(precedence + 1)
            if not all(isinstance(each, int | float | sympy.Expr) for each in (value, other)):
                raise self.tokens.error(f"{token.text} needs numbers or sizes", token)
            value = _ARITHMETIC[precedence][token.text](sympy.S(value), other)
        return simplified(value) if isinstance(value, sympy.Expr) else value

    def _power(self) -> Any:
        is_negative, token = self.tokens.accept("-"), self.tokens.peek()
        value = self._atom()
        if isinstance(value, sympy.Expr) and self.tokens.accept("**"):
            value **= self.tokens.integer()
        if is_negative and not isinstance(value, int | float | sympy.Expr):
            raise self.tokens.error("only a number or a size can be negative", token)
        return -value if is_negative else value

    def _atom(self) -> Any:
        token = self.tokens.peek()
        if token.text == "(":
            items = self.tokens.items("()", self.literal)
            return items[0] if len(items) == 1 and self.tokens.peek(-2).text != "," else items
        if token.kind == "string":
            return self.tokens.string()
        if token.kind == "number":
            return self.tokens.integer() if token.text.isdigit() else float(self.tokens.take("number").text)
        if token.text in _FUNCTIONS:
            self.tokens.place += 1
            try:
                return _FUNCTIONS[token.text](*self.tokens.items("()", self.literal))
            except (TypeError, ValueError, RuntimeError, ZeroDivisionError, AssertionError) as error:
                raise self.tokens.error(f"bad arguments to {token.text}", token) from error
        for known in (self.dimensions, _WORDS):
            if token.text in known:
                self.tokens.place += 1
                return known[token.text]
        raise self.tokens.unexpected("a value")

    def size(self) -> Size:
        token, size = self.tokens.peek(), self.literal()
        if not (isinstance(size, sympy.Expr) or (type(size) is int and size >= 0)):
            raise self.tokens.error("expected a size", token)
        return size

    def dimension(self) -> Dimension:
        if self.tokens.peek().text not in self.dimensions:
            raise self.tokens.unexpected("the name of a dim")
        return self.dimensions[self.tokens.take("word").text]

    def type_params(self) -> tuple[Dimension, ...]:
        return self.tokens.items("<>", self.dimension) if self.tokens.peek().text == "<" else ()

    def type(self) -> Type:
        tokens = self.tokens
        if tokens.peek().text == "(":
            return TupleType(tokens.items("()", self.type))
        if tokens.peek().text in _DTYPES:
            return TensorType(_DTYPES[tokens.take("word").text], tokens.items("[]", self.size))
        if tokens.accept("None"):
            return NoneType()
        if tokens.accept("number"):
            return NumberType(self._bracketed(self.size) if tokens.peek().text == "[" else None)
        if tokens.accept("module"):
            return ModuleType(self._bracketed(tokens.string))
        if tokens.accept("future"):
            return FutureType(self._bracketed(self.type))
        if not tokens.accept("fn"):
            raise tokens.unexpected("a type")
        type_params, params = self.type_params(), tokens.items("()", self.type)
        tokens.expect("->")
        with tokens.nested():
            return FunctionType(params, self.type(), type_params)

    def _bracketed(self, item: Any) -> Any:
        self.tokens.expect("[")
        with self.tokens.nested():
            found = item()
        self.tokens.expect("]")
        return found

    def structure(self) -> Structure:
        kind = self.tokens.peek().text
        if self.tokens.accept("tensor"):
            return {"kind": "tensor"}
        if self.tokens.accept("tuple") or self.tokens.accept("list"):
            return {"kind": kind, "items": list(self.tokens.items("()", self.structure))}
        if self.tokens.accept("dict") or self.tokens.accept("namedtuple"):
            pairs = self.tokens.items("()", self._keyed_structure)
            return {"kind": kind, "keys": [key for key, _ in pairs], "items": [item for _, item in pairs]}
        return {"kind": "constant", "value": self._plain()}

    def _keyed_structure(self) -> tuple[object, Structure]:
        key = self._plain()
        self.tokens.expect(":")
        return key, self.structure()

    def _plain(self) -> object:
        token, value = self.tokens.peek(), self.literal()
        if not isinstance(value, int | float | str | None):
            raise self.tokens.error("expected a number, a string or None", token)
        return value
