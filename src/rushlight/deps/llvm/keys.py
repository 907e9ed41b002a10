"""Reads the dispatch key that a call is given. A wrong key would hide a kernel, so only a literal counts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from rushlight.deps.code import key_in_optional, opens_library
from rushlight.deps.llvm.syntax import CALLEE, VALUE, Instruction, operands

# PyTorch's functions that put a kernel under a key, with the key's position. Another function may do anything with one.
_KEY_POSITIONS = {
    re.compile(r"_ZN5torch8dispatchI.*11DispatchKey"): 1,
    re.compile(r"_ZNO3c1017RegisterOperators7Options6kernelI.*11DispatchKey"): 1,
    re.compile(r"_ZNR5torch7Library4implI.*11DispatchKey"): 2,
}
_MAKES_OPTIONAL = re.compile(r"@_ZN?St(3__1)?(8optionalIN3c1011DispatchKeyEEC|13make_optional\w*IN3c1011DispatchKeyE)")
_LITERAL = re.compile(r"\s*i(16|32|64) (?:[a-z]+ )*(\d+)\s*$")


class LiteralKeys:
    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self._instructions = instructions

    def given_to(self, call: int, callee: str, arguments: Sequence[str]) -> int | None:
        """`call` is the number of an instruction."""
        positions = (position for pattern, position in _KEY_POSITIONS.items() if pattern.match(callee))
        position = 3 if opens_library(callee) else next(positions, len(arguments))
        return self._literal(arguments[position], call) if position < len(arguments) else None

    def _literal(self, operand: str, reader: int) -> int | None:
        """Without optimization a literal passes through temporaries, each written once and read once."""
        if literal := _LITERAL.match(operand):
            return int(literal[2]) if literal[1] == "16" else key_in_optional(int(literal[2]))
        name = "".join(VALUE.findall(operand)[-1:])
        if name not in self._definitions:
            return None
        definition, others = self._definitions[name], self._users[name] - {reader}
        _, opcode, text = self._instructions[definition]
        if opcode in ("load", "getelementptr") and not others:
            return self._literal(operands(text)[1], definition)
        if opcode == "alloca":
            return self._made_by(others.pop()) if len(others) == 1 else None
        return None if others else self._made_by(definition)

    def _made_by(self, maker: int) -> int | None:
        _, opcode, text = self._instructions[maker]
        if opcode in ("store", "trunc", "zext"):
            return self._literal(operands(text.partition(" to ")[0])[0], maker)
        if (callee := CALLEE.search(text)) and _MAKES_OPTIONAL.match(callee[1]):
            return self._literal(operands(text[callee.end() :])[-1], maker)
        return None

    @cached_property
    def _definitions(self) -> dict[str, int]:
        return {result: number for number, (result, _, _) in enumerate(self._instructions) if result}

    @cached_property
    def _users(self) -> dict[str, set[int]]:
        users = defaultdict(set)
        for number, (_, _, text) in enumerate(self._instructions):
            for name in () if "@llvm.lifetime." in text else VALUE.findall(text):
                users[name].add(number)
        return users
