"""Puts kernels under their instruction set, or a copy of them under each of several."""

import re
from collections.abc import Sequence

from rushlight import c_source
from rushlight.c_source import Headers
from rushlight.machine.instruction_sets import InstructionSet, name_at_level

_NAME_OR_TEXT = re.compile(r'/\*.*?\*/|"[^"\n]*"|\b((?:rl|RL)_\w+)', re.DOTALL)
_GCC_FEATURES = {"dotprod": "arch=armv8.2-a+dotprod"}


def leveled_source(isa: InstructionSet, common: Sequence[str], vectorized: Sequence[str], plain: Sequence[str]) -> str:
    """`common` comes once. The other parts come for each level, and only `vectorized` may use its instructions.

    What follows can use RL_CPU_CAN_RUN, RL_CHOOSE_LEVEL(context) and RL_AT_LEVEL(context, function).
    """
    copies = {level.name: _joined(_enable(level), *vectorized, _disable(level), *plain) for level in isa.levels}
    if not isa.fallback:
        macros = "#define RL_CHOOSE_LEVEL(context)\n#define RL_AT_LEVEL(context, function) function\n"
        return _joined(*common, copies[isa.name], macros)
    shared = {name for part in common for name in _NAME_OR_TEXT.findall(part)} | {""}
    return _joined(*common, *(_renamed(text, level, shared) for level, text in copies.items()), _choice(list(copies)))


def level_field(isa: InstructionSet) -> str:
    """The first member of a context."""
    names = ", ".join(level.name for level in isa.levels)
    return f"\n    size_t level; /* which instructions init chose, counting from 0: {names} */" * bool(isa.fallback)


def _joined(*parts: str) -> str:
    return "\n".join(part for part in parts if part)


def _renamed(text: str, level: str, shared: set[str]) -> str:
    """C has no namespaces, so each copy gets names of its own."""
    return _NAME_OR_TEXT.sub(lambda m: m[0] if (m[1] or "") in shared else name_at_level(m[0], level), text)


def _choice(levels: Sequence[str]) -> str:
    chosen, function = "0", name_at_level("function##", levels[0])
    for number, level in enumerate(levels[1:], 1):
        chosen = f"{name_at_level('RL_CPU_CAN_RUN', level)} ? {number} : {chosen}"
        function = f"(context)->level == {number} ? {name_at_level('function##', level)} : {function}"
    return (
        f"#define RL_CPU_CAN_RUN {name_at_level('RL_CPU_CAN_RUN', levels[0])}\n"
        f"#define RL_CHOOSE_LEVEL(context) ((context)->level = {chosen})\n"
        f"#define RL_AT_LEVEL(context, function) ({function})\n"
    )


def _is_compiled_for(isa: InstructionSet) -> str:
    return "defined(__wasm_simd128__)" if isa.architecture == "wasm32" else f"defined(__{isa.architecture}__)"


def _enable(isa: InstructionSet) -> str:
    """The file enables its own instructions, so it needs no flags. Another architecture gets the portable kernels."""
    anywhere, own = "#define RL_CPU_CAN_RUN 1\n", Headers().paste(f"kernels/isa/{isa.name}.h")
    if isa.architecture is None:
        return anywhere + own
    lines = [f"#if {_is_compiled_for(isa)}", f"#include <{isa.intrinsics}>"]
    if isa.features:
        lines += [
            c_source.read(f"kernels/isa/{isa.architecture}_features.h"),
            f"#define RL_CPU_CAN_RUN rl_has_{isa.name}()",
            "#if defined(__clang__)",
            f'#pragma clang attribute push(__attribute__((target("{isa.features}"))), apply_to = function)',
            "#else",
            "#pragma GCC push_options",
            f'#pragma GCC target("{_GCC_FEATURES.get(isa.features, isa.features)}")',
            "#endif",
        ]
    else:
        lines.append(anywhere)
    return "\n".join([*lines, own + "#else", anywhere + Headers().paste("kernels/isa/portable.h") + "#endif\n"])


def _disable(isa: InstructionSet) -> str:
    if not isa.features:
        return ""
    return (
        f"#if {_is_compiled_for(isa)} && defined(__clang__)\n#pragma clang attribute pop\n"
        f"#elif {_is_compiled_for(isa)}\n#pragma GCC pop_options\n#endif\n"
    )
