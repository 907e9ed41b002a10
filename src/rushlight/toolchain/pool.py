"""The pool of threads: a header for C programs, and the same as a shared library, which Python loads."""

import re
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from rushlight.toolchain.compiler import target_flags, unwind_flags
from rushlight.toolchain.linker import import_library, link_library
from rushlight.toolchain.systems import POOL, Format
from rushlight.toolchain.targets import Target
from rushlight.toolchain.zig import zig

POOL_HEADER = Path(__file__).with_name("support") / f"{POOL}.h"

_EXPORTS = [f"{POOL}_{each}" for each in ("create", "for", "destroy")]
_COMPILE = "-g0 -nostdinc -fno-ident -fno-stack-protector -DRUSHLIGHT_POOL_API= -xc"


def compiled_pool(target: Target) -> bytes:
    """It imports from libSystem on Apple's systems, from kernel32 on Windows, and from its process on Linux."""
    return _compiled(replace(target, machine=target.machine.with_variants(["portable"]), label=""))


@cache
def _compiled(target: Target) -> bytes:
    with tempfile.TemporaryDirectory(prefix="rushlight-") as scratch:
        folder, imports = Path(scratch), []
        flags = [*target_flags(target), *unwind_flags(target), *_COMPILE.split()]
        zig("clang", *flags, "-c", POOL_HEADER, "-o", f"{POOL}.o", folder=folder)
        if target.system.format is Format.COFF:
            declared = re.findall(r"^RUSHLIGHT_KERNEL32 [^(]*?(\w+)\(", POOL_HEADER.read_text(encoding="utf-8"), re.M)
            imports.append(import_library(folder, "kernel32", declared))
        return link_library(folder, POOL, target, _EXPORTS, True, imports).read_bytes()
