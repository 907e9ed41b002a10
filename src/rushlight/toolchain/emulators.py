"""What runs a library that this processor cannot."""

import shutil
from dataclasses import dataclass
from importlib.util import find_spec

from rushlight.toolchain.systems import Format
from rushlight.toolchain.targets import Target

_BOARD = "-machine mps2-an386 -display none -monitor none -serial none -semihosting-config enable=on,target=native"

# The plainest processor for each, so that an instruction from beyond the set faults. QEMU has no AVX-512.
_PROCESSORS = {
    "x86_64": {"portable": "qemu64", "sse2": "qemu64", "avx2": "Haswell"},
    "aarch64": {"portable": "cortex-a53", "neon": "cortex-a53", "dotprod": "cortex-a76"},
    "riscv64": {"portable": "sifive-u54"},
}


@dataclass(frozen=True)
class Emulator:
    name: str
    advice: str
    arguments: tuple[str, ...] = ()  # which the program's path follows

    def is_installed(self) -> bool:
        return bool(find_spec(self.name) if self is WASMTIME else shutil.which(self.name))


WASMTIME = Emulator("wasmtime", "pip install wasmtime")


def emulator_for(target: Target) -> Emulator | None:
    """For the best level that one can run. An instruction set with no platform's name means this very machine."""
    if target.is_this_machines() and not target.label:
        return None
    match target.system.format:
        case Format.WASM:
            return WASMTIME
        case Format.FIRMWARE:
            return Emulator("qemu-system-arm", "apt install qemu-system-arm", (*_BOARD.split(), "-kernel"))
        case Format.ELF:
            known = _PROCESSORS.get(target.architecture, {})
            if processors := [known[level.name] for level in target.isa.levels if level.name in known]:
                return Emulator(f"qemu-{target.architecture}", "apt install qemu-user", ("-cpu", processors[-1]))
    return None


def runner_of(target: Target) -> str:
    emulator = emulator_for(target)
    return f"under {emulator.name}" if emulator and not target.runs_here() else "on this processor"


def obstacle_to_running(target: Target) -> str | None:
    """Why it runs neither here nor under an emulator."""
    emulator = emulator_for(target)
    if target.runs_here() or (emulator and emulator.is_installed()):
        return None
    if emulator:
        return f"{emulator.name} is not installed ({emulator.advice})"
    if target.is_this_machines():
        return f"this processor lacks {target.isa.name}"
    return f"there is no emulator for {target.name}"
