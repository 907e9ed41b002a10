"""The Machine record, and one for each kind of processor."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from rushlight import c_source
from rushlight.machine.instruction_sets import INSTRUCTION_SETS, InstructionSet

COMMON_PANEL = c_source.constants("kernels/gemm/tile.h")["RL_PANEL"]


class MemoryLimits(NamedTuple):
    """The most bytes of weights, of RAM, and of both together."""

    weights: int
    ram: int
    total: int


@dataclass(frozen=True)
class Machine:
    architecture: str
    variants: tuple[InstructionSet, ...] = ()  # The library has kernels for each, and C knows them by place.
    word_bytes: int = 8
    memory: MemoryLimits | None = None
    most_parameters: int = 2000  # of a C function. Python's ctypes takes hardly more.
    l1_bytes: int = 32 * 1024
    l2_bytes: int = 512 * 1024  # the smallest among recent desktop cores
    vectors_per_cycle: float = 2  # of multiply-adds
    # The multiply-adds that take as long as a byte of weights takes to come from memory: 32 and 5 in a cycle with
    # AVX-512. Machines share this and `threads`, so that they plan alike and can share a weights file.
    operations_per_byte: float = 6.4
    threads: int = 16  # that a step's work is cut for
    has_threads: bool = True
    held_kernels: frozenset[str] | None = None  # those of a shared runtime, which may be older than some
    cuts_finely: bool = True  # The first shared runtimes neither join short blocks nor take narrow groups of columns.
    triple_name: str = ""  # where it is not the architecture's
    abi: str = ""  # the end of the triple, on 32-bit Arm
    compile_flags: str = "-O2"
    qemu_cpu: str = ""  # the plainest of the architecture

    @property
    def linked_variants(self) -> tuple[InstructionSet, ...]:
        """Those that share the library. Each of the others is NAME.c compiled again, into a file of its own."""
        return tuple(each for each in self.variants if not each.compile_flags) or self.variants

    @property
    def isa(self) -> InstructionSet:
        """The best in the library, which plans are made for."""
        return self.linked_variants[-1]

    @property
    def family(self) -> str:
        """The architecture, as QEMU and the C library name it."""
        return "arm" if self.abi else self.architecture

    @property
    def is_arm(self) -> bool:
        return self.family in ("arm", "aarch64")

    @property
    def lanes(self) -> int:
        return self.isa.constant("RL_LANES")

    @property
    def registers(self) -> int:
        return self.isa.constant("RL_REGISTERS")

    @property
    def tile_rows(self) -> int:
        """What blocks of rows are rounded to. Machines that share a weights file must cut their work alike."""
        return 1 if self.panel == COMMON_PANEL else self.isa.constant("RL_TILE_ROWS")

    @property
    def is_compact(self) -> bool:
        return bool(self.isa.constant("RL_COMPACT"))

    @property
    def panel(self) -> int:
        """The columns in a panel of packed weights. Variants share their weights, and so do all shared runtimes."""
        is_alone = len(self.variants) == 1 and self.held_kernels is None
        return self.isa.constant("RL_OWN_PANEL", COMMON_PANEL) if is_alone else COMMON_PANEL

    def cycles(self, operations: float, weight_bytes: float = 0) -> float:
        """For so many multiply-adds or their like, during which weights are fetched."""
        return max(operations, weight_bytes * self.operations_per_byte) / (self.lanes * self.vectors_per_cycle)

    def holds(self, kernel: str) -> bool:
        return self.held_kernels is None or kernel in self.held_kernels

    def with_variants(self, names: Iterable[str]) -> "Machine":
        return replace(self, variants=tuple(INSTRUCTION_SETS[name] for name in names))

    def for_floats(self) -> "Machine":
        """Without the variants that are worth their bytes only beside integer kernels."""
        first, *others = self.variants
        return replace(self, variants=(first, *(each for each in others if not each.only_helps_integers)))


# An offset may pass 32 bits on its way to an address, as that of a tap in the padding does.
_WRAP = "-fwrapv"
# Offsets are signed, so they reach half of the addresses. The rest of that half is for the stack and the code.
_HALF = 2**31 - 2**20
# What is left of the emulated board, which has several times the memory of most Cortex-M chips.
_FLASH, _RAM = 16_000_000, 4_000_000

# Padding before loops and functions is a twentieth of the code, and makes none of it faster.
X86_64 = Machine("x86_64", compile_flags="-O2 -falign-loops=1 -falign-functions=1", qemu_cpu="qemu64")
AARCH64 = Machine("aarch64", compile_flags="-O2 -mno-outline-atomics", qemu_cpu="cortex-a53")  # Those are imported.
RISCV64 = Machine("riscv64", vectors_per_cycle=0.25, qemu_cpu="sifive-u54")
WASM32 = Machine(
    "wasm32",
    word_bytes=4,
    memory=MemoryLimits(_HALF, _HALF, _HALF),
    most_parameters=1000,
    vectors_per_cycle=1,
    has_threads=False,  # A module's memory is its own.
    compile_flags=f"-O2 -msimd128 {_WRAP}",
)
ARMV7 = Machine(
    "armv7",
    word_bytes=4,
    memory=MemoryLimits(_HALF, _HALF, _HALF),
    vectors_per_cycle=1,
    triple_name="thumbv7a",
    abi="eabihf",
    compile_flags=f"-O2 {_WRAP} -mfpu=neon",
    qemu_cpu="cortex-a9",
)
ANDROID_ARMV7 = replace(ARMV7, abi="eabi", compile_flags=f"{ARMV7.compile_flags} -mfloat-abi=softfp")


def _microcontroller(core: str, triple_name: str, fpu: str | None) -> Machine:
    """Most have no caches, so the sizes of those only bound a kernel's scratch."""
    return Machine(
        "arm",
        word_bytes=4,
        memory=MemoryLimits(_FLASH, _RAM, _FLASH + _RAM),
        vectors_per_cycle=0.25,
        has_threads=False,
        triple_name=triple_name,
        abi="eabihf" if fpu else "eabi",
        compile_flags=f"-Oz {_WRAP} -mcpu={core}" + f" -mfpu={fpu}" * bool(fpu),
        qemu_cpu=core,
    )


# Doubles are optional in each of these FPUs, so none is asked for them.
CORTEX_M0PLUS = _microcontroller("cortex-m0plus", "thumbv6m", None)
CORTEX_M4 = _microcontroller("cortex-m4", "thumbv7em", "fpv4-sp-d16")
CORTEX_M7 = _microcontroller("cortex-m7", "thumbv7em", "fpv5-sp-d16")
CORTEX_M33 = _microcontroller("cortex-m33", "thumbv8m.main", "fpv5-sp-d16")
CORTEX_M55 = _microcontroller("cortex-m55", "thumbv8.1m.main", "fp-armv8-fullfp16-sp-d16")
