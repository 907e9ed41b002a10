"""Links a library into a program, or into firmware, that calls it at another process's request."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from rushlight.errors import CannotRunError, Error
from rushlight.machine.instruction_sets import INSTRUCTION_SETS
from rushlight.toolchain.boards import board_of
from rushlight.toolchain.compiler import compile_object
from rushlight.toolchain.systems import Format
from rushlight.toolchain.targets import Target
from rushlight.toolchain.zig import zig

SOURCES = Path(__file__).parent


def link_monitor(archive: Path, functions: Mapping[str, int], target: Target, folder: Path) -> Path:
    """`functions` has the number of arguments of each, which are all words. Requests know them by place."""
    for source in (SOURCES / "monitor.c", *SOURCES.glob("*.h")):
        shutil.copy(source, folder)
    (folder / "functions.h").write_text(_calls(functions), encoding="utf-8")
    compile_object(folder, "monitor.c", "monitor.o", target.at_variant(INSTRUCTION_SETS["portable"]))
    if script := ["--script=board.ld"] * (target.system.format is Format.FIRMWARE):
        (folder / "board.ld").write_text(board_of(target.machine).linker_script(), encoding="utf-8")
    try:
        zig("ld.lld", *script, "--gc-sections", "monitor.o", archive.absolute(), "-o", "monitor", folder=folder)
    except Error as error:
        imported = re.findall(r"undefined symbol: (\w+)", str(error))
        if imported and not functions.keys() & imported:
            raise CannotRunError(f"it imports {', '.join(imported)}, which an emulator lacks") from error
        raise Error(f"{archive} is damaged, or is another build's: build it again. {error}") from error
    return folder / "monitor"


def _calls(functions: Mapping[str, int]) -> str:
    if bad := [name for name in functions if not re.fullmatch(r"\w+", name, re.ASCII)]:
        raise Error(f"the manifest is damaged: {bad[0]!r} is not the name of a function")
    lines = [f"int {name}({', '.join(['uintptr_t'] * count)});" for name, count in functions.items()]
    lines.append("static inline __attribute__((always_inline)) int call(uintptr_t which, const uintptr_t *a) {")
    for number, (name, count) in enumerate(functions.items()):
        lines.append(f"    if (which == {number}) return {name}({', '.join(f'a[{i}]' for i in range(count))});")
    return "\n".join([*lines, "    return -1;", "}", ""])
