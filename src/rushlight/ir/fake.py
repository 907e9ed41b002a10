"""Types to and from PyTorch's fake tensors, which is how an operator's result type is found."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import sympy
import torch

from rushlight import torch_api
from rushlight.errors import Error, first_line, quietly
from rushlight.ir.exact_ranges import in_integers, with_constant_quotients
from rushlight.ir.nodes import Operand, Value, map_values
from rushlight.ir.schema import invoke
from rushlight.ir.shape_rules import RECURRENT, SIZED
from rushlight.ir.sizes import Dimension, Size, at_most, dimensions_in, equal, is_from_data, simplified, typical
from rushlight.ir.types import NoneType, NumberType, TensorType, TupleType, Type
from rushlight.torch_api import Max, Min, OpOverload, expression_of, tree_leaves

Symbols = Mapping[sympy.Symbol, Size]


def size_from_fake(size: Any, symbols: Symbols) -> Size:
    if isinstance(size, int):
        return size
    theirs = as_number(expression_of(size)) if isinstance(size, torch.SymBool) else expression_of(size)
    return simplified(with_constant_quotients(in_integers(sympy.S(sympy.S(theirs).xreplace(symbols)))))


def as_number(condition: sympy.Basic) -> Size:
    """1 where it holds, else 0."""
    if isinstance(condition, sympy.And | sympy.Or):
        return (Min if isinstance(condition, sympy.And) else Max)(*map(as_number, condition.args))
    if isinstance(condition, sympy.Not | sympy.Ne | sympy.Lt | sympy.Gt):
        return 1 - as_number(~condition)
    if isinstance(condition, sympy.Eq):
        return equal(*condition.args)
    return at_most(condition.lts, condition.gts) if condition.is_Relational else int(bool(condition))


def type_from_fake(fake: object, symbols: Symbols) -> Type:
    if isinstance(fake, torch.Tensor):
        return TensorType(fake.dtype, tuple(size_from_fake(size, symbols) for size in fake.shape))
    if isinstance(fake, tuple | list):
        return TupleType(tuple(type_from_fake(item, symbols) for item in fake))
    if isinstance(fake, torch.SymInt | torch.SymFloat | torch.SymBool):
        return NumberType(size_from_fake(fake, symbols))
    return NoneType() if fake is None else NumberType()


class FakeWorld:
    """Makes fake stand-ins for operands, and remembers which of PyTorch's symbols is which dimension."""

    def __init__(self) -> None:
        self.shapes = torch_api.ShapeEnv()
        self.mode = torch_api.FakeTensorMode(shape_env=self.shapes, allow_non_fake_inputs=True)
        self.symbols: dict[sympy.Symbol, Dimension] = {}

    def fake(self, operand: Any) -> Any:
        if isinstance(operand, Value):
            return self.fake(operand.type)
        if isinstance(operand, TensorType):
            with self.mode:
                return torch.empty(self.fake(operand.shape), dtype=operand.dtype)
        if isinstance(operand, tuple):
            return tuple(map(self.fake, operand))
        if isinstance(operand, sympy.Expr):
            theirs = operand.xreplace({each: self._symbol(each) for each in dimensions_in(operand)})
            return self.shapes.create_symintnode(theirs, hint=typical(operand))
        return operand

    def _symbol(self, dimension: Dimension) -> sympy.Symbol:
        for symbol, known in self.symbols.items():
            if known == dimension:
                return symbol
        # PyTorch would take an example of 0 or 1 for a constant.
        symbol = self.shapes.create_symbol(
            max(dimension.example, 2), torch_api.ConstantSource(dimension.name), torch_api.DimDynamic.DYNAMIC
        )
        if dimension.high is not None and dimension.high > max(dimension.low, 2):
            self.shapes.constrain_symbol_range(symbol, max(dimension.low, 2), dimension.high)
        self.symbols[symbol] = dimension
        return symbol


def infer_type(operator: OpOverload, args: tuple[Operand, ...], attrs: Mapping[str, Any]) -> Type:
    types = map_values(args, lambda value: value.type)
    if operator is torch.ops.aten.reshape.default and -1 not in attrs["shape"]:
        reshaped = TensorType(types[0].dtype, tuple(attrs["shape"]))
        # Sizes from the data may agree only through the model's checks at run time, which PyTorch cannot see here.
        if is_from_data(types[0].count, reshaped.count):
            return reshaped
    # The repr tells 1 from 1.0 and True, which promote differently.
    return _infer(operator, types, tuple(attrs.items()), repr((types, attrs)))


@lru_cache(maxsize=4096)
def _infer(operator: OpOverload, types: tuple[Any, ...], attrs: tuple[tuple[str, Any], ...], spelling: str) -> Type:
    world = FakeWorld()
    is_sized = any(isinstance(each, sympy.Expr) for each in tree_leaves(attrs))
    try:
        args, fake_attrs = world.fake(types), {name: world.fake(value) for name, value in attrs}
        # Without the Python dispatcher, some of the shape rules in C++ would fix a dynamic size.
        with quietly(), torch_api.enable_python_dispatcher(), world.mode:
            result = invoke(operator, args, fake_attrs, (SIZED if is_sized else RECURRENT).get(operator))
            return type_from_fake(result, world.symbols)
    except Exception as error:  # Operators reject their arguments in every way there is.
        given = ", ".join(map(str, types))
        raise Error(f"{operator} cannot take ({given}): {first_line(error)}") from error
