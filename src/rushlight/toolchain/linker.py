"""NAME.o to a stripped library, in each file format."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rushlight.errors import Error
from rushlight.toolchain.systems import LINUX, Format, System
from rushlight.toolchain.wasm_stamp import stamped, without_unused_table
from rushlight.toolchain.zig import zig

_ELF = "-shared --gc-sections --icf=all --strip-all -z norelro -z noexecstack --hash-style=gnu --no-rosegment"
_MACH_O = "-dynamic -fstrip -dead_strip -OReleaseSmall -fno-compiler-rt -fno-ubsan-rt"
_COFF = "-lldmingw -dll -noentry -nodefaultlib -opt:ref,icf -Brepro"
_WASM = "--no-entry --strip-all --compress-relocations --stack-first -z stack-size=65536 --export=__heap_base"


def link_library(
    folder: Path, name: str, system: System, output: str, exports: Sequence[str], may_import: bool
) -> None:
    source = f"{name}.o"
    match system.format:
        case Format.ELF:
            link_shared(folder, source, output, system, *([] if may_import else ["--no-undefined"]))
        case Format.MACH_O:  # The package has no ld64.lld. Zig's own linker signs the library, as Apple's chips demand.
            with tempfile.TemporaryDirectory(prefix="rushlight-") as cache:
                flags = [*_MACH_O.split(), *system.link_flags.split(), *["-fallow-shlib-undefined"] * may_import]
                flags += ["--cache-dir", cache, "--global-cache-dir", cache, "-install_name", f"@rpath/{output}"]
                zig("build-lib", *flags, source, "--name", name, folder=folder)
        case Format.COFF:
            flags = [*_COFF.split(), *(f"-export:{each}" for each in exports), f"-implib:{name}.lib"]
            try:
                zig("lld-link", *flags, source, f"-out:{output}", folder=folder)
            except Error as error:
                advice = "\nA DLL cannot leave a function to the application: give bind source that imports nothing."
                raise Error(f"{error}{advice * may_import}") from error
        case Format.WASM:
            link_wasm(folder / source, output, exports, may_import)
        case Format.FIRMWARE:
            if not may_import:
                zig("ld.lld", f"--entry={exports[0]}", source, "-o", os.devnull, folder=folder)


def link_shared(folder: Path, object_file: str, output: str, system: System = LINUX, *more: str) -> str:
    flags = [*_ELF.split(), *system.link_flags.split(), *more, f"-soname={output}"]
    return zig("ld.lld", *flags, object_file, "-o", output, folder=folder)


def link_wasm(compiled: Path, output: str, exports: Sequence[str], may_import: bool, *more: str) -> str:
    flags = [*_WASM.split(), *(f"--export={each}" for each in exports), *["--import-undefined"] * may_import, *more]
    printed = zig("wasm-ld", *flags, compiled.name, "-o", output, folder=compiled.parent)
    linked = compiled.with_name(output)
    linked.write_bytes(stamped(without_unused_table(linked.read_bytes(), compiled.read_bytes())))
    return printed


def wasm_map(compiled: Path, exports: Sequence[str]) -> str:
    return link_wasm(compiled, "again.wasm", exports, True, "--print-map")


def drop_what_is_unused(compiled: Path, exports: Sequence[str]) -> None:
    """So an ELF archive holds only the support that it needs, whatever flags the application is linked with."""
    flags = ["--relocatable", "--unique", "--gc-sections", *(f"--undefined={each}" for each in exports)]
    zig("ld.lld", *flags, compiled.name, "-o", compiled.name, folder=compiled.parent)


def drop_stack_note(compiled: Path) -> None:
    """GNU ld warns if only some objects say that the stack is not executable, and no firmware's own do."""
    script = compiled.with_suffix(".ld")
    script.write_text("SECTIONS { /DISCARD/ : { *(.note.GNU-stack) } }", encoding="utf-8")
    zig("ld.lld", "--relocatable", "--unique", script.name, compiled.name, "-o", compiled.name, folder=compiled.parent)
    script.unlink()


def archive(folder: Path, name: str, system: System) -> None:
    kind = {Format.MACH_O: "darwin", Format.COFF: "coff"}.get(system.format, "gnu")
    zig("ar", f"--format={kind}", "rcsD", f"lib{name}.a", f"{name}.o", folder=folder)


def extract(archive: Path, name: str, folder: Path) -> Path:
    if not archive.is_file():
        raise Error(f"{archive} is missing, and it holds the names that the shared library was stripped of")
    try:
        zig("ar", "x", archive.absolute(), f"{name}.o", folder=folder)
    except Error as error:
        raise Error(f"{archive} is damaged: {error}") from error
    return folder / f"{name}.o"
