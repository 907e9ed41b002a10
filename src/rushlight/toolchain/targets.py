"""What a library can be built for."""

import platform
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rushlight.errors import Error


@dataclass(frozen=True)
class InstructionSet:
    name: str
    architecture: str | None = None  # None suits any
    intrinsics: str = ""
    features: str = ""  # beyond the architecture's baseline, as the compiler names them


_AVX512 = "avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,f16c"

# Fastest first.
INSTRUCTION_SETS = {
    each.name: each
    for each in (
        InstructionSet("avx512vnni", "x86_64", "immintrin.h", f"avx512vnni,{_AVX512}"),
        InstructionSet("avx512", "x86_64", "immintrin.h", _AVX512),
        InstructionSet("avx2", "x86_64", "immintrin.h", "avx2,fma,f16c"),
        InstructionSet("neon", "aarch64", "arm_neon.h"),
        InstructionSet("portable"),
    )
}


@dataclass(frozen=True)
class Target:
    architecture: str
    isa: InstructionSet

    @property
    def triple(self) -> str:
        return f"{self.architecture}-linux-gnu"

    def runs_here(self) -> bool:
        return self.architecture == platform.machine() and set(self.isa.features.split(",")) - {""} <= _host_features()


@cache
def _host_features() -> set[str]:
    return set(Path("/proc/cpuinfo").read_text(encoding="utf-8").replace("avx512_", "avx512").split())


def host_targets() -> dict[str, Target]:
    """This machine's system and architecture, with each of its instruction sets."""
    architecture = platform.machine()
    if sys.platform != "linux" or architecture not in ("x86_64", "aarch64"):
        raise Error(f"rushlight builds on Linux, on x86-64 or AArch64; this is {sys.platform} on {architecture}")
    return {
        name: Target(architecture, isa)
        for name, isa in INSTRUCTION_SETS.items()
        if isa.architecture in (None, architecture)
    }


def find_target(name: str) -> Target:
    targets = host_targets()
    if name == "native":
        return next(target for target in targets.values() if target.runs_here())
    if name not in targets:
        raise Error(f"there is no target {name!r}: choose from native, {', '.join(targets)}")
    return targets[name]
