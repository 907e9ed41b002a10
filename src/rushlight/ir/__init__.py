"""The intermediate representation. The names here are public, and docs/ir.md explains them."""

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Call, Constant, Function, Global, Span, Value, Var
from rushlight.ir.patterns import group
from rushlight.ir.program import Program
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.sizes import Dimension
from rushlight.ir.spelling import methods_to_functions
from rushlight.ir.types import FunctionType, ModuleType, NumberType, TensorType, TupleType
from rushlight.ir.walk import Visitor, free_vars

__all__ = [
    "Builder",
    "Call",
    "Constant",
    "Dimension",
    "Function",
    "FunctionType",
    "Global",
    "ModuleType",
    "NumberType",
    "Program",
    "Rewriter",
    "Span",
    "TensorType",
    "TupleType",
    "Value",
    "Var",
    "Visitor",
    "free_vars",
    "group",
    "methods_to_functions",
]
