"""What a library can be built for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from rushlight import host
from rushlight.errors import Error
from rushlight.machine import processors
from rushlight.machine.instruction_sets import InstructionSet, instruction_sets_of
from rushlight.machine.processors import AARCH64, X86_64, Machine
from rushlight.toolchain.systems import (
    ANDROID,
    BARE_METAL,
    IOS,
    IOS_SIMULATOR,
    LINUX,
    MACOS,
    SYSTEMS,
    WASM,
    WINDOWS,
    System,
)


@dataclass(frozen=True)
class Target:
    machine: Machine
    system: System = LINUX
    label: str = ""  # what --target calls it, unless that is the instruction set's name

    @property
    def name(self) -> str:
        return self.label or self.machine.isa.name

    @property
    def architecture(self) -> str:
        return self.machine.architecture

    @property
    def triple(self) -> str:
        return self.system.triple.format(self.machine.triple_name or self.architecture, self.machine.abi)

    def at_variant(self, variant: InstructionSet) -> "Target":
        return replace(self, machine=replace(self.machine, variants=(variant,)))

    def library_of(self, name: str, variant: InstructionSet) -> str:
        """The file that holds a variant."""
        return self.system.library.format(f"{name}-{variant.name}" if variant.compile_flags else name)

    def serving(self, has_integer_kernels: bool) -> "Target":
        return self if has_integer_kernels else replace(self, machine=self.machine.for_floats())

    def is_this_machines(self) -> bool:
        """A library that imports nothing is the same to Linux as to Android."""
        system = LINUX if self.system is ANDROID else self.system
        return (system.name, self.architecture) == (host.SYSTEM, host.ARCHITECTURE)

    def runs_here(self) -> bool:
        """With no emulator."""
        needs = (set(each.features.split(",")) - {""} for each in self.machine.variants)
        return self.is_this_machines() and any(each <= _host_features() for each in needs)

    def description(self) -> dict[str, Any]:
        described = {"name": self.label} if self.label else {}
        described |= {"system": self.system.name, "architecture": self.architecture}
        return described | {"isa": self.machine.isa.name, "levels": [each.name for each in self.machine.variants]}


def described_target(description: Mapping[str, Any]) -> Target:
    """A manifest that names no system is for Linux."""
    try:
        label, architecture = description.get("name", ""), description["architecture"]
        machine = TARGETS[label].machine if label in TARGETS else _HOSTS.get(architecture, Machine(architecture))
        best, system = description["isa"], SYSTEMS[description.get("system", "linux")]
        return Target(machine.with_variants(description.get("levels") or [best]), system, label)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Error(f"the manifest's target is damaged, or needs a newer rushlight: {description}") from error


@dataclass(frozen=True)
class Platform:
    """`NAME` builds a library with all of the `variants`, and `NAME-OPTION` one with that instruction set alone."""

    name: str
    system: System
    machine: Machine
    variants: tuple[str, ...]
    options: tuple[str, ...] = ()

    def targets(self) -> list[Target]:
        choices = {self.name: self.variants} | {f"{self.name}-{option}": (option,) for option in self.options}
        return [Target(self.machine.with_variants(variants), self.system, name) for name, variants in choices.items()]


_X86, _ARM64 = instruction_sets_of("x86_64"), instruction_sets_of("aarch64")
_UP_TO_AVX2 = ("sse2", "avx2")
_APPLE_SILICON = _ARM64[1:]  # Every Mac with an Arm processor has dot products.

PLATFORMS = (
    Platform("linux-x86_64", LINUX, X86_64, _X86, _X86),
    Platform("linux-aarch64", LINUX, AARCH64, _ARM64, _ARM64),
    Platform("linux-armv7", LINUX, processors.ARMV7, ("neon32",)),
    Platform("linux-riscv64", LINUX, processors.RISCV64, ("portable",)),
    Platform("android-arm64", ANDROID, AARCH64, _ARM64, _ARM64),
    Platform("android-armv7", ANDROID, processors.ANDROID_ARMV7, ("neon32",)),
    Platform("android-x86_64", ANDROID, X86_64, _UP_TO_AVX2, _UP_TO_AVX2),
    Platform("macos-arm64", MACOS, AARCH64, _APPLE_SILICON),
    Platform("macos-x86_64", MACOS, X86_64, _UP_TO_AVX2, _UP_TO_AVX2),
    Platform("ios-arm64", IOS, AARCH64, _ARM64, _ARM64),
    Platform("ios-simulator-arm64", IOS_SIMULATOR, AARCH64, _APPLE_SILICON),
    Platform("ios-simulator-x86_64", IOS_SIMULATOR, X86_64, _UP_TO_AVX2, _UP_TO_AVX2),
    Platform("windows-x86_64", WINDOWS, X86_64, _X86, _X86),
    Platform("wasm32", WASM, processors.WASM32, ("simd128", "relaxed")),
    Platform("cortex-m0plus", BARE_METAL, processors.CORTEX_M0PLUS, ("scalar",)),
    Platform("cortex-m4", BARE_METAL, processors.CORTEX_M4, ("scalar",)),
    Platform("cortex-m7", BARE_METAL, processors.CORTEX_M7, ("scalar",)),
    Platform("cortex-m33", BARE_METAL, processors.CORTEX_M33, ("scalar",)),
    Platform("cortex-m55", BARE_METAL, processors.CORTEX_M55, ("helium",)),
)
TARGETS = {target.name: target for each in PLATFORMS for target in each.targets()}

_HOSTS = {each.architecture: each for each in (X86_64, AARCH64)}


@cache
def _host_features() -> frozenset[str]:
    """Clang asks an x86 processor itself, on any system. It would only guess an Arm's features from its model."""
    if host.ARCHITECTURE != "x86_64":
        return host.arm_features()
    from rushlight.toolchain.zig import zig  # Loading a library must not need it.

    macros = zig("clang", "-march=native", "-dM", "-E", "-xc", "-")
    features = re.findall(r"#define __(\w+)__ 1", macros.lower())
    # macOS switches AVX-512 on only at its first use, so a library that asks beforehand is told that there is none.
    return frozenset(each for each in features if not (host.SYSTEM == "macos" and each.startswith("avx512")))


def host_targets() -> dict[str, Target]:
    """This machine's system and architecture, with each of its instruction sets. The fastest comes first."""
    system, architecture = host.SYSTEM, host.ARCHITECTURE
    if not any((each.system.name, each.machine.architecture) == (system, architecture) for each in PLATFORMS) or (
        architecture not in _HOSTS
    ):
        raise Error(
            "rushlight builds on Linux and macOS, on x86-64 or AArch64, and on Windows on x86-64; "
            f"this is {system} on {architecture}"
        )
    names = (*instruction_sets_of(architecture)[::-1], "portable")
    return {name: Target(_HOSTS[architecture].with_variants([name]), SYSTEMS[system]) for name in names}


def find_target(name: str) -> Target:
    here = host_targets()
    if name == "native":
        return next(target for target in here.values() if target.runs_here())
    if name not in (targets := here | TARGETS):
        choices = ", ".join([*here, *(each.name for each in PLATFORMS)])
        raise Error(f"there is no target {name!r}: choose from native, {choices}, or see `rushlight targets`")
    return targets[name]
