"""Takes apart a library that is not ELF's. Sizes are those of its symbols, and the C source says who calls whom."""

import re
import struct
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from rushlight.deps.built import source_symbols
from rushlight.loader.folder import file_in
from rushlight.loader.manifest import Manifest
from rushlight.machine.instruction_sets import without_variant
from rushlight.toolchain.firmware import flash_bytes
from rushlight.toolchain.linker import extract, wasm_map
from rushlight.toolchain.systems import Format
from rushlight.toolchain.targets import Target

Sizes = Iterator[tuple[str, int]]

_WASM_ROW = re.compile(r"^ *\S+ +\w+ +(\w+) {17}(\S+)$", re.MULTILINE)


class Symbols:
    """As Pieces, with each piece a symbol. What has no name is `rest`."""

    def __init__(self, folder: Path, manifest: Manifest, target: Target) -> None:
        name, system = manifest["name"], target.system
        references, self.exported = source_symbols(file_in(folder, f"{name}.c"), target)
        with tempfile.TemporaryDirectory(prefix="rushlight-") as scratch:
            compiled = extract(file_in(folder, f"lib{name}.a"), name, Path(scratch))
            if system.format is Format.WASM:
                found = [(each, int(size, 16)) for size, each in _WASM_ROW.findall(wasm_map(compiled, self.exported))]
            else:
                read = {Format.FIRMWARE: _in_elf, Format.MACH_O: _in_mach_o, Format.COFF: _in_coff}[system.format]
                found = list(read(compiled.read_bytes()))
            is_firmware, library = system.format is Format.FIRMWARE, file_in(folder, system.library.format(name))
            self.file_bytes = flash_bytes(compiled) if is_firmware else library.stat().st_size
        self.sizes: dict[str, int] = defaultdict(int)
        for symbol, size in found:
            self.sizes[without_variant(symbol)] += size
        self.headers = {"all that has no symbol": self.file_bytes - sum(self.sizes.values())}
        self.references = defaultdict(set, references)
        self.named = {symbol: symbol for symbol in (*references, *self.sizes)}

    def symbol(self, piece: str) -> str:
        return piece


def _in_elf(data: bytes) -> Sizes:
    """Names that stand for one function count once."""
    table: Any = ELFFile(BytesIO(data)).get_section_by_name(".symtab")
    places = {(each["st_shndx"], each["st_value"]): each for each in table.iter_symbols() if each["st_size"]}
    return ((each.name, each["st_size"]) for each in places.values())


def _in_mach_o(data: bytes) -> Sizes:
    segment, symbol_table = 0x19, 0x2
    commands, at = {}, 32
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        kind, length = struct.unpack_from("<II", data, at)
        commands[kind], at = at, at + length
    (count,) = struct.unpack_from("<I", data, commands[segment] + 64)
    ends = [sum(struct.unpack_from("<QQ", data, commands[segment] + 72 + 80 * number + 32)) for number in range(count)]
    start, count, texts = struct.unpack_from("<III", data, commands[symbol_table] + 8)
    rows = struct.iter_unpack("<IxB2xQ", data[start : start + 16 * count])
    placed = [(section, address, _text(data, texts + name)) for name, section, address in rows if section]
    return _up_to_the_next([(section, at, name[1:]) for section, at, name in placed if name.startswith("_")], ends)


def _in_coff(data: bytes) -> Sizes:
    sections, start, count = struct.unpack_from("<2xH4xII", data)
    ends = [struct.unpack_from("<I", data, 20 + 40 * number + 16)[0] for number in range(sections)]
    placed, texts, at = [], start + 18 * count, start
    while at < texts:
        short, address, section, extra_rows = struct.unpack_from("<8sIh3xB", data, at)
        name = _text(short + b"\0", 0) or _text(data, texts + int.from_bytes(short[4:], "little"))
        placed += [(section, address, name)] * (section > 0 and not name.startswith("."))
        at += 18 * (1 + extra_rows)
    return _up_to_the_next(placed, ends)


def _text(data: bytes, start: int) -> str:
    return data[start : data.index(b"\0", start)].decode(errors="replace")


def _up_to_the_next(placed: Iterable[tuple[int, int, str]], ends: list[int]) -> Sizes:
    """These formats record only where a symbol starts. Their sections count from 1."""
    marks = sorted([*placed, *((section, end, "") for section, end in enumerate(ends, 1))])
    for (section, start, name), (next_section, end, _) in pairwise(marks):
        if name and section == next_section:
            yield name, end - start
