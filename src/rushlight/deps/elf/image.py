"""A library as the loader would lay it out: which symbol lies at each address, and where each pointer leads."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from elftools.elf.constants import SH_FLAGS
from iced_x86 import Decoder, Mnemonic

from rushlight.deps.elf.file import ElfFile, Section
from rushlight.errors import Error

_OBJECT, _FUNCTION, _INDIRECT_FUNCTION = 1, 2, 10  # types of symbol
_ABSOLUTE, _GLOBAL_DATA, _JUMP_SLOT, _RELATIVE, _INDIRECT = 1, 6, 7, 8, 37  # types of relocation
_LONGEST_STRING = 4096
_MOST_UNNAMED = 0.02  # of the functions, since assemblers may leave a size out

# Imports have no address, so they are given ones that no library reaches.
_IMPORTS = 1 << 39


class Image:
    """Symbols are numbered in the order of their addresses."""

    def __init__(self, file: ElfFile) -> None:
        self.file = file
        self._sections = sorted((each for each in file.sections if each.has_address), key=lambda each: each.address)
        self._section_starts = [section.address for section in self._sections]
        self.exports: list[tuple[str, int]] = []  # every name of an address, where `names` has one
        spans = self._defined_symbols()
        self.pointers = self._pointers(spans)  # the address in each word that the loader fills in
        self._pointer_places = sorted(self.pointers)
        self._detours = self._linkage_tables()
        self.starts = sorted(spans)
        self.ends = [start + spans[start][0] for start in self.starts]
        self.names = [spans[start][1] for start in self.starts]
        sections = map(self.section_at, self.starts)
        self.variables = {symbol for symbol, section in enumerate(sections) if section and not section.is_constant}
        self.imported = range(bisect_left(self.starts, _IMPORTS), len(self.starts))
        self._require_names()

    def _require_names(self) -> None:
        """`strip -x` leaves a symbol table, but not the static functions. The table for unwinding still has those."""
        listed = self.file.function_starts()
        starts = [each for each in listed if (section := self.section_at(each)) and "plt" not in section.name]
        unnamed = sum(self.symbol_at(start) is None for start in starts)
        if unnamed > len(starts) * _MOST_UNNAMED:
            raise Error(
                f"{self.file.path} is stripped of its local symbols, so that {unnamed:,} of {len(starts):,} functions "
                "have no name: give the library as it was before strip"
            )

    def _defined_symbols(self) -> dict[int, tuple[int, str]]:
        """The size and name at each address. Global symbols come last in the table, and so their names win."""
        entries, names = self.file.symbols("SHT_SYMTAB")
        spans: dict[int, tuple[int, str]] = {}
        for (_, info, _, section, address, size), name in zip(entries.tolist(), names, strict=True):
            if section and size and info & 15 in (_OBJECT, _FUNCTION, _INDIRECT_FUNCTION):
                spans[address] = size, name
                if info >> 4:
                    self.exports.append((name, address))
        return spans

    def _pointers(self, spans: dict[int, tuple[int, str]]) -> dict[int, int]:
        entries, names = self.file.symbols("SHT_DYNSYM")
        addresses = entries["address"].tolist()
        for index, section in enumerate(entries["section"].tolist()):
            if index and not section:
                addresses[index] = _IMPORTS + index * 256
                spans[addresses[index]] = 256, names[index]
        pointers = {place: int.from_bytes(self.read(place, 8), "little") for place in self.file.packed_relocations()}
        for place, type, symbol, addend in self.file.relocations().tolist():
            if type in (_RELATIVE, _INDIRECT):
                pointers[place] = addend
            elif type in (_ABSOLUTE, _GLOBAL_DATA, _JUMP_SLOT):
                pointers[place] = addresses[symbol] + addend
        return pointers

    def _linkage_tables(self) -> dict[int, int]:
        """Where each slot of the GOT and each stub of the PLT leads. Even calls within a library go through them."""
        detours: dict[int, int] = {}
        for section in self._sections:
            if section.name.startswith(".got"):
                detours |= dict(self.pointers_between(section.address, section.address + section.size))
            elif section.name.startswith((".plt", ".iplt")):
                for jump in Decoder(64, self.file.contents(section), ip=section.address):
                    if jump.mnemonic == Mnemonic.JMP and jump.memory_displacement in self.pointers:
                        detours[jump.ip & ~7] = self.pointers[jump.memory_displacement]  # It may follow an endbr64.
        return detours

    def destination(self, address: int) -> int:
        return self._detours.get(address, address)

    def section_at(self, address: int) -> Section | None:
        section = self._sections[bisect_right(self._section_starts, address) - 1]
        return section if 0 <= address - section.address < section.size else None

    def symbol_at(self, address: int) -> int | None:
        symbol = bisect_right(self.starts, address) - 1
        return symbol if symbol >= 0 and address < self.ends[symbol] else None

    def symbols_at(self, address: int) -> list[int]:
        """What an instruction or pointer with this address refers to.

        Compilers keep pointers in constants that have no name, singly or in pairs, to load them as vectors.
        """
        address = self.destination(address)
        if (symbol := self.symbol_at(address)) is not None:
            return [symbol]
        pointed = (self.symbol_at(target) for target in self.unnamed_pointers(address))
        return [symbol for symbol in pointed if symbol is not None]

    def unnamed_pointers(self, address: int, size: int = 16) -> list[int]:
        if address not in self.pointers:
            return []
        return [to for place, to in self.pointers_between(address, address + size) if self.symbol_at(place) is None]

    def pointers_between(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        first, last = bisect_left(self._pointer_places, start), bisect_left(self._pointer_places, end)
        return ((place, self.pointers[place]) for place in self._pointer_places[first:last])

    def is_function(self, symbol: int) -> bool:
        section = self.section_at(self.starts[symbol])
        return section is not None and section.is_code

    def read(self, address: int, size: int) -> bytes:
        section = self.section_at(address)
        return self.file.contents(section, address - section.address, size) if section else b""

    def body(self, symbol: int) -> bytes:
        return self.read(self.starts[symbol], self.ends[symbol] - self.starts[symbol])

    def string_at(self, address: int) -> str | None:
        section = self.section_at(address)
        if section is None or section.is_code or section.flags & SH_FLAGS.SHF_WRITE:
            return None
        text = self.read(address, _LONGEST_STRING).partition(b"\0")[0]
        return text.decode() if text and text.isascii() else None
