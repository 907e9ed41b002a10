"""What a library runs on, apart from the processor: its file format, and how much it may hold."""

from dataclasses import dataclass
from enum import Enum, auto


class Format(Enum):
    ELF = auto()
    MACH_O = auto()
    COFF = auto()
    WASM = auto()
    FIRMWARE = auto()  # ELF objects, which only the application links


@dataclass(frozen=True)
class Room:
    """The most bytes of weights, of RAM, and of both together."""

    weights: int
    ram: int
    total: int


@dataclass(frozen=True)
class System:
    name: str
    format: Format
    triple: str  # with a place for the architecture
    library: str  # the file that is loaded, with a place for the name
    compile_flags: str = "-O2 -fPIC"
    link_flags: str = ""
    room: Room | None = None  # Only a system with 32-bit addresses is short of it.

    @property
    def word_bytes(self) -> int:
        return 4 if self.room else 8


LINUX = System("linux", Format.ELF, "{}-linux-gnu", "lib{}.so")
ANDROID = System("android", Format.ELF, "{}-linux-android23", "lib{}.so", link_flags="-z max-page-size=16384")
MACOS = System("macos", Format.MACH_O, "{}-apple-macos11", "lib{}.dylib", link_flags="-target aarch64-macos.11.0")
IOS = System("ios", Format.MACH_O, "{}-apple-ios14", "lib{}.dylib", link_flags="-target aarch64-ios.14.0")
WINDOWS = System("windows", Format.COFF, "{}-windows-gnu", "{}.dll", "-O2")

# An offset may pass 32 bits on its way to an address, as that of a tap in the padding does.
_WRAP = "-fwrapv"

# Offsets are signed, so they reach half of the addresses. The rest of that half is for the stack and the code.
_HALF = 2**31 - 2**20
WASM = System(
    "wasm", Format.WASM, "{}-unknown-unknown", "{}.wasm", f"-O2 -msimd128 {_WRAP}", room=Room(_HALF, _HALF, _HALF)
)

# What is left of the emulated board, which has several times the memory of any Cortex-M4 chip.
_FLASH, _RAM = 16_000_000, 4_000_000
_CORTEX_M4 = f"-Oz {_WRAP} -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -fshort-enums -fomit-frame-pointer -fstack-size-section"
BARE_METAL = System(
    "none", Format.FIRMWARE, "thumbv7em-none-eabihf", "lib{}.a", _CORTEX_M4, room=Room(_FLASH, _RAM, _FLASH + _RAM)
)

SYSTEMS = {each.name: each for each in (LINUX, ANDROID, MACOS, IOS, WINDOWS, WASM, BARE_METAL)}
