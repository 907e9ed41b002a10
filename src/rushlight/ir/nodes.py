"""Values, and the one node that computes them. A value is its own identity; rewrites make new ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import sympy
import torch

from rushlight.heap import release_freed_memory
from rushlight.ir.sizes import Dimension, Size
from rushlight.ir.types import FunctionType, ModuleType, NoneType, NumberType, TensorType, TupleType, Type
from rushlight.torch_api import OpOverload


@dataclass(frozen=True, eq=False)
class InlinedCall:
    """One call of a module, whose body now stands in its caller."""

    module: str
    cls: str


@dataclass(frozen=True)
class Span:
    """Where a call came from.

    `origin` lists the operators that were decomposed to reach it, outermost first. `as_method` says that the source
    spelled it x.add(y), and not x + y or torch.add(x, y). `called` is the operator that the model called, where
    capture put others in its place, as it does for relu_ and batch_norm. `inlined` has the calls of modules that
    `flatten` removed from around it, outermost first. A program's text keeps neither of those two.
    """

    module: str = ""
    file: str = ""
    line: int = 0
    origin: tuple[str, ...] = ()
    as_method: bool = False
    called: str = field(default="", compare=False)
    inlined: tuple[InlinedCall, ...] = field(default=(), compare=False, repr=False)

    def __str__(self) -> str:
        module = f"module {self.module!r}" if self.module else "the top module"
        return f"{module} ({self.file}:{self.line})" if self.file else module


@dataclass(frozen=True)
class Primitive:
    """A built-in operator that is not ATen's. `meaning(result type, *tensors, **attrs)` computes it in PyTorch."""

    name: str
    meaning: Callable[..., Any] | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self.name


ITEM = Primitive("item")  # item(tuple, index=)
ATTRIBUTE = Primitive("attribute")  # attribute(module, name=)
REFERENCE = Primitive("reference")  # reference(path=): a weight by its qualified name, where there is no `self`
FORK = Primitive("fork")  # fork(function, arguments...) -> future
WAIT = Primitive("wait")  # wait(future)
REQUIRE = Primitive("require")  # require(size): the run fails where it is 0
COND = Primitive("cond")  # cond(test, function, function, (arguments))
WHILE = Primitive("while_loop")  # while_loop(test function, function, (carried), (arguments)) -> carried
SCAN = Primitive("scan")  # scan(function, (carried), (sequences), (arguments), reverse=) -> carried, then sequences
CONTROL_FLOW = (COND, WHILE, SCAN)
PRIMITIVES = {each.name: each for each in (ITEM, ATTRIBUTE, REFERENCE, FORK, WAIT, REQUIRE, *CONTROL_FLOW)}

ENTRY = "forward"

# How deep modules, functions, tuples and types may nest. Passes recurse, and Python's stack is shallow.
DEEPEST_NESTING = 64
_LARGE = 1 << 16  # elements, whose computing takes longer than a walk over the heap


@dataclass(eq=False, repr=False)
class Value:
    type: Type
    name: str

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}: {self.type}>"

    @property
    def tensor_type(self) -> TensorType:
        assert isinstance(self.type, TensorType), self
        return self.type


class Var(Value):
    """A parameter of a function."""


class Global(Value):
    """A function or method of the program, by name."""


class Constant(Value):
    """`sources` names the model's weights that it was computed from."""

    def __init__(self, tensor: torch.Tensor, name: str = "", sources: Iterable[str] = ()) -> None:
        super().__init__(TensorType(tensor.dtype, tuple(tensor.shape)), name)
        self.tensor, self.sources = tensor.detach() if tensor.requires_grad else tensor, frozenset(sources)


class Recomputed(Constant):
    """A constant that is computed whenever it is read. Keeping it would be one more copy of the model's weights."""

    def __init__(self, type: TensorType, compute: Callable[[], torch.Tensor], sources: Iterable[str] = ()) -> None:
        Value.__init__(self, type, "")
        self._compute, self.sources = compute, frozenset(sources)

    @property
    def tensor(self) -> torch.Tensor:  # type: ignore[override]
        if self.tensor_type.count > _LARGE:
            release_freed_memory()
        return self._compute()


@dataclass(eq=False, repr=False)
class Call(Value):
    """Tensors are positional; everything else is an attribute."""

    callee: Callee
    args: tuple[Operand, ...]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    span: Span = Span()
    type_args: tuple[Size, ...] = ()


class Function(Value):
    """Calls in the order in which they run. A function literal may read values from the functions around it."""

    def __init__(
        self,
        params: Sequence[Var],
        body: list[Call],
        result: Operand,
        attrs: Mapping[str, Any] | None = None,
        type_params: Sequence[Dimension] = (),
    ) -> None:
        self.params, self.body, self.result = tuple(params), body, result
        self.attrs, self.type_params = attrs or {}, tuple(type_params)
        super().__init__(FunctionType(tuple(param.type for param in params), type_of(result), self.type_params), "")

    def with_body(self, body: list[Call], result: Operand) -> Function:
        return Function(self.params, body, result, self.attrs, self.type_params)


Operator: TypeAlias = OpOverload | Primitive
Callee: TypeAlias = Operator | Value
Operand: TypeAlias = "Value | tuple[Operand, ...] | bool | int | float | Size | None"


def type_of(operand: Operand) -> Type:
    if isinstance(operand, Value):
        return operand.type
    if isinstance(operand, tuple):
        return TupleType(tuple(map(type_of, operand)))
    return NoneType() if operand is None else NumberType()


def is_operand(thing: object) -> bool:
    if isinstance(thing, tuple):
        return all(map(is_operand, thing))
    return isinstance(thing, Value | int | float | complex | sympy.Basic | None)


def values_in(operand: Operand) -> Iterator[Value]:
    if isinstance(operand, Value):
        yield operand
    elif isinstance(operand, tuple):
        for item in operand:
            yield from values_in(item)


def sources_of(operand: Operand) -> frozenset[str]:
    return frozenset(name for each in values_in(operand) if isinstance(each, Constant) for name in each.sources)


def map_values(operand: Operand, change: Callable[[Value], Any]) -> Any:
    if isinstance(operand, tuple):
        return tuple(map_values(item, change) for item in operand)
    return change(operand) if isinstance(operand, Value) else operand


def is_call(operand: Operand, *callees: Operator) -> bool:
    return isinstance(operand, Call) and any(operand.callee is callee for callee in callees)


def attribute_path(call: Call) -> str:
    """The qualified name of what an attribute call reads."""
    module = type_of(call.args[0])
    assert isinstance(module, ModuleType)
    return join_path(module.path, call.attrs["name"])


def join_path(module: str, name: str) -> str:
    return f"{module}.{name}" if module else name
