"""Takes a stripped library apart: its archive is linked again, and the linker says what it put where."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, TypeAlias

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from rushlight.errors import Error
from rushlight.machine.instruction_sets import without_variant
from rushlight.toolchain.linker import extract, link_shared
from rushlight.toolchain.systems import System

CONSTANTS = "(constants)"

# A function or variable goes by the name of its section, whatever its variant.
# The linker merges constants, so they go by their content.
Piece: TypeAlias = str
_CONTENT = "="

_MAP_ROW = re.compile(r"^ *(\w+) +\w+ +(\w+) +\d+ (?:(\.\S+)| {8}(\S+):\((.*)\))$", re.MULTILINE)
_FOLDED = re.compile(r"^ *(selected|removing identical) section \S+:\((.*)\)$", re.MULTILINE)
_SECTION_PREFIX = re.compile(r"^\.(?:text|rodata|data\.rel\.ro|data)\.(?:unlikely\.)?")
_UNWIND_TABLES = (".eh_frame", ".ARM.ex")
_STRING = re.compile(rb"[^\0]*\0|.+", re.DOTALL)


class Pieces:
    def __init__(self, library: Path, archive: Path, name: str, system: System) -> None:
        shipped = library.read_bytes()
        compiled, log = _linked_again(library, archive, name, system, shipped)
        self.file_bytes = len(shipped)
        self.sizes: dict[Piece, int] = defaultdict(int)  # of what the compiler made
        self.headers: dict[str, int] = defaultdict(int)  # the sizes of what the linker made
        self.references: dict[Piece, set[Piece]] = defaultdict(set)
        self.named: dict[str, Piece] = {}
        self.exported: list[str] = []
        self._object = ELFFile(BytesIO(compiled))
        self._sections: list[Any] = list(self._object.iter_sections())
        self._survivors = dict(_folded(log))
        self._measure(ELFFile(BytesIO(shipped)), log)
        self._follow_relocations()

    def symbol(self, piece: Piece) -> str:
        """A function's table of jumps goes under the function's name."""
        if piece.startswith(_CONTENT):
            return next((name for name, named in self.named.items() if named == piece), CONSTANTS)
        name = _SECTION_PREFIX.sub("", piece)
        return CONSTANTS if name.startswith(".L") else name

    def _measure(self, library: Any, log: str) -> None:
        self.headers["ELF header"] = library["e_ehsize"]
        self.headers["program headers"] = library["e_phnum"] * library["e_phentsize"]
        self.headers["section headers"] = library["e_shnum"] * library["e_shentsize"]
        merged = {each.name: each for each in self._sections if _is_merged(each)}
        output: Any = None
        for address, size, output_name, source, name in _MAP_ROW.findall(log):
            if output_name:
                output = library.get_section_by_name(output_name)
            elif output is None or output["sh_type"] == "SHT_NOBITS":
                continue
            elif source != "<internal>" and not output.name.startswith(_UNWIND_TABLES):
                self.sizes[without_variant(name)] += int(size, 16)
            elif name in merged:
                start = int(address, 16) - output["sh_addr"]
                for _, constant in _constants(merged[name], output.data()[start : start + int(size, 16)]):
                    self.sizes[_CONTENT + constant.hex()] += len(constant)
            else:
                self.headers[output.name] += int(size, 16)

    def _follow_relocations(self) -> None:
        symbols = [symbol for each in self._sections if each.name == ".symtab" for symbol in each.iter_symbols()]
        for symbol in symbols:
            if symbol["st_info"]["type"] in ("STT_FUNC", "STT_OBJECT") and (piece := self._piece_at(symbol)):
                if not symbol.name.startswith(".L"):
                    self.named[without_variant(symbol.name)] = piece
                if symbol["st_info"]["bind"] != "STB_LOCAL":
                    self.exported.append(symbol.name)
        for table in self._sections:
            for relocation in table.iter_relocations() if table["sh_type"] == "SHT_RELA" else ():
                if piece := self._piece_at(symbols[relocation["r_info_sym"]], relocation["r_addend"]):
                    self.references[without_variant(self._sections[table["sh_info"]].name)].add(piece)

    def _piece_at(self, symbol: Any, addend: int = 0) -> Piece | None:
        """As the linker reads it: only beside a section's own symbol does the addend pick the constant."""
        if not isinstance(symbol["st_shndx"], int):
            return None
        section = self._sections[symbol["st_shndx"]]
        if not _is_merged(section):
            return without_variant(self._survivors.get(section.name) or section.name)
        offset = symbol["st_value"] + (addend if symbol["st_info"]["type"] == "STT_SECTION" else 0)
        constants = _constants(section, section.data())
        return next((_CONTENT + each.hex() for start, each in constants if offset < start + len(each)), None)


def _linked_again(library: Path, archive: Path, name: str, system: System, shipped: bytes) -> tuple[bytes, str]:
    """The object file, and the linker's account of a link that gives the shipped file byte for byte."""
    with tempfile.TemporaryDirectory(prefix="rushlight-") as temporary:
        scratch = Path(temporary)
        compiled = extract(archive, name, scratch)
        flags = ["--print-map", "--print-icf-sections"]
        flags += ["--build-id=none"] * (b".note.gnu.build-id" not in shipped)  # Earlier releases gave Android's none.
        try:
            log = link_shared(scratch, compiled.name, f"lib{name}.so", system, *flags)
        except Error as error:
            raise Error(f"{archive} is damaged: {error}") from error
        if (scratch / library.name).read_bytes() != shipped:
            raise Error(
                f"{library} is not what {archive.name} links to: one of them was changed, or another release of "
                "rushlight made them. Build the model again"
            )
        return compiled.read_bytes(), log


def _folded(log: str) -> Iterator[tuple[str, str]]:
    """Each section that the linker dropped, with the identical one that it kept."""
    kept = ""
    for verb, section in _FOLDED.findall(log):
        kept = section if verb == "selected" else kept
        yield section, kept


def _is_merged(section: Any) -> bool:
    return bool(section["sh_flags"] & SH_FLAGS.SHF_MERGE)


def _constants(section: Any, data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each with its offset, where `data` is laid out as the section is."""
    width = section["sh_entsize"]
    if section["sh_flags"] & SH_FLAGS.SHF_STRINGS and width == 1:
        return ((match.start(), match[0]) for match in _STRING.finditer(data))
    return ((start, data[start : start + width]) for start in range(0, len(data), width))
