"""Drives clang, lld and ar. They are called directly, since `zig cc` would cache every build for ever."""

import subprocess
from pathlib import Path

import ziglang

from rushlight.errors import Error
from rushlight.toolchain.cache import cached_file
from rushlight.toolchain.targets import Target

_ZIG = Path(ziglang.__file__).parent
_HEADERS = _ZIG / "lib" / "include"

# The kernels are vectorized and unrolled by hand, so the compiler's attempts would add only bytes.
_COMPILE = "-O2 -g0 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -ffunction-sections -fdata-sections"
_FREESTANDING = "-fPIC -ffreestanding -nostdinc -fno-stack-protector -fno-asynchronous-unwind-tables -fno-unwind-tables"
_LINK = "-shared --gc-sections --icf=all --strip-all -z norelro -z noexecstack --hash-style=gnu"


def _zig(*arguments: str | Path, folder: Path | None = None) -> str:
    result = subprocess.run([_ZIG / "zig", *arguments], cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise Error(f"{arguments[0]} failed:\n{result.stderr.strip()}")
    return result.stdout


def compile_object(folder: Path, source: str, output: str, target: Target) -> None:
    """File names are relative to `folder`, which keeps this machine's paths out of the result."""
    flags = [
        f"--target={target.triple}",
        *_COMPILE.split(),
        *_FREESTANDING.split(),
        "-fno-ident",
        f"-isystem{_HEADERS}",
    ]
    flags += _libc_headers(target)
    if target.isa.intrinsics:
        # Parsing the intrinsics takes longer than compiling a small model.
        header = _HEADERS / target.isa.intrinsics
        key = repr((flags, header, header.stat().st_mtime_ns))
        parsed = cached_file(key, ".pch", lambda path: _zig("clang", *flags, "-x", "c-header", header, "-o", path))
        flags += ["-include-pch", str(parsed)]
    _zig("clang", *flags, "-c", source, "-o", output, folder=folder)


def _libc_headers(target: Target) -> list[str]:
    """Only a user's bound functions include them."""
    family = {"x86_64": "x86"}.get(target.architecture, target.architecture)
    folders = (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any")
    return ["-D__GLIBC_MINOR__=28", *(f"-idirafter{_ZIG / 'lib' / 'libc' / 'include' / each}" for each in folders)]


def link_shared(folder: Path, object_file: str, output: str, may_import: bool = True) -> None:
    _link(folder, object_file, output, *([] if may_import else ["--no-undefined"]))


def _link(folder: Path, object_file: str, output: str, *more: str) -> str:
    flags = [*_LINK.split(), *more, "--no-rosegment", f"-soname={output}"]
    return _zig("ld.lld", *flags, object_file, "-o", output, folder=folder)


def relink(archive: Path, name: str, folder: Path) -> str:
    """Makes NAME.o and libNAME.so in `folder` from libNAME.a. Returns the linker's map, and what it folded."""
    _zig("ar", "x", archive.absolute(), f"{name}.o", folder=folder)
    return _link(folder, f"{name}.o", f"lib{name}.so", "--print-map", "--print-icf-sections")


def compile_library(folder: Path, name: str, target: Target, may_import: bool = False) -> None:
    """NAME.c to libNAME.a and libNAME.so. Only a library with bound functions may import a symbol."""
    compile_object(folder, f"{name}.c", f"{name}.o", target)
    link_shared(folder, f"{name}.o", f"lib{name}.so", may_import)
    _zig("ar", "rcsD", f"lib{name}.a", f"{name}.o", folder=folder)
    (folder / f"{name}.o").unlink()
