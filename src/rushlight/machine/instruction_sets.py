"""The vector instructions that kernels are written for. Each is a row here, and a header in kernels/isa/."""

import re
from dataclasses import dataclass
from typing import Any

from rushlight import c_source


@dataclass(frozen=True)
class InstructionSet:
    name: str
    architecture: str | None = None  # None suits any
    intrinsics: str = ""
    features: str = ""  # beyond the architecture's baseline, as clang names them
    gcc_features: str = ""  # where gcc names them otherwise
    condition: str = ""  # of the preprocessor, where the architecture's own macro is not enough
    compile_flags: str = ""  # of a variant that has a file of its own, since no other processor could load it
    shares_header: str = ""  # with another, where only those flags tell the two apart
    qemu_cpu: str = ""  # the plainest that has it, so that an instruction from beyond it faults
    only_helps_integers: bool = False

    @property
    def header(self) -> str:
        return f"kernels/isa/{self.shares_header or self.name}.h"

    def constant(self, name: str, default: int = 0) -> int:
        """One of those that kernels/vector.h lists."""
        return c_source.constants(self.header).get(name, default)


_AVX2 = "avx2,fma,f16c"
_AVX512 = f"avx512f,avx512dq,avx512bw,avx512vl,{_AVX2}"
_SIMD128 = "defined(__wasm_simd128__)"
_INTEGERS: dict[str, Any] = {"only_helps_integers": True}

# A processor gets the last one that it has. It need not have those before it: most with AVX-512 lack AVX-VNNI.
INSTRUCTION_SETS = {
    each.name: each
    for each in (
        InstructionSet("scalar", "arm"),
        InstructionSet("helium", "arm", "arm_mve.h", condition="defined(__ARM_FEATURE_MVE) && __ARM_FEATURE_MVE & 2"),
        InstructionSet("portable"),
        InstructionSet("simd128", "wasm32", "wasm_simd128.h", condition=_SIMD128),
        InstructionSet(
            "relaxed",
            "wasm32",
            "wasm_simd128.h",
            condition=_SIMD128,
            compile_flags="-mrelaxed-simd",
            shares_header="simd128",
        ),
        InstructionSet("neon32", "armv7", "arm_neon.h", condition="defined(__arm__) && defined(__ARM_NEON)"),
        InstructionSet("neon", "aarch64", "arm_neon.h"),
        InstructionSet("dotprod", "aarch64", "arm_neon.h", "dotprod", "+dotprod", qemu_cpu="cortex-a76", **_INTEGERS),
        InstructionSet("i8mm", "aarch64", "arm_neon.h", "dotprod,i8mm", "+dotprod+i8mm", qemu_cpu="max", **_INTEGERS),
        InstructionSet("sse2", "x86_64", "emmintrin.h"),
        InstructionSet("avx2", "x86_64", "immintrin.h", _AVX2, qemu_cpu="Haswell"),
        InstructionSet("avxvnni", "x86_64", "immintrin.h", f"avxvnni,{_AVX2}", **_INTEGERS),
        InstructionSet("avx512", "x86_64", "immintrin.h", _AVX512),
        InstructionSet("avx512vnni", "x86_64", "immintrin.h", f"avx512vnni,{_AVX512}", **_INTEGERS),
    )
}


def instruction_sets_of(architecture: str) -> tuple[str, ...]:
    return tuple(name for name, each in INSTRUCTION_SETS.items() if each.architecture == architecture)


def name_in_variant(name: str, variant: str) -> str:
    """What a C name becomes in one instruction set's copy of the kernels."""
    return f"{name}_on_{variant}"


def without_variant(name: str) -> str:
    return re.sub(rf"_on_(?:{'|'.join(INSTRUCTION_SETS)})\b", "", name)
