"""The pool of threads: a header for C programs, and the same as a shared library, which Python loads."""

import tempfile
from dataclasses import replace
from pathlib import Path

from rushlight.machine.instruction_sets import INSTRUCTION_SETS
from rushlight.toolchain.compiler import target_flags
from rushlight.toolchain.systems import POOL
from rushlight.toolchain.targets import Target
from rushlight.toolchain.zig import zig

POOL_HEADER = Path(__file__).with_name("support") / f"{POOL}.h"


def compiled_pool(target: Target) -> bytes:
    """It takes the C library's functions from the process that loads it."""
    target = replace(target, machine=replace(target.machine, variants=(INSTRUCTION_SETS["portable"],)))
    with tempfile.TemporaryDirectory(prefix="rushlight-") as scratch:
        folder, output = Path(scratch), target.system.library.format(POOL)
        flags = [*target_flags(target), "-g0", "-nostdinc", "-DRUSHLIGHT_POOL_API=", "-xc"]
        zig("clang", *flags, "-c", POOL_HEADER, "-o", "pool.o", folder=folder)
        zig("ld.lld", "-shared", "--strip-all", "-z", "noexecstack", "pool.o", "-o", output, folder=folder)
        return (folder / output).read_bytes()
