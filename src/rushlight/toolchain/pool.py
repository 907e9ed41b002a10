"""The pool of threads: a header for C programs, and the same compiled for Python."""

import tempfile
from pathlib import Path

from rushlight.toolchain.cache import cached_file
from rushlight.toolchain.compiler import target_flags
from rushlight.toolchain.targets import find_target
from rushlight.toolchain.zig import zig

POOL_HEADER = Path(__file__).with_name("support") / "rushlight_pool.h"


def compiled_pool() -> Path:
    """It takes the C library's functions from the process that loads it."""
    target = find_target("portable")

    def make(path: Path) -> None:
        with tempfile.TemporaryDirectory(prefix="rushlight-") as folder:
            compiled = Path(folder, "pool.o")
            flags = [*target_flags(target), "-nostdinc", "-DRUSHLIGHT_POOL_API=", "-xc"]
            zig("clang", *flags, "-c", POOL_HEADER, "-o", compiled)
            zig("ld.lld", "-shared", compiled, "-o", path)

    return cached_file(target.triple + POOL_HEADER.read_text(encoding="utf-8"), ".so", make)
