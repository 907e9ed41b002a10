"""What a page says about one value: the few lines on its card, and the details behind them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rushlight.ir.nodes import ATTRIBUTE, ITEM, REFERENCE, Call, Constant, Function, Value, attribute_path, is_call
from rushlight.ir.schema import operator_name, parameters
from rushlight.ir.types import ModuleType
from rushlight.torch_api import OpOverload


@dataclass
class Argument:
    """`card` is the number of the card that it comes from, if it is drawn."""

    name: str
    text: str
    type: str = ""
    card: int | None = None


class Attribute(NamedTuple):
    name: str
    text: str
    is_default: bool = False


@dataclass
class Card:
    """`label` is a short form of `module`, and `links` are the numbers of the graphs that it calls."""

    kind: str
    title: str
    name: str
    type: str
    callee: str = ""
    label: str = ""
    weights: list[tuple[str, str]] = field(default_factory=list)
    arguments: list[Argument] = field(default_factory=list)
    attrs: list[Attribute] = field(default_factory=list)
    links: list[int] = field(default_factory=list)
    module: str = ""
    file: str = ""
    line: int = 0
    origin: tuple[str, ...] = ()


def is_stored(value: Value) -> bool:
    """Weights and constants are listed on the cards that read them, which keeps the flow of data clear."""
    return isinstance(value, Constant) or is_call(value, ATTRIBUTE, REFERENCE)


def is_module(value: Value) -> bool:
    return isinstance(value.type, ModuleType)


def stored_name(value: Value) -> str:
    if not isinstance(value, Call):
        return value.name or "constant"
    return attribute_path(value) if value.callee is ATTRIBUTE else str(value.attrs["path"])


def operator_title(call: Call) -> str:
    if call.callee is ITEM:
        return f"item {call.attrs['index']}"
    is_aten = isinstance(call.callee, OpOverload) and call.callee.namespace == "aten"
    return operator_name(call.callee).split(".")[1] if is_aten else operator_name(call.callee)


def function_kind(function: Function) -> str:
    kinds = {"extern": "extern", "composite": "composite", "module": "method", "fork": "fork"}
    return next((kind for mark, kind in kinds.items() if mark in function.attrs), "function")


def function_title(function: Function, name: str) -> str:
    """A method goes by its class, and a composite by what it holds."""
    attrs = function.attrs
    if "composite" in attrs and "extern" not in attrs:
        titles = [operator_title(call) for call in function.body if isinstance(call.callee, OpOverload)]
        return " + ".join(titles[:4]) + " + …" * (len(titles) > 4) or str(attrs["composite"])
    cls = str(attrs.get("class", "")).rpartition(".")[2]
    return str(attrs.get("extern") or cls or attrs.get("function") or name or attrs.get("fork") or "fn")


def named_arguments(call: Call, callee: Function | None) -> list[tuple[str, Any]]:
    """A list of tensors gives one for each."""
    names = [param.name for param in callee.params] if callee else []
    if isinstance(call.callee, OpOverload):
        names = [each.name for each in parameters(call.callee) if each.is_tensor]
    names += [""] * (len(call.args) - len(names))
    named = [pair for name, arg in zip(names, call.args, strict=False) for pair in unpacked(name, arg)]
    return [("callee", call.callee), *named] if isinstance(call.callee, Value) and not callee else named


def unpacked(name: str, operand: Any) -> list[tuple[str, Any]]:
    if isinstance(operand, tuple):
        return [pair for index, item in enumerate(operand) for pair in unpacked(f"{name}[{index}]", item)]
    return [] if operand is None else [(name, operand)]
