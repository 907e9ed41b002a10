"""Follows values through one function of LLVM IR, as far as the arguments of its calls.

Order is ignored. A compiler gives each temporary its own stack object, which is enough to keep one call's name and
kernel apart from the next call's.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rushlight.deps.code import STORE, Call, Keyed, Made, MadeBy, Origin, Origins, Parameter, origins_among
from rushlight.deps.llvm.keys import LiteralKeys
from rushlight.deps.llvm.syntax import CALLEE, NAME, VALUE, Instruction, operands

_INSTRUCTION = re.compile(rf"^  (?:(%{NAME}) = )?(?:(?:must|no)?tail )?(\w+) (.*)", re.MULTILINE)
_CONSTANT = re.compile(r"\s*i(32|64) (?:[a-z]+ )*(\d+)\s*$")
# Intrinsics, the C++ runtime and destructors.
_KEEPS_NOTHING = re.compile(r"llvm\.(?!mem(cpy|move))|__cxa_|_Zd[la]|_Z.*D[012](B\w+)?Ev$")


class Scope(NamedTuple):
    symbols: Mapping[str, int]
    names: Sequence[str]
    strings: Mapping[int, str]
    variables: Container[int]
    made_by: Made
    returned: Callable[[int], Iterable[int]]  # the globals to which a function returns a pointer


@dataclass(frozen=True)
class _Object:
    """What an `alloca` or a call makes."""

    instruction: int


_Atom = Origin | MadeBy | _Object


def calls_in(
    function: int, parameters: str, body: str, scope: Scope, callees: Container[int], registrars: Container[int]
) -> list[Call]:
    flow = _Flow(_INSTRUCTION.findall(body), scope, registrars)
    for position, parameter in enumerate(operands(parameters[1:])):
        for name in VALUE.findall(parameter)[-1:]:
            flow.values[name].add(Parameter(position))
    flow.settle()
    calls = [
        Call(callee, tuple(map(flow.origins, arguments)), key)
        for callee, arguments, key in flow.calls.values()
        if callee in callees
    ]
    # Until it is inlined, each of these makes one global, which may hold anything that the function works out.
    itself = {function} if scope.names[function].startswith("__cxx_global_var_init") else set()
    stores = [Call(STORE, (frozenset([place]), flow.origins(held) | itself)) for place, held in flow.stores.items()]
    return calls + stores


class _Flow:
    def __init__(self, instructions: list[Instruction], scope: Scope, registrars: Container[int]) -> None:
        self._instructions, self._scope, self._registrars = instructions, scope, registrars
        self._keys = LiteralKeys(instructions)
        self.values: dict[str, set[_Atom]] = defaultdict(set)
        self._memory: dict[_Object, set[_Atom]] = defaultdict(set)
        self.stores: dict[int, set[_Atom]] = defaultdict(set)  # by variable
        self.calls: dict[int, tuple[int, list[set[_Atom]], int | None]] = {}  # by instruction: callee, arguments, key

    def settle(self) -> None:
        known = -1
        while known != (known := sum(len(each) for sets in (self.values, self._memory) for each in sets.values())):
            for number, (result, opcode, text) in enumerate(self._instructions):
                value = self._step(_Object(number), opcode, text)
                if result:
                    self.values[result] |= value

    def _step(self, own: _Object, opcode: str, text: str) -> set[_Atom]:
        if opcode == "alloca":
            return {own}
        if opcode in ("call", "invoke"):
            return self._call(own, text)
        if opcode == "store":
            value, place, *_ = operands(text)
            self._write(self._value(place), self._value(value))
        elif opcode == "load":  # What is read from a table or a parameter stands for all of it.
            places = self._value(text)
            return set[_Atom]().union(*(self._memory[each] if isinstance(each, _Object) else [each] for each in places))
        elif opcode == "getelementptr":
            return self._value(operands(text)[1])
        elif opcode not in ("icmp", "fcmp", "landingpad"):
            return self._value(text)
        return set()

    def _value(self, operand: str) -> set[_Atom]:
        if constant := _CONSTANT.match(operand):
            return _constant(int(constant[1]), int(constant[2]))
        value: set[_Atom] = set()
        for name in VALUE.findall(operand):
            if name[0] == "%":
                value.update(self.values.get(name, ()))
            elif (symbol := self._scope.symbols.get(name[1:])) is not None:
                value.add(self._scope.strings.get(symbol, symbol))
        return value

    def _write(self, places: set[_Atom], value: set[_Atom]) -> None:
        for place in places:
            if isinstance(place, _Object):
                self._memory[place] |= value
            elif isinstance(place, int) and place in self._scope.variables:
                self.stores[place] |= value

    def _call(self, own: _Object, text: str) -> set[_Atom]:
        """A call may keep its other arguments in its first, which is a method's object or the place of a result."""
        match = CALLEE.search(text)
        if match is None:  # Inline assembly.
            return set()
        callee = self._scope.symbols.get(match[1][1:]) if match[1][0] == "@" else None
        name = "" if callee is None else self._scope.names[callee]
        if _KEEPS_NOTHING.match(name):
            return set()
        texts = operands(text[match.end() :])
        first, *rest = map(self._value, texts)
        made: set[_Atom] = set() if callee is None else {MadeBy(callee)}
        key = self._keys.given_to(own.instruction, name, texts)
        if callee is not None:
            self.calls[own.instruction] = callee, [first, *rest], key
        if callee in self._registrars:  # It returns its object, for calls to be chained, and the next starts afresh.
            return first
        given = made.union(*rest)
        self._memory[own] |= given if key is None else {_keyed(each, key) for each in self.origins(given)}
        if "sret(" in texts[0] or not name.startswith("_ZNK"):  # A const method writes nothing.
            self._write(first, {own})
        if " ptr " not in f" {text[: match.start()]}":
            self._memory[own] |= first if not text.startswith("void") else set()
            return {own}
        return {own, *first, *(() if callee is None else self._scope.returned(callee))}

    def origins(self, value: set[_Atom]) -> Origins:
        """Of the value, and of all that it points to."""
        reached, waiting = set(value), list(value)
        while waiting:
            if isinstance(each := waiting.pop(), _Object):
                waiting += self._memory[each] - reached
                reached |= self._memory[each]
        return origins_among(reached, self._scope.made_by)


def _keyed(origin: Origin, key: int) -> Origin:
    symbol = origin.symbol if isinstance(origin, Keyed) else origin
    return Keyed(key, symbol) if isinstance(symbol, int) else origin


def _constant(bits: int, number: int) -> set[_Atom]:
    text = number.to_bytes(bits // 8, "little").decode("latin-1")  # An optimizer copies a short string as a number.
    return {text} if text.isascii() and text.isprintable() else set()
