"""Each function of a program, literals included, as cards and the edges between them."""

import re
from dataclasses import dataclass, field
from typing import Any

from rushlight.ir.leaves import is_torch_layer
from rushlight.ir.nodes import ENTRY, FORK, WAIT, Call, Function, Global, Value, is_call, type_of, values_in
from rushlight.ir.program import Program
from rushlight.ir.schema import operator_name
from rushlight.ir.text.printer import Printer
from rushlight.ir.walk import all_calls, free_vars, operands
from rushlight.page import attributes, cards
from rushlight.page.cards import Argument, Attribute, Card
from rushlight.page.groups import Group, groups_of


@dataclass
class Graph:
    name: str
    kind: str
    module: str
    cls: str
    attrs: dict[str, str]
    cards: list[Card] = field(default_factory=list)
    edges: list[tuple[int, int]] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)

    @property
    def calls_modules(self) -> bool:
        return any(card.kind == "method" for card in self.cards)


def graphs_of(program: Program) -> list[Graph]:
    """The entry is the first. If it calls modules that have submodules, the entry flattened follows."""
    atlas = _Atlas(program)
    atlas.draw_pending()
    methods = atlas.graphs[1 : len(program.functions)]  # The scopes of a trace are literals, and cannot be inlined yet.
    if parents := {graph.module for graph in methods if graph.calls_modules}:
        layers = {graph.module for graph in methods if is_torch_layer(graph.cls)}
        flat = program.flatten(layers - parents).entry
        atlas.graphs[atlas.number(flat, "all layers")].kind = "flattened"
        atlas.draw_pending()
    return atlas.graphs


class _Atlas:
    """Numbers functions as they are met, so that a card can link to a graph that is not drawn yet."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.graphs: list[Graph] = []
        self._numbers: dict[Function, int] = {}
        self._pending: list[Function] = []
        for name in (ENTRY, *program.functions):
            self.number(program.functions[name], name)

    def number(self, function: Function, name: str, module: str = "") -> int:
        if function not in self._numbers:
            self._numbers[function] = len(self.graphs)
            self._pending.append(function)
            attrs = {key: str(value) for key, value in function.attrs.items()}
            module, cls = attrs.pop("module", module), attrs.pop("class", "")
            cls = re.sub(r"^folder_[0-9a-f]{8}\.", "", cls)  # the package that a model's file is imported in
            self.graphs.append(Graph(name, cards.function_kind(function), module, cls, attrs))
        return self._numbers[function]

    def draw_pending(self) -> None:
        for function in self._pending:  # Drawing adds to the list.
            _Drawing(self, function, self.graphs[self._numbers[function]]).draw()
        self._pending.clear()

    def function(self, value: object) -> Function | None:
        if isinstance(value, Global):
            return self.program.functions[value.name]
        return value if isinstance(value, Function) else None


class _Drawing:
    def __init__(self, atlas: _Atlas, function: Function, graph: Graph) -> None:
        self.atlas, self.function, self.graph = atlas, function, graph
        self.printer = Printer(atlas.program.weights)
        self.card_of: dict[Value, int] = {}

    def draw(self) -> None:
        function, graph = self.function, self.graph
        inner = set(all_calls(function))
        captured = [value for value in free_vars(function) if value not in inner]
        for kind, values in (("input", function.params), ("captured", captured)):
            for value in values:
                if not (cards.is_module(value) or cards.is_stored(value)):
                    self.add(Card(kind, self.text(value), self.text(value), str(value.type)), value)
        for call in function.body:
            if not cards.is_stored(call):
                self.add(self.call_card(call), call)
        output = Card("output", "return", "", str(type_of(function.result)))
        self.connect(output, cards.unpacked("", function.result))
        graph.cards.append(output)

        pairs = [(each.card, to) for to, card in enumerate(graph.cards) for each in card.arguments]
        graph.edges = [(source, to) for source, to in dict.fromkeys(pairs) if source is not None]
        graph.groups = groups_of(graph.cards, graph.module)

    def add(self, card: Card, value: Value) -> None:
        """In a scoped trace a value is read after its scope. It then comes from the scope's card."""
        literals = [each for each in operands(value) if isinstance(each, Function)] if isinstance(value, Call) else []
        for each in (value, *(call for literal in literals for call in all_calls(literal))):
            self.card_of[each] = len(self.graph.cards)
        self.graph.cards.append(card)

    def call_card(self, call: Call) -> Card:
        callee, span = self.atlas.function(call.callee), call.span
        card = Card("operator", "", self.text(call), str(call.type), module=span.module, origin=span.origin)
        card.file, card.line = span.file, span.line
        card.attrs = attributes.of_call(call, self.text) + (self.attributes_of(callee) if callee else [])
        if call.type_args:
            card.attrs.append(Attribute("type arguments", self.text(call.type_args)))
        named = cards.named_arguments(call, callee)
        if isinstance(call.callee, Value):
            card.callee = self.text(call.callee)
            card.kind = cards.function_kind(callee) if callee else "function"
            card.title = cards.function_title(callee, call.callee.name) if callee else card.callee
            if callee:
                named += self.link(card, call.callee)
                card.module = callee.attrs.get("module", card.module)
        else:
            card.callee, card.title = operator_name(call.callee), cards.operator_title(call)
            card.kind = "fork" if is_call(call, FORK, WAIT) else "operator"
        method = card.callee.rpartition(".")[2] if card.kind == "method" else ""
        card.label = f".{method}" if method.startswith(ENTRY) and method != ENTRY else ""
        self.connect(card, named)
        return card

    def attributes_of(self, function: Function) -> list[Attribute]:
        layer = self.atlas.program.modules.get(function.attrs["module"]) if "module" in function.attrs else None
        if layer is not None and is_torch_layer(function.attrs.get("class", "")):
            return attributes.of_layer(layer)
        return attributes.of_function(function, self.text)

    def link(self, card: Card, value: Value) -> list[tuple[str, Value]]:
        """Links a card to a function's graph, and returns what the function reads from around it."""
        function = self.atlas.function(value)
        assert function is not None
        card.links.append(self.atlas.number(function, cards.function_title(function, value.name), card.module))
        inner = set(all_calls(function))
        return [("captured", each) for each in free_vars(function) if each not in inner]

    def connect(self, card: Card, named: list[tuple[str, Any]]) -> None:
        for name, operand in named:  # A function among them adds to the list.
            type = str(operand.type) if isinstance(operand, Value) else ""
            if isinstance(operand, Function | Global):
                named += self.link(card, operand)
            if not isinstance(operand, Value):
                card.arguments.append(Argument(name, self.text(operand)))
            elif cards.is_module(operand):
                continue
            elif cards.is_stored(operand):
                card.arguments.append(Argument(name, cards.stored_name(operand), type))
                card.weights.append((cards.stored_name(operand).rpartition(".")[2], type))
            else:
                card.arguments.append(Argument(name, self.text(operand), type, self.card_of.get(operand)))

    def text(self, operand: Any) -> str:
        """As the program's text spells it, but for the bodies of literals."""
        return "fn" if any(isinstance(each, Function) for each in values_in(operand)) else self.printer.operand(operand)
