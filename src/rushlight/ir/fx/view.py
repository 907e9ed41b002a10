"""A function as torch.fx would list it. FX's three kinds of call are a view of the one Call node."""

import types
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch

from rushlight.ir.nodes import (
    ATTRIBUTE,
    ITEM,
    REFERENCE,
    Call,
    Constant,
    Function,
    Global,
    Value,
    attribute_path,
    values_in,
)
from rushlight.ir.schema import given_attrs, operator_name, parameters
from rushlight.ir.text.printer import Printer
from rushlight.ir.types import ModuleType
from rushlight.torch_api import FxNamespace, OpOverload


class Row(NamedTuple):
    opcode: str
    value: Value
    target: str
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = {}


def rows(function: Function, functions: Mapping[str, Function]) -> Iterator[Row]:
    """FX has no module values, so `self` and the reads of submodules have no rows."""
    yield from (Row("placeholder", param, param.name) for param in function.params if _is_data(param))
    constants: set[Value] = set()
    for call in (*function.body, None):
        for value in values_in(call.args if call else function.result):
            if isinstance(value, Constant) and value not in constants:
                constants.add(value)
                yield Row("get_attr", value, value.name or "constant")
        if call and _is_data(call):
            yield _row(call, functions)


def _is_data(operand: object) -> bool:
    return not (isinstance(operand, Value) and isinstance(operand.type, ModuleType))


def _row(call: Call, functions: Mapping[str, Function]) -> Row:
    callee, args = call.callee, tuple(filter(_is_data, call.args))
    if callee is ATTRIBUTE:
        return Row("get_attr", call, attribute_path(call))
    if callee is REFERENCE:
        return Row("get_attr", call, call.attrs["path"])
    if callee is ITEM:
        return Row("call_function", call, "getitem", (*args, call.attrs["index"]))
    if not isinstance(callee, Value):
        method = _method_name(call)
        return Row(
            "call_method" if method else "call_function", call, method or operator_name(callee), args, given_attrs(call)
        )
    attrs = functions[callee.name].attrs if isinstance(callee, Global) else getattr(callee, "attrs", {})
    if "module" in attrs:
        return Row("call_module", call, attrs["module"], args)
    name = attrs.get("function") or attrs.get("composite") or attrs.get("extern") or callee.name or "lambda"
    return Row("call_function", call, name, args, call.attrs)


def _method_name(call: Call) -> str | None:
    """The method of Tensor that the source called, if that method takes the operator's own arguments."""
    if not (call.span.as_method and isinstance(call.callee, OpOverload) and call.args):
        return None
    name: str = call.callee.overloadpacket.__name__
    if name == "_to_copy":  # x.to(dtype), x.float() and their kin
        return "to" if given_attrs(call).keys() <= {"dtype", "device"} else None
    is_native = isinstance(getattr(torch.Tensor, name, None), types.MethodDescriptorType) or name == "split"
    has_receiver = parameters(call.callee)[0].name == "self" and isinstance(call.args[0], Value)
    return name if is_native and has_receiver else None


class _Cells(Printer):
    """Names are identifiers, as in FX, so that the result of a module called `0` is not taken for a number."""

    def __init__(self) -> None:
        super().__init__({})
        self.given: dict[Value, str] = {}
        self.namespace = FxNamespace()
        self.namespace.create_name("output", None)

    def name(self, value: Value, wanted: str) -> str:
        if value not in self.given:
            self.given[value] = self.namespace.create_name(wanted, None)
        return self.given[value]

    def operand(self, operand: Any) -> str:
        if isinstance(operand, Value):
            return operand.name if isinstance(operand, Global) else self.name(operand, operand.name or "fn")
        return super().operand(operand)


def format_table(function: Function, functions: Mapping[str, Function]) -> str:
    cells = _Cells()
    lines = [("opcode", "name", "target", "args", "kwargs")]
    for row in rows(function, functions):
        kwargs = ", ".join(f"{name!r}: {cells.operand(value)}" for name, value in row.kwargs.items())
        is_named = row.value.name and row.opcode not in ("call_module", "get_attr")
        name = cells.name(row.value, row.value.name if is_named else row.target or "x")
        lines.append((row.opcode, name, row.target, cells.operand(row.args), f"{{{kwargs}}}"))
    result = function.result
    returned = result if isinstance(result, tuple) and len(result) == 1 else (result,)
    lines.append(("output", "output", "output", cells.operand(returned), "{}"))

    texts = [[cell if cell.isprintable() else repr(cell) for cell in line] for line in lines]
    widths = [min(max(map(len, column)), 60) for column in zip(*texts, strict=True)]
    texts.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in texts)
