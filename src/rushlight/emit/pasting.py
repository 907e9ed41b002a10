"""Pastes the hand-written headers into one self-contained C file."""

import re

from rushlight import kernels
from rushlight.toolchain.targets import InstructionSet

_INCLUDE = re.compile(r'^#include "(.*)"\n', re.MULTILINE)


class Headers:
    """Pastes each header once, after those that it includes."""

    def __init__(self) -> None:
        self.pasted: set[str] = set()

    def paste(self, path: str) -> str:
        if path in self.pasted:
            return ""
        self.pasted.add(path)
        text = kernels.read(path)
        return "".join(map(self.paste, _INCLUDE.findall(text))) + _INCLUDE.sub("", text) + "\n"

    def needed_by(self, generated: str) -> str:
        known = kernels.helper_headers()
        return "".join(self.paste(known[name]) for name in re.findall(r"\brl_\w+", generated) if name in known)


def instruction_set(isa: InstructionSet) -> str:
    """The file enables its own instructions, so it needs no flags. Another architecture gets the portable kernels."""
    portable = "#define RL_CPU_CAN_RUN 1\n" + Headers().paste("isa/portable.h")
    if isa.architecture is None:
        return portable
    lines = [f"#if defined(__{isa.architecture}__)", f"#include <{isa.intrinsics}>"]
    if isa.features:
        lines += [
            kernels.read("isa/x86_features.h"),
            f"#define RL_CPU_CAN_RUN rl_has_{isa.name}()",
            "#if defined(__clang__)",
            f'#pragma clang attribute push(__attribute__((target("{isa.features}"))), apply_to = function)',
            "#else",
            "#pragma GCC push_options",
            f'#pragma GCC target("{isa.features}")',
            "#endif",
        ]
    else:
        lines.append("#define RL_CPU_CAN_RUN 1")
    return "\n".join([*lines, Headers().paste(f"isa/{isa.name}.h") + "#else", portable + "#endif\n"])


def end_of_instruction_set(isa: InstructionSet) -> str:
    if not isa.features:
        return ""
    return (
        f"#if defined(__{isa.architecture}__) && defined(__clang__)\n#pragma clang attribute pop\n"
        f"#elif defined(__{isa.architecture}__)\n#pragma GCC pop_options\n#endif\n"
    )
