"""NAME.c to the libraries of any target."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rushlight.toolchain import linker
from rushlight.toolchain.cache import cached_file
from rushlight.toolchain.firmware import flash_bytes, stack_bytes
from rushlight.toolchain.systems import Format
from rushlight.toolchain.targets import Target
from rushlight.toolchain.zig import ZIG, zig

_HEADERS = ZIG / "lib" / "include"
_SUPPORT = Path(__file__).with_name("support") / "support.h"

# The kernels are vectorized and unrolled by hand, so the compiler's attempts would add only bytes.
_COMPILE = "-g0 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -ffreestanding -nostdinc -fno-stack-protector"
_SECTIONS = "-ffunction-sections -fdata-sections"


class Compiled(NamedTuple):
    code_bytes: int
    stack_bytes: int | None = None


def compile_object(folder: Path, source: str, output: str, target: Target, may_import: bool = False) -> None:
    """File names are relative to `folder`, which keeps this machine's paths out of the result."""
    flags = [*target_flags(target), *_COMPILE.split(), "-fno-ident"]
    flags += unwind_flags(target)
    # Windows' linkers disagree about the unwind tables of separate sections.
    flags += _SECTIONS.split() * (target.system.format is not Format.COFF)
    if target.machine.isa.intrinsics:
        # Parsing the intrinsics takes longer than compiling a small model.
        header = _HEADERS / target.machine.isa.intrinsics
        key = repr((flags, header, header.stat().st_mtime_ns))
        parsed = cached_file(key, ".pch", lambda path: zig("clang", *flags, "-x", "c-header", header, "-o", path))
        flags += ["-include-pch", str(parsed)]
    if not _uses_libc(target, may_import):
        flags += ["-include", str(_SUPPORT)]
    zig("clang", *flags, "-c", source, "-o", output, folder=folder)


def _uses_libc(target: Target, may_import: bool) -> bool:
    """Bound functions get the C library's memcpy on this machine. An emulator has none to give, nor has a DLL."""
    return may_import and not target.label and target.system.format is not Format.COFF


def unwind_flags(target: Target) -> list[str]:
    """On 32-bit Arm, tables would make a Linux library import a personality routine. Clang spares Android's that."""
    if target.system.has_unwind_tables:
        return ["-fasynchronous-unwind-tables"]
    return ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def target_flags(target: Target) -> list[str]:
    flags = f"{target.machine.compile_flags} {target.machine.isa.compile_flags} {target.system.compile_flags}".split()
    return [f"--target={target.triple}", *flags, f"-isystem{_HEADERS}", *_libc_headers(target)]


def _libc_headers(target: Target) -> list[str]:
    """Only a user's bound functions include them. The package has none for Android, so those are Linux's."""
    family = {"x86_64": "x86", "riscv64": "riscv"}.get(target.architecture, target.machine.family)
    folders = {
        Format.ELF: (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any"),
        Format.MACH_O: ("any-darwin-any",),
        Format.COFF: ("any-windows-any",),
        Format.WASM: ("wasm-wasi-musl", "generic-musl"),
        Format.FIRMWARE: ("arm-linux-musl", "generic-musl"),
    }[target.system.format]
    return ["-D__GLIBC_MINOR__=28", *(f"-idirafter{ZIG / 'lib' / 'libc' / 'include' / each}" for each in folders)]


def compile_instrument(folder: Path, name: str, target: Target) -> Path:
    """NAME.c to a shared library that only the tool itself loads, to measure something."""
    compile_object(folder, f"{name}.c", f"{name}.o", target, may_import=True)
    return linker.link_library(folder, name, target, (), may_import=True)


def compile_library(
    folder: Path, name: str, target: Target, exports: Sequence[str], may_import: bool = False
) -> Compiled:
    """Makes libNAME.a and the target's shared library. Only a library with bound functions may import a symbol."""
    compiled, system = folder / f"{name}.o", target.system
    compile_object(folder, f"{name}.c", compiled.name, target, may_import)
    # Dropping would take .eh_frame too, which nothing refers to. Only 32-bit Arm has much support to drop.
    has_eh_frame = system.has_unwind_tables and target.machine.family != "arm"
    if system.format in (Format.ELF, Format.FIRMWARE) and not has_eh_frame and not _uses_libc(target, may_import):
        linker.drop_what_is_unused(compiled, exports)
    if system.format is Format.FIRMWARE:
        linker.drop_stack_note(compiled)
    library = linker.link_library(folder, name, target, exports, may_import)
    linker.archive(folder, name, system)
    if system.format is Format.FIRMWARE:
        sizes = Compiled(flash_bytes(compiled), stack_bytes(compiled))
    else:
        sizes = Compiled(library.stat().st_size)
    for variant in (each for each in target.machine.variants if each.compile_flags and each != target.machine.isa):
        compile_object(folder, f"{name}.c", compiled.name, target.at_variant(variant), may_import)
        linker.link_wasm(compiled, target.library_of(name, variant), exports, may_import)
    compiled.unlink()
    return sizes
