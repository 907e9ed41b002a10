"""The vector instructions that kernels are written for. Each has a header of its name in kernels/isa/."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class InstructionSet:
    name: str
    architecture: str | None = None  # None suits any
    intrinsics: str = ""
    features: str = ""  # beyond the architecture's baseline, as the compiler names them
    fallback: "InstructionSet | None" = None  # The library holds that too, for processors that lack this.

    @property
    def levels(self) -> list["InstructionSet"]:
        """Each one in the library, alone. The plainest comes first, and C knows them by place."""
        return [*(self.fallback.levels if self.fallback else []), replace(self, fallback=None)]


_AVX512 = "avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,f16c"

INSTRUCTION_SETS = {
    each.name: each
    for each in (
        InstructionSet("avx512vnni", "x86_64", "immintrin.h", f"avx512vnni,{_AVX512}"),
        InstructionSet("avx512", "x86_64", "immintrin.h", _AVX512),
        InstructionSet("avx2", "x86_64", "immintrin.h", "avx2,fma,f16c"),
        InstructionSet("sse2", "x86_64", "emmintrin.h"),
        InstructionSet("dotprod", "aarch64", "arm_neon.h", "dotprod"),
        InstructionSet("neon", "aarch64", "arm_neon.h"),
        InstructionSet("simd128", "wasm32", "wasm_simd128.h"),
        InstructionSet("portable"),
        InstructionSet("scalar"),
    )
}


def with_levels(names: Sequence[str]) -> InstructionSet:
    """The last, which falls back on those before it."""
    *lower, best = names
    return replace(INSTRUCTION_SETS[best], fallback=with_levels(lower) if lower else None)


def name_at_level(name: str, level: str) -> str:
    """What a C name becomes in one level's copy of the kernels."""
    return f"{name}_on_{level}"


def without_level(name: str) -> str:
    return re.sub(rf"_on_(?:{'|'.join(INSTRUCTION_SETS)})\b", "", name)
