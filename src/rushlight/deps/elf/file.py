"""Opens an ELF file, refuses what cannot be read, and gives its tables as arrays."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from numpy.typing import NDArray

from rushlight import host
from rushlight.errors import Error

# pyelftools would take minutes over half a million of these.
_SYMBOL = np.dtype("u4, u1, u1, u2, u8, u8")
_SYMBOL.names = ("name", "info", "other", "section", "address", "size")
_RELOCATION = np.dtype([("address", "u8"), ("type", "u4"), ("symbol", "u4"), ("addend", "i8")])


class Section(NamedTuple):
    name: str
    type: str
    flags: int
    address: int
    offset: int
    size: int
    link: int

    @property
    def is_code(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_EXECINSTR)

    @property
    def is_constant(self) -> bool:
        return not self.flags & SH_FLAGS.SHF_WRITE or self.name.startswith(".data.rel.ro")

    @property
    def has_address(self) -> bool:
        """Thread-local sections are templates, and overlap their neighbours."""
        return bool(self.size and self.flags & SH_FLAGS.SHF_ALLOC and not self.flags & SH_FLAGS.SHF_TLS)


class ElfFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as stream:
            self._bytes = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
            with self.refusing_damage():
                self._read_headers(ELFFile(stream))
        if not self.sections_of("SHT_SYMTAB"):
            raise Error(f"{path} is stripped, and its symbol table is needed: give the library as it was before strip")

    @contextmanager
    def refusing_damage(self) -> Iterator[None]:
        """A table that points outside another shows up wherever it is first followed."""
        try:
            yield
        except (ELFError, IndexError, OverflowError, ValueError) as error:
            raise Error(f"{self.path} is cut short or damaged ({error})") from error

    def _read_headers(self, elf: ELFFile) -> None:
        if (elf["e_machine"], elf.elfclass) != ("EM_X86_64", 64):
            raise Error(
                f"{self.path} is for another architecture, {elf.get_machine_arch()}, and only x86-64 machine code "
                "can be read: give its sources or bitcode"
            )
        if elf["e_type"] != "ET_DYN":
            raise Error(f"{self.path} is not a shared library: link it with -shared, or give its sources or bitcode")
        self._require(elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"])
        self.sections, self.build_id = [], None
        for each in elf.iter_sections():
            fields = (each[f"sh_{field}"] for field in ("type", "flags", "addr", "offset", "size", "link"))
            self.sections.append(section := Section(each.name, *fields))
            if section.type != "SHT_NOBITS":
                self._require(section.offset + section.size)
            if section.name == ".note.gnu.build-id":
                self.build_id = self.contents(section).hex()

    def _require(self, end: int) -> None:
        if end > len(self._bytes):
            raise Error(f"{self.path} is cut short: it has {len(self._bytes):,} bytes, and its headers need {end:,}")

    def sections_of(self, type: str) -> list[Section]:
        return [section for section in self.sections if section.type == type]

    def contents(self, section: Section, start: int = 0, size: int | None = None) -> bytes:
        if section.type == "SHT_NOBITS":
            return b""
        end = section.size if size is None else min(section.size, start + size)
        return self._bytes[section.offset + start : section.offset + end]

    def symbols(self, type: str) -> tuple[NDArray[Any], list[str]]:
        """The entries of a symbol table, and their names."""
        for table in self.sections_of(type):
            entries, strings = np.frombuffer(self.contents(table), _SYMBOL), self.contents(self.sections[table.link])
            starts = entries["name"].tolist()
            return entries, [strings[at : strings.index(0, at)].decode(errors="replace") for at in starts]
        return np.zeros(0, _SYMBOL), []

    def relocations(self) -> NDArray[Any]:
        """Those that the loader applies."""
        tables = [self.contents(each) for each in self.sections_of("SHT_RELA") if each.has_address]
        return np.frombuffer(b"".join(tables), _RELOCATION)

    def packed_relocations(self) -> list[int]:
        """The addresses in a RELR table. An even word is one, and an odd word is a bitmap of the next 63."""
        addresses, following = [], 0
        for table in self.sections_of("SHT_RELR"):
            for word in np.frombuffer(self.contents(table), "u8").tolist():
                if word & 1:
                    addresses += [following + 8 * bit for bit in range(63) if word >> (bit + 1) & 1]
                    following += 8 * 63
                else:
                    addresses.append(word)
                    following = word + 8
        return addresses

    def function_starts(self) -> list[int]:
        """From the index of the unwinding tables, in the one encoding that linkers use: pairs of 32-bit offsets."""
        for section in self.sections:
            if section.name == ".eh_frame_hdr" and self.contents(section, 0, 4) == b"\x01\x1b\x03\x3b":
                offsets = np.frombuffer(self.contents(section, 12), "i4")[::2].tolist()
                return [section.address + each for each in offsets]
        return []

    def release(self) -> None:
        """Gives back the pages read so far, which would count as this process's memory."""
        host.forget_pages(self._bytes)
