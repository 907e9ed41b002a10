"""Text to a Program."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import torch

from rushlight.errors import Error
from rushlight.ir.narrow_floats import note_narrow, widened
from rushlight.ir.nodes import PRIMITIVES, Call, Callee, Constant, Function, Global, Operand, Primitive, Span, Var
from rushlight.ir.program import Program
from rushlight.ir.schema import parameters, with_absent_tensors
from rushlight.ir.sizes import Dimension
from rushlight.ir.text import VERSION
from rushlight.ir.text.literals import LiteralParser
from rushlight.ir.text.tensors import tensor_from
from rushlight.ir.text.tokens import Token
from rushlight.ir.types import FunctionType, TensorType
from rushlight.ir.verifier import InvalidProgramError
from rushlight.structure import Structure
from rushlight.torch_api import OpOverload, register_quantized_operators


def parse(text: str, weights: Mapping[str, torch.Tensor] | None = None) -> Program:
    """Reads what `str(program)` wrote. The text names its weights, and a state dict supplies them.

    Without one, the Program can be printed and rewritten but not run.
    """
    if not isinstance(text, str):
        raise Error(f"parse takes a program's text, not a {type(text).__name__}")
    if not isinstance(weights, Mapping | None):
        raise Error(f"parse takes weights by name, such as model.state_dict(), not a {type(weights).__name__}")
    return _Parser(text, weights).program()


class _Parser(LiteralParser):
    def __init__(self, text: str, state_dict: Mapping[str, torch.Tensor] | None) -> None:
        super().__init__(text)
        self.state_dict = state_dict
        self.files: dict[int, str] = {}
        self.weights: dict[str, torch.Tensor] = {}
        self.embedded: set[str] = set()
        self.widened: set[torch.dtype] = set()
        self.constants: dict[str, Constant] = {}
        self.globals: dict[str, Global] = {}
        self.values: ChainMap[str, Var | Call] = ChainMap()
        self.positions: dict[Call | str | None, Token] = {}
        self.module: object = ""

    def program(self) -> Program:
        tokens = self.tokens
        tokens.expect("rushlight")
        if (version := tokens.integer()) != VERSION:
            raise tokens.error(f"this is version {version} of the text form, and this rushlight reads {VERSION}")
        declarations = {"dim": self.dim, "file": self.file, "weight": self.tensor, "constant": self.tensor}
        while tokens.peek().text in declarations:
            declarations[tokens.take("word").text]()
        tokens.expect("inputs")
        inputs = self.parameters()
        for rule in ("positional", "required", "ignored"):
            if tokens.accept(rule):
                inputs[rule] = list(tokens.items("()", tokens.string))
        for rule in ("defaults", "neutral"):
            if tokens.accept(rule):
                inputs[rule] = self.parameters()
        tokens.expect("outputs")
        outputs = self.structure()

        self.declare_globals()
        functions = {}
        while tokens.peek().kind != "end":
            tokens.expect("fn")
            name = tokens.name("@")
            functions[name] = self.function(is_global=True)
        program = Program(functions, self.weights, inputs, outputs, embedded=frozenset(self.embedded))
        try:
            program.verify()
        except InvalidProgramError as error:
            raise tokens.error(str(error), self.positions.get(error.call or error.function)) from None
        note_narrow(self.widened)
        return program.with_own_state()

    def parameters(self) -> Structure:
        if self.tokens.peek().text != "dict":
            raise self.tokens.unexpected("a dict of the parameters")
        return self.structure()

    def dim(self) -> None:
        token = self.tokens.take("word")
        self.tokens.expect("=")
        example = self.tokens.integer()
        self.tokens.expect("in")
        match self.literal():
            case (int(low), int() | None as high) if low <= example <= (example if high is None else high):
                self.dimensions[token.text] = Dimension(token.text, low, high, example)
            case _:
                raise self.tokens.error("a dim is declared as NAME = EXAMPLE in (LOW, HIGH)", token)

    def file(self) -> None:
        number = self.tokens.integer()
        self.tokens.expect("=")
        self.files[number] = self.tokens.string()

    def tensor(self) -> None:
        is_weight, token = self.tokens.peek(-1).text == "weight", self.tokens.peek()
        name = self.tokens.name("$")
        self.tokens.expect(":")
        type = self.type()
        if (
            name in self.constants
            or not isinstance(type, TensorType)
            or not all(isinstance(n, int) for n in type.shape)
        ):
            raise self.tokens.error(f"{token.text} must be declared once, as a tensor of a fixed shape", token)
        has_data = self.tokens.accept("=")
        if not has_data and not is_weight:
            raise self.tokens.unexpected("'='")
        try:
            tensor = tensor_from(self.literal(), type) if has_data else self.supplied(name, type)
        except (ValueError, TypeError, RuntimeError) as error:
            raise self.tokens.error(f"{token.text}: {error}", token) from error
        self.constants[name] = Constant(tensor, name)
        if is_weight:
            self.weights[name] = tensor
            self.embedded |= {name} if has_data else set()

    def supplied(self, name: str, type: TensorType) -> torch.Tensor:
        if self.state_dict is None:
            return torch.empty(type.shape, dtype=type.dtype, device="meta")
        if name not in self.state_dict:
            raise ValueError("the state dict has no such weight")
        tensor = torch.as_tensor(self.state_dict[name]).detach()
        if tensor.dtype != type.dtype == widened(tensor.dtype):
            self.widened.add(tensor.dtype)
            tensor = widened(tensor)
        if (found := Constant(tensor).type) != type:
            raise ValueError(f"the state dict has a {found}, not a {type}")
        return tensor

    def declare_globals(self) -> None:
        """Reads ahead, since a function may call one that stands after it."""
        tokens, start = self.tokens, self.tokens.place
        for place in range(start, len(tokens.all) - 1):
            if tokens.all[place].text == "fn" and (token := tokens.all[place + 1]).text.startswith("@"):
                tokens.place = place + 1
                name = tokens.name("@")
                if name in self.globals:
                    raise tokens.error(f"{token.text} is defined twice", token)
                self.values = ChainMap()
                self.globals[name], self.positions[name] = Global(self.signature()[1], name), token
        tokens.place, self.values = start, ChainMap()

    def signature(self) -> tuple[tuple[Var, ...], FunctionType]:
        type_params, params = self.type_params(), self.tokens.items("()", self.parameter)
        self.tokens.expect("->")
        return params, FunctionType(tuple(param.type for param in params), self.type(), type_params)

    def parameter(self) -> Var:
        name = self.new_name()
        param = self.values[name] = Var(self.type(), name)
        return param

    def new_name(self) -> str:
        token, name = self.tokens.peek(), self.tokens.name("%")
        if name in self.values:
            raise self.tokens.error(f"{token.text} is defined twice", token)
        self.tokens.expect(":")
        return name

    def function(self, is_global: bool = False) -> Function:
        tokens = self.tokens
        self.values = self.values.new_child()
        params, declared = self.signature()
        attrs = dict(tokens.items("[]", self.attribute)) if tokens.peek().text == "[" else {}
        if is_global:
            self.module = attrs.get("module", "")
        tokens.expect("{")
        body = []
        with tokens.nested():
            while not tokens.accept("return"):
                body.append(self.call())
            token, function = tokens.peek(), Function(params, body, self.operand(), attrs, declared.type_params)
        if function.type != declared:
            raise tokens.error(f"the function is declared as {declared}, but is {function.type}", token)
        tokens.expect("}")
        self.values = self.values.parents
        return function

    def call(self) -> Call:
        tokens = self.tokens
        token, name, type = tokens.peek(), self.new_name(), self.type()
        tokens.expect("=")
        callee = self.callee()
        type_args = tokens.items("<>", self.size) if tokens.peek().text == "<" else ()
        arguments = tokens.items("()", self.argument)
        attrs = {name: value for name, value in arguments if name}
        args = tuple(value for name, value in arguments if not name)
        if isinstance(callee, OpOverload):
            args = with_absent_tensors(callee, args)
            attrs = {each.name: each.default for each in parameters(callee) if not each.is_tensor} | attrs
        call = self.values[name] = Call(type, name, callee, args, attrs, self.span(), type_args)
        self.positions[call] = token
        return call

    def callee(self) -> Any:
        token = self.tokens.peek()
        if token.kind == "name" or token.text == "fn":
            return self.operand()
        if self.tokens.accept("opaque"):
            return Primitive(self.tokens.string())
        found: Callee | None = PRIMITIVES.get(self.tokens.take("word").text) or _find_operator(token.text)
        if found is None:
            raise self.tokens.error(f"there is no operator {token.text}; a custom one must be imported first", token)
        return found

    def argument(self) -> tuple[str, Any]:
        return self.attribute() if self.tokens.peek(1).text == "=" else ("", self.operand())

    def attribute(self) -> tuple[str, Any]:
        name = self.tokens.take("word").text
        self.tokens.expect("=")
        token, value = self.tokens.peek(), self.literal()
        if name in ("module", "class", "function", "composite", "extern", "source") and not isinstance(value, str):
            raise self.tokens.error(f"{name} must be a string", token)
        return name, value

    def operand(self) -> Operand:
        token = self.tokens.peek()
        if token.text == "(":
            return self.tokens.items("()", self.operand)
        if self.tokens.accept("fn"):
            return self.function()
        if token.kind != "name":
            literal: Operand = self.literal()
            return literal
        tables: dict[str, Mapping[str, Operand]] = {"%": self.values, "@": self.globals, "$": self.constants}
        known = tables[token.text[0]]
        if (name := self.tokens.name(token.text[0])) not in known:
            raise self.tokens.error(f"{token.text} is not defined here", token)
        return known[name]

    def span(self) -> Span:
        token = self.tokens.peek()
        fields: dict[str, Any] = {"module": self.module, "origin": ()}
        for part in self.tokens.items("()", self.span_part) if self.tokens.accept("at") else ():
            fields |= part
        if not (isinstance(fields["origin"], tuple) and all(isinstance(each, str) for each in fields["origin"])):
            raise self.tokens.error("a span's origin is a tuple of strings", token)
        return Span(**fields)

    def span_part(self) -> dict[str, Any]:
        token = self.tokens.peek()
        if token.text in ("module", "origin", "as_method"):
            return dict([self.attribute()])
        if (number := self.tokens.integer()) not in self.files:
            raise self.tokens.error(f"there is no file {number}", token)
        self.tokens.expect(":")
        return {"file": self.files[number], "line": self.tokens.integer()}


def _find_operator(name: str) -> OpOverload | None:
    register_quantized_operators(name.partition(".")[0])
    found: object = torch.ops
    for part in (*name.split("."), "default")[: max(3, name.count(".") + 1)]:
        found = getattr(found, part, None)
    return found if isinstance(found, OpOverload) else None
