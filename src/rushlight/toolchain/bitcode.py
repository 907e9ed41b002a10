"""Turns sources and bitcode into the text of LLVM IR, with the bundled clang."""

import re
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from rushlight import host
from rushlight.errors import Error
from rushlight.toolchain.zig import ZIG, run_zig

_LIB = ZIG / "lib"

# No pass runs, so that every function is still there to be named in a path.
_EMIT = "-S -emit-llvm -g0 -w -Xclang -disable-llvm-passes -o -"

# zig's libc++ has no __config_site header, and takes these from the command line.
_LIBCXX_SETTINGS = """
    ABI_VERSION=1 ABI_NAMESPACE=__1 HAS_THREADS HAS_MONOTONIC_CLOCK HAS_TERMINAL HAS_MUSL_LIBC=0 HAS_FILESYSTEM
    HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0 HAS_RANDOM_DEVICE HAS_LOCALIZATION HAS_UNICODE HAS_WIDE_CHARACTERS
    HAS_TIME_ZONE_DATABASE PSTL_BACKEND_SERIAL HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE
    ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE
"""


def _clang(*arguments: str | Path, text: str = "") -> subprocess.CompletedProcess[str]:
    return run_zig("clang", "-fno-crash-diagnostics", *arguments, text=text)


def preprocessed(text: str) -> str:
    return _clang("-E", "-P", "-x", "c++", "-", text=text).stdout


def source_flags(architecture: str, is_cpp: bool) -> list[str]:
    """What it takes to compile for Linux with no header from this machine but Python's, which extensions include."""
    family = {"x86_64": "x86"}.get(architecture, architecture)
    libc = (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any")
    folders = [_LIB / "include", *(_LIB / "libc" / "include" / each for each in libc), sysconfig.get_path("include")]
    flags = [f"--target={architecture}-linux-gnu", "-nostdinc", "-D__GLIBC_MINOR__=31"]
    if is_cpp:
        folders = [_LIB / "libcxx" / "include", _LIB / "libcxxabi" / "include", *folders]
        flags += ["-std=c++20", *(f"-D_LIBCPP_{setting}" for setting in _LIBCXX_SETTINGS.split())]
    return flags + [f"-isystem{folder}" for folder in folders]


def ir_of_source(source: Path, flags: Sequence[str] = (), architecture: str = host.ARCHITECTURE) -> str:
    return ir_with_flags(source, [*source_flags(architecture, is_cpp=source.suffix != ".c"), *flags])


def ir_with_flags(source: Path, flags: Sequence[str]) -> str:
    result = _clang(*flags, *_EMIT.split(), source.absolute())
    if result.returncode:
        raise Error(f"{source} does not compile:\n{result.stderr.strip()}")
    return result.stdout


def ir_of_bitcode(path: Path) -> str:
    """Bitcode or IR from any older LLVM, checked, and spelled as this one spells it."""
    result = _clang("-x", "ir", *_EMIT.split(), path.absolute())
    if not result.returncode:
        return result.stdout
    ours = int(preprocessed("__clang_major__"))
    complaint = next((line for line in result.stderr.splitlines() if "error" in line), "clang stopped on it")
    producer = re.search(rb"(?:Producer: 'LLVM ?|clang version )(\d+)", complaint.encode() + path.read_bytes())
    if "Incompatible epoch" in complaint or (producer and int(producer[1]) > ours):
        raise Error(f"{path} is from a newer LLVM than rushlight's LLVM {ours}: give its source ({complaint})")
    raise Error(f"{path} is damaged, cut short, or from a newer LLVM than rushlight's LLVM {ours} ({complaint})")
