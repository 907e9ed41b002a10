"""What a library can be built for."""

import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from rushlight.errors import Error
from rushlight.machine.instruction_sets import INSTRUCTION_SETS as INSTRUCTION_SETS
from rushlight.machine.instruction_sets import InstructionSet, with_levels
from rushlight.toolchain.systems import ANDROID, BARE_METAL, IOS, LINUX, MACOS, SYSTEMS, WASM, WINDOWS, Format, System


@dataclass(frozen=True)
class Target:
    architecture: str
    isa: InstructionSet
    system: System = LINUX
    label: str = ""  # what --target calls it, unless that is the instruction set's name

    @property
    def name(self) -> str:
        return self.label or self.isa.name

    @property
    def triple(self) -> str:
        return self.system.triple.format(self.architecture)

    def at_level(self, level: InstructionSet) -> "Target":
        return replace(self, isa=level)

    def is_this_machines(self) -> bool:
        """A library that imports nothing is the same to Linux as to Android."""
        return self.system.format is Format.ELF and self.architecture == platform.machine()

    def runs_here(self) -> bool:
        """With no emulator."""
        return self.is_this_machines() and set(self.isa.levels[0].features.split(",")) - {""} <= _host_features()

    def with_byte_products(self) -> "Target":
        """A level for VNNI is worth its bytes only in a library that has integer kernels."""
        is_wanted = self.isa.fallback is not None and self.isa.name == "avx512"
        return replace(self, isa=replace(INSTRUCTION_SETS["avx512vnni"], fallback=self.isa)) if is_wanted else self

    def description(self) -> dict[str, Any]:
        described = {"name": self.label} if self.label else {}
        described |= {"system": self.system.name, "architecture": self.architecture}
        return described | {"isa": self.isa.name, "levels": [each.name for each in self.isa.levels]}


def described_target(description: Mapping[str, Any]) -> Target:
    """A manifest that names no system is for Linux."""
    try:
        isa, system = with_levels(description.get("levels", [description["isa"]])), description.get("system", "linux")
        return Target(description["architecture"], isa, SYSTEMS[system], description.get("name", ""))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Error(f"the manifest's target is damaged, or needs a newer rushlight: {description}") from error


@dataclass(frozen=True)
class Platform:
    """`NAME` builds a library with all of the `levels`, and `NAME-OPTION` one with that instruction set alone."""

    name: str
    system: System
    architecture: str
    levels: tuple[str, ...]
    options: tuple[str, ...] = ()

    def targets(self) -> list[Target]:
        choices = {self.name: self.levels} | {f"{self.name}-{option}": (option,) for option in self.options}
        return [Target(self.architecture, with_levels(levels), self.system, name) for name, levels in choices.items()]


_X86 = ("sse2", "avx2", "avx512")

PLATFORMS = (
    Platform("linux-x86_64", LINUX, "x86_64", _X86, (*_X86, "avx512vnni")),
    Platform("linux-aarch64", LINUX, "aarch64", ("neon",), ("dotprod",)),
    Platform("linux-riscv64", LINUX, "riscv64", ("portable",)),
    Platform("android-arm64", ANDROID, "aarch64", ("neon",), ("dotprod",)),
    Platform("android-x86_64", ANDROID, "x86_64", _X86[:2], _X86[:2]),
    Platform("macos-arm64", MACOS, "aarch64", ("dotprod",)),
    Platform("ios-arm64", IOS, "aarch64", ("neon",), ("dotprod",)),
    Platform("windows-x86_64", WINDOWS, "x86_64", _X86, (*_X86, "avx512vnni")),
    Platform("wasm32", WASM, "wasm32", ("simd128",)),
    Platform("cortex-m4", BARE_METAL, "arm", ("scalar",)),
)
TARGETS = {target.name: target for each in PLATFORMS for target in each.targets()}

# Fastest first.
_HOSTS = {"x86_64": ("avx512vnni", "avx512", "avx2", "portable"), "aarch64": ("dotprod", "neon", "portable")}


@cache
def _host_features() -> set[str]:
    text = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    return set(text.replace("avx512_", "avx512").replace("asimddp", "dotprod").split())


def host_targets() -> dict[str, Target]:
    """This machine's system and architecture, with each of its instruction sets."""
    architecture = platform.machine()
    if sys.platform != "linux" or architecture not in _HOSTS:
        raise Error(f"rushlight builds on Linux, on x86-64 or AArch64; this is {sys.platform} on {architecture}")
    return {name: Target(architecture, INSTRUCTION_SETS[name]) for name in _HOSTS[architecture]}


def find_target(name: str) -> Target:
    here = host_targets()
    if name == "native":
        return next(target for target in here.values() if target.runs_here())
    if name not in (targets := here | TARGETS):
        choices = ", ".join([*here, *(each.name for each in PLATFORMS)])
        raise Error(f"there is no target {name!r}: choose from native, {choices}, or see `rushlight targets`")
    return targets[name]
