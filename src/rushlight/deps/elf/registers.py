"""Follows values through a function's registers and stack slots, as far as the arguments of its calls.

Machine code does not say where an object ends, so a pointer to one that the function built stands for all that the
function has stored or handed over since the last call of interest.
"""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import TypeVar

from iced_x86 import Instruction, MemorySizeExt, Mnemonic, OpKind, Register, RegisterExt

from rushlight.deps import code
from rushlight.deps.code import STORE, Call, Made, MadeBy, Origin, Origins, Parameter
from rushlight.deps.elf.blocks import UNKNOWN, Block, blocks_before
from rushlight.deps.elf.image import Image

_ARGUMENTS = (Register.RDI, Register.RSI, Register.RDX, Register.RCX, Register.R8, Register.R9)
_PRESERVED = (Register.RBX, Register.RBP, Register.R12, Register.R13, Register.R14, Register.R15)
_FULL = {number: RegisterExt.full_register(number) for name, number in vars(Register).items() if name.isupper()}


def _mnemonics(pattern: str) -> set[int]:
    return {number for name, number in vars(Mnemonic).items() if re.fullmatch(pattern, name)}


_MOVES = _mnemonics(r"MOV(ZX)?|V?MOV([DQ]|[AU]P[SD]|DQ[AU]\d*)")
_BLENDS = _mnemonics(r"CMOV\w+|V?(MOV[HL]PS|MOVLHPS|PUNPCKLQDQ|PINSRQ|INSERT[IF]\w+)")
_HARMLESS = _mnemonics(r"CMP|TEST|NOP|ENDBR64|PUSH|ADD|SUB")  # A pointer that moves stays within its table.
_IMMEDIATES = {number for name, number in vars(OpKind).items() if name.startswith("IMMEDIATE")}
_TAKES_A_MADE_KERNEL = re.compile(r"_ZNR5torch7Library(5_implE|4implIPKcNS_11CppFunctionE)")
# libc++ starts a short string with twice its length, in the same store as its first characters.
_LENGTHS = "".join(map(chr, range(2, 46, 2)))
_TEXT = re.compile(rb"[ -~]+|[\x02-\x1e][ -~]{7,}")


class _Built:
    """A pointer to an object on the stack, or one that a call returned."""


# Bytes are a constant in a register, which may be a piece of a string.
_Value = frozenset[Origin | bytes | MadeBy | type[_Built]]
_NOTHING: _Value = frozenset()
_BUILT: _Value = frozenset([_Built])
_Place = TypeVar("_Place")


@dataclass
class _State:
    registers: dict[int, _Value] = field(default_factory=dict)
    slots: dict[tuple[int, int], _Value] = field(default_factory=dict)  # by base register and offset
    recent: _Value = _NOTHING
    characters: dict[tuple[int, int], int] = field(default_factory=dict)  # likewise
    earlier: _Value = _NOTHING  # what was recent at each earlier call of interest
    looked_up: _Value = _NOTHING  # the names given to lookups while the present global is constructed
    keys: dict[int | tuple[int, int], int] = field(default_factory=dict)  # where every path has put one dispatch key

    def copy(self) -> "_State":
        return _State(**{name: each.copy() for name, each in vars(self).items()})

    def absorb(self, other: "_State") -> None:
        _unite(self.registers, other.registers)
        _unite(self.slots, other.slots)
        self.recent |= other.recent
        self.earlier |= other.earlier
        self.looked_up |= other.looked_up
        self.keys = dict(self.keys.items() & other.keys.items())


def _unite(values: dict[_Place, _Value], others: dict[_Place, _Value]) -> None:
    for place, value in others.items():
        if values.get(place) is not value:
            values[place] = values.get(place, _NOTHING) | value


class Tracker:
    def __init__(
        self, image: Image, function: int, callees: Container[int], registrars: Container[int], made_by: Made
    ) -> None:
        self._registrars, self._is_initializer = registrars, code.is_initializer(image.names[function])
        self._image, self._function, self._callees, self._made_by = image, function, callees, made_by
        before, is_found, _ = image.read(image.starts[function], 32).partition(b"\x48\x89\xe5")  # mov rbp, rsp
        has_frame_pointer = is_found and len(before) < 16 and b"\x55" in before  # push rbp
        self._frame = {Register.RSP, Register.RBP} if has_frame_pointer else {Register.RSP}
        self._found: list[Call] = []

    def calls(self) -> list[Call]:
        """Only a static initializer is followed past its last call of interest."""
        entry = _State({register: frozenset([Parameter(index)]) for index, register in enumerate(_ARGUMENTS)})
        states = {self._image.starts[self._function]: entry}
        for block in blocks_before(self._image, self._function, self._matters):
            state = states.pop(block.address, None) or _State()
            for instruction in block.instructions:
                self._step(instruction, state)
            if block.callee is not None:
                self._call(self._callee(block, state), state)
            for successor in block.successors:
                if successor in states:
                    states[successor].absorb(state)
                else:
                    states[successor] = state if successor == block.successors[-1] else state.copy()
        return self._found

    def _matters(self, block: Block) -> bool:
        return self._is_initializer or block.callee in self._callees or block.through is not None

    def _callee(self, block: Block, state: _State) -> int:
        """With -fno-plt, a function that is called several times is kept in a register."""
        held = state.registers.get(block.through or Register.NONE, _NOTHING)
        known = (each for each in held if isinstance(each, int) and each in self._callees and len(held) == 1)
        return next(known, UNKNOWN if block.callee is None else block.callee)

    def _step(self, instruction: Instruction, state: _State) -> None:
        mnemonic = instruction.mnemonic
        if state.keys or (mnemonic == Mnemonic.MOV and instruction.op1_kind == OpKind.IMMEDIATE32):
            self._move_keys(instruction, state.keys)
        if mnemonic in _MOVES:
            value = self._operand(instruction, 1, state)
        elif mnemonic == Mnemonic.LEA:
            value = self._address(instruction, state)
        elif mnemonic in _HARMLESS:
            return
        elif mnemonic in _BLENDS:
            value = _NOTHING.union(*(self._operand(instruction, index, state) for index in range(instruction.op_count)))
        else:
            value = _NOTHING
        if instruction.op0_kind == OpKind.REGISTER:
            state.registers[_FULL[instruction.op0_register]] = value
        elif instruction.op0_kind == OpKind.MEMORY:
            self._store(instruction, value, state)

    def _move_keys(self, instruction: Instruction, keys: dict[int | tuple[int, int], int]) -> None:
        """A wrong key would hide a kernel, so one is forgotten as soon as anything but a move touches it."""
        slot = base, offset = instruction.memory_base, instruction.memory_displacement
        key = None
        if instruction.mnemonic == Mnemonic.MOV and instruction.op1_kind in _IMMEDIATES:
            key = code.key_in_optional(instruction.immediate(1))
        elif instruction.mnemonic == Mnemonic.MOV:
            key = keys.get(_FULL[instruction.op1_register] if instruction.op1_kind == OpKind.REGISTER else slot)
        if instruction.op0_kind == OpKind.MEMORY or instruction.mnemonic == Mnemonic.LEA:
            for overlapping in range(offset - 3, offset + max(1, MemorySizeExt.size(instruction.memory_size))):
                keys.pop((base, overlapping), None)
        if instruction.op0_kind == OpKind.REGISTER:
            keys.pop(register := _FULL[instruction.op0_register], None)
            keys |= {} if key is None else {register: key}
        elif key is not None and base in self._frame:
            keys[slot] = key

    def _operand(self, instruction: Instruction, index: int, state: _State) -> _Value:
        kind = instruction.op_kind(index)
        if kind == OpKind.REGISTER:
            register = _FULL[instruction.op_register(index)]
            return _BUILT if register in self._frame else state.registers.get(register, _NOTHING)
        if kind in _IMMEDIATES:
            number = instruction.immediate(index)
            return _characters(number.to_bytes(8, "little")) if number >= ord(" ") else _NOTHING
        base, address = instruction.memory_base, instruction.memory_displacement
        if base in self._frame:
            return state.slots.get((base, address), _NOTHING)
        if base != Register.RIP:  # What is read from a table or an object stands for all of it.
            return state.registers.get(base, _NOTHING)
        image, size = self._image, MemorySizeExt.size(instruction.memory_size)
        if image.destination(address) != address:
            return self._at(address)
        if address in image.pointers:
            return _NOTHING.union(*(self._at(target) for _, target in image.pointers_between(address, address + size)))
        return _characters(image.read(address, size)) or self._at(address)

    def _address(self, instruction: Instruction, state: _State) -> _Value:
        base = instruction.memory_base
        if base == Register.RIP:
            return self._at(instruction.memory_displacement)
        return _BUILT if base in self._frame else state.registers.get(base, _NOTHING)

    def _at(self, address: int) -> _Value:
        address = self._image.destination(address)
        text = self._image.string_at(address)
        return frozenset([text] if text else self._image.symbols_at(address))

    def _store(self, instruction: Instruction, value: _Value, state: _State) -> None:
        place = base, offset = instruction.memory_base, instruction.memory_displacement
        size = MemorySizeExt.size(instruction.memory_size)
        for covered in range(offset, offset + size, 8):
            state.slots.pop((base, covered), None)
        if not value:
            return
        if base in self._frame:
            state.slots[place] = value
        elif self._note_store(self._address(instruction, state), value, state) and base == Register.RIP:
            value = frozenset(each for each in value if isinstance(each, bytes))  # The rest is that global's alone.
        for each in value:
            if isinstance(each, bytes):
                state.characters |= {(base, at): byte for at, byte in enumerate(each[:size], offset)}
        state.recent |= value

    def _note_store(self, place: _Value, value: _Value, state: _State) -> bool:
        if variables := self._image.variables.intersection(place):
            self._found.append(Call(STORE, (frozenset(variables), self._origins(value, state))))
        return bool(variables)

    def _call(self, callee: int, state: _State) -> None:
        if state.characters:
            state.recent |= _strings(state.characters)
            state.characters = {}
        registers = state.registers
        first, *rest = (registers.get(register, _NOTHING) for register in _ARGUMENTS)
        name = "" if callee == UNKNOWN else self._image.names[callee]
        state.registers = {register: registers[register] for register in _PRESERVED if register in registers}
        key = state.keys.get(Register.RCX)
        state.keys = {place: each for place, each in state.keys.items() if place not in _FULL or place in _PRESERVED}
        made = frozenset([MadeBy(callee)] if name else [])
        state.registers[Register.RAX] = made | _BUILT
        if callee in self._callees:
            if _TAKES_A_MADE_KERNEL.match(name) and not _has_symbols(self._origins(rest[1], state)):
                rest[1] |= state.earlier  # The kernel was made before some other one was registered.
            arguments = tuple(self._origins(each, state) for each in (first, *rest))
            self._found.append(Call(callee, arguments, key if code.opens_library(name) else None))
            if callee in self._registrars:
                state.registers[Register.RAX] = first  # It returns its object, for calls to be chained.
            elif self._is_initializer:
                state.looked_up |= {each for each in _NOTHING.union(*arguments) if isinstance(each, str)}
            state.earlier |= {each for each in state.recent if isinstance(each, (int, MadeBy))}
            state.recent = _NOTHING
        elif name == "__cxa_atexit":  # It ends the construction of one global, and the next has nothing to do with it.
            self._note_store(rest[0], state.looked_up, state)
            state.recent = state.looked_up = _NOTHING
        else:
            given = _NOTHING.union(*rest, made if _Built in first or self._image.variables & first else [])
            if not name.startswith(("_ZNK", "__cxa_")):  # A const method writes nothing.
                self._note_store(first, given, state)
            state.recent |= given | first

    def _origins(self, value: _Value, state: _State) -> Origins:
        return code.origins_among(value | state.recent if _Built in value else value, self._made_by)


def _has_symbols(origins: Origins) -> bool:
    return any(isinstance(each, int) for each in origins)


def _characters(constant: bytes) -> _Value:
    text = constant.rstrip(b"\0")
    return frozenset([text]) if _TEXT.fullmatch(text) else _NOTHING


def _strings(characters: dict[tuple[int, int], int]) -> set[str]:
    """An optimizer fills a std::string with a few overlapping stores, and keeps no literal."""
    strings: list[str] = []
    for (base, offset), byte in sorted(characters.items()):
        if (base, offset - 1) not in characters:
            strings.append("")
        strings[-1] += chr(byte)
    # A lone character is more likely a small number.
    return {string.lstrip(_LENGTHS) for string in strings if len(string) > 1}
