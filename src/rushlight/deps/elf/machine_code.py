"""The symbols of an x86-64 library, and what each refers to."""

from collections.abc import Callable, Container
from functools import cache
from operator import attrgetter

from iced_x86 import Decoder, FlowControl, Mnemonic, OpKind, Register

from rushlight.deps.code import STORE, Call, is_initializer, made_by, may_make_a_kernel
from rushlight.deps.elf.image import Image
from rushlight.deps.elf.registers import Tracker
from rushlight.deps.symbols import SymbolGraph

# Code is decoded as if it lay this high, which tells the addresses in it from mere offsets.
_BASE = 1 << 40
# iced keeps a branch's target in the same field as a memory operand's address, so one read finds both.
_ADDRESS = attrgetter("memory_displacement")
# MKL and oneDNN are half of libtorch's code. They know nothing of operators, and call back only through pointers,
# which are followed from where they are taken.
_NUMERICS = ("mkl_", "_ZN4dnnl4impl", "_ZNK4dnnl4impl", "_ZZN4dnnl4impl", "_ZZNK4dnnl4impl")
_FUNCTIONS_A_STEP = 4096


class MachineCode:
    def __init__(self, image: Image, progress: Callable[[float], None]) -> None:
        self._image = image
        self.graph = SymbolGraph(list(image.names), imported=list(image.imported))
        self._made_by = made_by(self._parts)
        self._read_references(progress)
        self._export()

    def _read_references(self, progress: Callable[[float], None]) -> None:
        image = self._image
        symbols_at = cache(lambda address: image.symbols_at(address - _BASE))
        for symbol, (start, end) in enumerate(zip(image.starts, image.ends, strict=True)):
            section = image.section_at(start)
            if section is None or (section.is_code and image.names[symbol].startswith(_NUMERICS)):
                continue
            if section.is_code:
                low, high = _BASE + start, _BASE + end
                operands = set(map(_ADDRESS, Decoder(64, image.body(symbol), ip=low)))
                addresses = [each for each in operands if _BASE <= each < low or high <= each < 2 * _BASE]
            else:
                addresses = [_BASE + target for _, target in image.pointers_between(start, end)]
            if addresses:
                self.graph.references[symbol] = tuple(set[int]().union(*map(symbols_at, addresses)))
            if symbol % _FUNCTIONS_A_STEP == 0:
                progress(start / image.ends[image.imported.start - 1])
                image.file.release()

    def _export(self) -> None:
        for name, address in self._image.exports:
            symbol = self._image.symbol_at(address)
            if symbol is not None and self.graph.names[symbol] != name:  # The linker merged equal functions.
                self.graph.references[len(self.graph.names)] = (symbol,)
                self.graph.exported.append(len(self.graph.names))
                self.graph.names.append(name)
            elif symbol is not None:
                self.graph.exported.append(symbol)

    def _is_function(self, symbol: int) -> bool:
        return symbol < len(self._image.starts) and self._image.is_function(symbol)

    def calls(self, function: int, callees: Container[int], registrars: Container[int]) -> list[Call]:
        if not self._is_function(function):
            return []
        calls = Tracker(self._image, function, callees, registrars, self._made_by).calls()
        if is_initializer(self._image.names[function]):
            return calls
        return [_names_only(call) if call.callee == STORE else call for call in calls]

    def _parts(self, function: int) -> tuple[set[int], set[int]]:
        called, taken = set[int](), set[int]()
        if self._is_function(function) and may_make_a_kernel(self._image.names[function]):
            for each in Decoder(64, self._image.body(function), ip=self._image.starts[function]):
                if each.near_branch_target or each.memory_base == Register.RIP:
                    symbols = self._image.symbols_at(each.memory_displacement)
                    (taken if each.flow_control == FlowControl.NEXT else called).update(symbols)
        return called, taken - self._image.variables

    def writers(self) -> list[int]:
        """Static initializers. Every other function with a static variable would take minutes, and add little."""
        return [symbol for symbol, name in enumerate(self._image.names) if is_initializer(name)]

    def is_variable(self, symbol: int) -> bool:
        return symbol in self._image.variables

    def contents(self, symbol: int) -> list[int | str]:
        image = self._image
        # The name of a class is no operator's.
        if image.names[symbol].startswith(("_ZTV", "_ZTI")) or image.is_function(symbol):
            return []
        targets = (target for _, target in image.pointers_between(image.starts[symbol], image.ends[symbol]))
        cells = (image.string_at(target) or image.symbol_at(target) for target in targets)
        return [cell for cell in cells if cell is not None]

    def virtual_functions(self, vtable: int) -> dict[int, list[int]]:
        """A class with several bases has a table for each, which starts after a pointer to the type."""
        image = self._image
        functions: dict[int, list[int]] = {}
        first = image.starts[vtable] + 16
        for place, target in image.pointers_between(first, image.ends[vtable]):
            for symbol in image.symbols_at(target):
                if image.names[symbol].startswith("_ZTI"):
                    first = place + 8
                else:
                    functions.setdefault((place - first) // 8, []).append(symbol)
        return functions

    def virtual_calls(self, function: int) -> set[int]:
        slots: set[int] = set()
        loaded: dict[int, int] = {}  # the offset from which each register was last read
        for each in Decoder(64, self._image.body(function) if self._is_function(function) else b""):
            offset = each.memory_displacement if each.memory_base not in (Register.RIP, Register.RSP) else None
            if each.flow_control in (FlowControl.INDIRECT_CALL, FlowControl.INDIRECT_BRANCH):
                offset = loaded.get(each.op0_register) if each.op0_kind == OpKind.REGISTER else offset
                slots.update([] if offset is None else [offset // 8])
            elif each.mnemonic == Mnemonic.MOV and each.op1_kind == OpKind.MEMORY and offset is not None:
                loaded[each.op0_register] = offset
        return slots


def _names_only(store: Call) -> Call:
    variables, values = store.arguments
    return Call(STORE, (variables, frozenset(each for each in values if isinstance(each, str))))
