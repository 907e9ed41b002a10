"""NAME.o to a stripped library, in each file format."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from rushlight.errors import Error
from rushlight.toolchain.systems import LINUX, MACOS, Format, System
from rushlight.toolchain.targets import Target
from rushlight.toolchain.wasm_stamp import stamped, without_unused_table
from rushlight.toolchain.zig import zig

_ELF = "-shared --gc-sections --icf=all --strip-all -z norelro -z noexecstack --hash-style=gnu --no-rosegment"
_MACH_O = "-dynamic -fstrip -dead_strip -OReleaseSmall -fno-compiler-rt -fno-ubsan-rt"
_IOS_STUB = Path(__file__).with_name("support") / "ios.tbd"
_COFF = "-lldmingw -dll -noentry -nodefaultlib -opt:ref,icf -Brepro"
_WASM = "--no-entry --strip-all --compress-relocations --stack-first -z stack-size=65536 --export=__heap_base"


def link_library(
    folder: Path, name: str, target: Target, exports: Sequence[str], may_import: bool, more: Sequence[str] = ()
) -> Path:
    """`more` names the import libraries of a DLL. One with no `exports` has all that its object does."""
    source, system, output = f"{name}.o", target.system, target.library_of(name, target.machine.isa)
    match system.format:
        case Format.ELF:
            link_shared(folder, source, output, system, *([] if may_import else ["--no-undefined"]))
        case Format.MACH_O:  # The package has no ld64.lld. Zig's own linker signs the library, as Apple's chips demand.
            with tempfile.TemporaryDirectory(prefix="rushlight-") as cache:
                flags = [*_MACH_O.split(), *system.link_flags.format(target.architecture).split()]
                flags += ["-fallow-shlib-undefined", *[str(_IOS_STUB)] * (system is not MACOS)] * may_import
                flags += ["--cache-dir", cache, "--global-cache-dir", cache, "-install_name", f"@rpath/{output}"]
                zig("build-lib", *flags, source, "--name", name, folder=folder)
        case Format.COFF:
            flags = [f"-export:{each}" for each in exports] or ["-export-all-symbols"]
            try:
                zig(
                    "lld-link",
                    *_COFF.split(),
                    *flags,
                    f"-implib:{name}.lib",
                    source,
                    *more,
                    f"-out:{output}",
                    folder=folder,
                )
            except Error as error:
                advice = "\nA DLL cannot leave a function to the application: give bind source that imports nothing."
                raise Error(f"{error}{advice * may_import}") from error
        case Format.WASM:
            link_wasm(folder / source, output, exports, may_import)
        case Format.FIRMWARE:
            if not may_import:  # It is linked only to show that nothing is missing.
                zig("ld.lld", f"--entry={exports[0]}", source, "-o", f"{name}.elf", folder=folder)
                (folder / f"{name}.elf").unlink()
    return folder / output


def import_library(folder: Path, dll: str, functions: Sequence[str]) -> str:
    """What lets a DLL import these functions from one of the system's, with no SDK."""
    (folder / f"{dll}.def").write_text("\n".join([f"LIBRARY {dll}.dll", "EXPORTS", *functions]), encoding="utf-8")
    zig("dlltool", "-m", "i386:x86-64", "-d", f"{dll}.def", "-l", f"{dll}.lib", folder=folder)
    return f"{dll}.lib"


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
    _rewrite(compiled, "--gc-sections", *(f"--undefined={each}" for each in exports))


def drop_stack_note(compiled: Path) -> None:
    """GNU ld warns if only some objects say that the stack is not executable, and no firmware's own do."""
    script = compiled.with_suffix(".ld")
    script.write_text("SECTIONS { /DISCARD/ : { *(.note.GNU-stack) } }", encoding="utf-8")
    _rewrite(compiled, script.name)
    script.unlink()


def _rewrite(compiled: Path, *options: str) -> None:
    """By way of another file, since Windows lets no program replace one that it has mapped."""
    rewritten = compiled.with_suffix(".new")
    zig("ld.lld", "--relocatable", "--unique", *options, compiled.name, "-o", rewritten.name, folder=compiled.parent)
    rewritten.replace(compiled)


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
