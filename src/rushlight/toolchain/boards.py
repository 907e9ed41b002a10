"""The boards on which QEMU runs firmware."""

from dataclasses import dataclass
from pathlib import Path
from string import Template

from rushlight.machine.processors import Machine


@dataclass(frozen=True)
class Board:
    """It has 4 MB of RAM, and 16 MB of other memory that plays the flash which holds the weights."""

    qemu_options: str
    zig_cpu: str  # as the example's command names it
    code: int = 0
    code_kilobytes: int = 4096
    ram: int = 0x20000000
    flash: int = 0x21000000

    def linker_script(self) -> str:
        places = {name: f"{getattr(self, name):#010x}" for name in ("code", "ram", "flash")}
        script = Template(Path(__file__).with_name("monitor").joinpath("board.ld").read_text(encoding="utf-8"))
        return script.substitute(places, code_kilobytes=self.code_kilobytes, board=self.qemu_options.split()[1])


_ENLARGED = f"-global nrf51-soc.flash-size={4 << 20} -global nrf51-soc.sram-size={32 << 20}"
_BOARDS = {
    "cortex-m0plus": Board(f"-machine microbit {_ENLARGED}", "cortex_m0plus"),  # Its M0 has the same instructions.
    "cortex-m4": Board("-machine mps2-an386", "cortex_m4+vfp4d16sp"),
    "cortex-m7": Board("-machine mps2-an500", "cortex_m7+fp_armv8d16sp", flash=0x60000000),
    "cortex-m33": Board("-machine mps2-an505", "cortex_m33+fp_armv8d16sp", 0x10000000, 4096, 0x38000000, 0x80000000),
    "cortex-m55": Board("-machine mps3-an547", "cortex_m55+mve_fp", 0, 512, 0x21000000, 0x60000000),
}


def board_of(machine: Machine) -> Board:
    return _BOARDS[machine.qemu_cpu]
