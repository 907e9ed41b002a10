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
    link_flags: str = ""  # perhaps with a place for the architecture
    has_unwind_tables: bool = False  # Apple's systems walk a stack by its frame pointers.


def _apple(name: str, system: str, version: int, kind: str = "") -> System:
    triple, link_flags = f"{{}}-apple-{system}{version}{kind}", f"-target {{}}-{system}.{version}.0{kind}"
    return System(name, Format.MACH_O, triple, "lib{}.dylib", link_flags=link_flags)


OLDEST_MACOS, OLDEST_IOS = 11, 14
_ANDROID_LINK = "-z max-page-size=16384 --eh-frame-hdr --build-id=sha1"

LINUX = System("linux", Format.ELF, "{}-linux-gnu{}", "lib{}.so")
ANDROID = System(
    "android", Format.ELF, "{}-linux-android{}23", "lib{}.so", link_flags=_ANDROID_LINK, has_unwind_tables=True
)
MACOS = _apple("macos", "macos", OLDEST_MACOS)
IOS = _apple("ios", "ios", OLDEST_IOS)
IOS_SIMULATOR = _apple("ios-simulator", "ios", OLDEST_IOS, "-simulator")
WINDOWS = System("windows", Format.COFF, "{}-windows-gnu", "{}.dll", "", has_unwind_tables=True)
WASM = System("wasm", Format.WASM, "{}-unknown-unknown", "{}.wasm", "")
BARE_METAL = System(
    "none", Format.FIRMWARE, "{}-none-{}", "lib{}.a", "-fshort-enums -fomit-frame-pointer -fstack-size-section"
)

SYSTEMS = {each.name: each for each in (LINUX, ANDROID, MACOS, IOS, IOS_SIMULATOR, WINDOWS, WASM, BARE_METAL)}
