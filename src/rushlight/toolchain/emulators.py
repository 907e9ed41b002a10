"""What runs a library that this processor cannot."""

import shutil
from dataclasses import dataclass
from importlib.util import find_spec

from rushlight import host
from rushlight.toolchain.boards import board_of
from rushlight.toolchain.systems import Format
from rushlight.toolchain.targets import Target

_FIRMWARE = "-display none -monitor none -serial none -semihosting-config enable=on,target=native -kernel"
# Firmware talks through QEMU's standard streams, and on Windows those may change the bytes that look like line ends.
_INSTALLING_QEMU = {"linux": "apt install qemu-system-arm", "macos": "brew install qemu"}


@dataclass(frozen=True)
class Emulator:
    name: str
    advice: str
    arguments: tuple[str, ...] = ()  # which the program's path follows

    def is_installed(self) -> bool:
        return bool(find_spec(self.name) if self is WASMTIME else shutil.which(self.name))


WASMTIME = Emulator("wasmtime", "pip install wasmtime")


def emulator_for(target: Target) -> Emulator | None:
    """For the best variant that one can run. An instruction set with no platform's name means this very machine."""
    if target.is_this_machines() and not target.label:
        return None
    plainest = target.machine.qemu_cpu
    match target.system.format:
        case Format.WASM:
            return WASMTIME
        case Format.FIRMWARE if host.SYSTEM in _INSTALLING_QEMU:
            arguments = (*board_of(target.machine).qemu_options.split(), *_FIRMWARE.split())
            return Emulator("qemu-system-arm", _INSTALLING_QEMU[host.SYSTEM], arguments)
        case Format.ELF if host.SYSTEM == "linux":  # QEMU hands a program's system calls on to its own kernel.
            named = (each.qemu_cpu if each.features else plainest for each in target.machine.variants)
            if processors := list(filter(None, named)):
                return Emulator(f"qemu-{target.machine.family}", "apt install qemu-user", ("-cpu", processors[-1]))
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
        return f"this processor lacks {target.machine.isa.name}"
    return f"there is no emulator for {target.name} on this system"
