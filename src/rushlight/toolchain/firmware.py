"""What an object file for a microcontroller will take of its flash and its stack."""

import math
from collections import defaultdict
from io import BytesIO
from pathlib import Path
from typing import Any

from elftools.common.construct_utils import ULEB128
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_ARM

_CALLS = {ENUM_RELOC_TYPE_ARM[f"R_ARM_THM_{each}"] for each in ("CALL", "JUMP24", "JUMP19")}
_USUAL_ALIGNMENT, _MOST_ALIGNMENT = 8, 64


def _sections(path: Path) -> list[Any]:
    return list(ELFFile(BytesIO(path.read_bytes())).iter_sections())


def flash_bytes(path: Path) -> int:
    return sum(each["sh_size"] for each in _sections(path) if each["sh_flags"] & SH_FLAGS.SHF_ALLOC)


def _with_alignment(frame: int) -> int:
    """The compiler leaves out what a function skips to align its arrays, but makes the frame a multiple of that."""
    alignment = math.gcd(frame, _MOST_ALIGNMENT)
    return frame + alignment * (frame > 0 and alignment > _USUAL_ALIGNMENT)


def stack_bytes(path: Path) -> int:
    """The frames along the deepest chain of calls. Each function has a section, and the compiler lists its frame."""
    sections = _sections(path)
    symbols = [symbol for each in sections if each.name == ".symtab" for symbol in each.iter_symbols()]
    frames = {each["sh_link"]: ULEB128("").parse(each.data()[4:]) for each in sections if each.name == ".stack_sizes"}
    called, named = defaultdict[int, set[int]](set), defaultdict[int, set[int]](set)
    for table in (each for each in sections if each["sh_type"] == "SHT_REL"):
        for relocation in table.iter_relocations():
            place = symbols[relocation["r_info_sym"]]["st_shndx"]
            (called if relocation["r_info_type"] in _CALLS else named)[table["sh_info"]].add(place)

    depths: dict[int, int] = {}

    def depth(section: int) -> int:
        if section not in depths:
            depths[section] = 0  # No kernel recurses, and a bound function's own cycles have no known limit.
            own = _with_alignment(frames.get(section, 0))
            # A function whose address is taken may be called from the far end of any chain that starts here.
            depths[section] = own + sum(max(map(depth, edges[section]), default=0) for edges in (called, named))
        return depths[section]

    return max(map(depth, frames), default=0)
