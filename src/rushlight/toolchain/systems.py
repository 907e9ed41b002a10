"""What a library runs on, apart from the processor."""

from dataclasses import dataclass
from enum import Enum, auto

POOL = "rushlight_pool"  # the name of the pool of threads, which is a library of its own


class Format(Enum):
    ELF = auto()
    MACH_O = auto()
    COFF = auto()
    WASM = auto()
    FIRMWARE = auto()  # ELF objects, which only the application links


@dataclass(frozen=True)
class System:
    name: str
    format: Format
    triple: str  # with a place for the architecture, and perhaps one for the ABI
    library: str  # the file that is loaded, with a place for the name
    compile_flags: str = "-fPIC"
    link_flags: str = ""


LINUX = System("linux", Format.ELF, "{}-linux-gnu{}", "lib{}.so")
ANDROID = System("android", Format.ELF, "{}-linux-android{}23", "lib{}.so", link_flags="-z max-page-size=16384")
MACOS = System("macos", Format.MACH_O, "{}-apple-macos11", "lib{}.dylib", link_flags="-target aarch64-macos.11.0")
IOS = System("ios", Format.MACH_O, "{}-apple-ios14", "lib{}.dylib", link_flags="-target aarch64-ios.14.0")
WINDOWS = System("windows", Format.COFF, "{}-windows-gnu", "{}.dll", "")
WASM = System("wasm", Format.WASM, "{}-unknown-unknown", "{}.wasm", "")
BARE_METAL = System(
    "none", Format.FIRMWARE, "{}-none-{}", "lib{}.a", "-fshort-enums -fomit-frame-pointer -fstack-size-section"
)

SYSTEMS = {each.name: each for each in (LINUX, ANDROID, MACOS, IOS, WINDOWS, WASM, BARE_METAL)}
