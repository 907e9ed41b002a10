"""The vector instructions that kernels are written for. Each is a row here, and a header in kernels/isa/."""

import re
from dataclasses import dataclass

from rushlight import c_source


@dataclass(frozen=True)
class InstructionSet:
    name: str
    architecture: str | None = None  # None suits any
    intrinsics: str = ""
    features: str = ""  # beyond the architecture's baseline, as clang names them
    gcc_features: str = ""  # where gcc names them otherwise
    qemu_cpu: str = ""  # the plainest that has it, so that an instruction from beyond it faults
    only_helps_integers: bool = False

    @property
    def header(self) -> str:
        return f"kernels/isa/{self.name}.h"

    def constant(self, name: str, default: int = 0) -> int:
        """One of those that kernels/vector.h lists."""
        return c_source.constants(self.header).get(name, default)


_AVX2 = "avx2,fma,f16c"
_AVX512 = f"avx512f,avx512dq,avx512bw,avx512vl,{_AVX2}"

# A processor gets the last one that it has. It need not have those before it: most with AVX-512 lack AVX-VNNI.
INSTRUCTION_SETS = {
    each.name: each
    for each in (
        InstructionSet("scalar", "arm"),
        InstructionSet("portable"),
        InstructionSet("simd128", "wasm32", "wasm_simd128.h"),
        InstructionSet("neon", "aarch64", "arm_neon.h"),
        InstructionSet("dotprod", "aarch64", "arm_neon.h", "dotprod", "arch=armv8.2-a+dotprod", "cortex-a76", True),
        InstructionSet("sse2", "x86_64", "emmintrin.h"),
        InstructionSet("avx2", "x86_64", "immintrin.h", _AVX2, qemu_cpu="Haswell"),
        InstructionSet("avxvnni", "x86_64", "immintrin.h", f"avxvnni,{_AVX2}", only_helps_integers=True),
        InstructionSet("avx512", "x86_64", "immintrin.h", _AVX512),
        InstructionSet("avx512vnni", "x86_64", "immintrin.h", f"avx512vnni,{_AVX512}", only_helps_integers=True),
    )
}


def instruction_sets_of(architecture: str) -> tuple[str, ...]:
    return tuple(name for name, each in INSTRUCTION_SETS.items() if each.architecture == architecture)


def name_in_variant(name: str, variant: str) -> str:
    """What a C name becomes in one instruction set's copy of the kernels."""
    return f"{name}_on_{variant}"


def without_variant(name: str) -> str:
    return re.sub(rf"_on_(?:{'|'.join(INSTRUCTION_SETS)})\b", "", name)
