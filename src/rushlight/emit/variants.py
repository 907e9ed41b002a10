"""Puts kernels under their instruction set, or a copy of them under each of several."""

import re
from collections.abc import Sequence

from rushlight import c_source
from rushlight.c_source import Headers
from rushlight.emit.template import fill
from rushlight.emit.text import block
from rushlight.machine.instruction_sets import InstructionSet, name_in_variant
from rushlight.machine.processors import COMMON_PANEL, Machine

_NAME_OR_TEXT = re.compile(r'/\*.*?\*/|"[^"\n]*"|\b((?:rl|RL)_\w+)', re.DOTALL)
# gcc inlines only into code that has all of the same features, so a newer -mcpu must be added to, and not replaced.
_FROM_ARMV8_2 = '#if !defined(__ARM_FEATURE_DOTPROD)\n#pragma GCC target("arch=armv8.2-a+crypto")\n#endif'
_USE_INSTRUCTIONS = "int {name}_use_instructions({name}_context *context, unsigned instructions)"


def source_in_variants(machine: Machine, common: Sequence[str], vectorized: Sequence[str], plain: Sequence[str]) -> str:
    """`common` comes once. The other parts come for each variant, and only `vectorized` may use its instructions.

    What follows can use RL_CPU_CAN_RUN, RL_CHOOSE_VARIANT(context) and RL_IN_VARIANT(context, function).
    """
    copies = {
        isa.name: _joined(_enable(isa, not place), *vectorized, _disable(isa), *plain)
        for place, isa in enumerate(machine.linked_variants)
    }
    if len(copies) == 1:
        layout = f"#define RL_PANEL {machine.panel}\n" * (machine.panel != COMMON_PANEL)
        macros = "#define RL_CHOOSE_VARIANT(context)\n#define RL_IN_VARIANT(context, function) function\n"
        return _joined(*common, layout, *copies.values(), macros)
    shared = {name for part in common for name in _NAME_OR_TEXT.findall(part)} | {""}
    return _joined(*common, *(_renamed(text, name, shared) for name, text in copies.items()), _choice(list(copies)))


def variant_field(machine: Machine) -> str:
    """The first member of a context."""
    names = [isa.name for isa in machine.linked_variants]
    field = f"\n    size_t level; /* which instructions init chose, counting from 0: {', '.join(names)} */"
    return field * (len(names) > 1)


def takes_instructions(machine: Machine) -> bool:
    """Whether the library exports NAME_use_instructions."""
    return machine.architecture == "aarch64" and len(machine.linked_variants) > 1


def instructions_declaration(name: str, machine: Machine) -> str:
    """Every AArch64 header has the function, so that one application can take a model in any precision."""
    if machine.architecture != "aarch64":
        return ""
    head = _USE_INSTRUCTIONS.format(name=name)
    nothing_to_choose = (
        f"static inline {head} {{\n    return (void)instructions, context ? {name}_OK : {name}_BAD_ARGUMENT;\n}}"
    )
    return "\n" + fill(
        "use_instructions.h", name=name, function=f"{head};" if takes_instructions(machine) else nothing_to_choose
    )


def instructions_definition(name: str, machine: Machine) -> str:
    if not takes_instructions(machine):
        return ""
    chosen = "0"
    for number, isa in enumerate(machine.linked_variants[1:], 1):
        needs = " && ".join(f"instructions & {name}_HAS_{each.upper()}" for each in isa.features.split(","))
        chosen = f"{needs} ? {number} : {chosen}"
    body = ["if (!context) return RL_BAD_ARGUMENT;", f"context->level = {chosen};", "return RL_OK;"]
    return "\n".join(["", *block(_USE_INSTRUCTIONS.format(name=name), body), ""])


def _joined(*parts: str) -> str:
    return "\n".join(part for part in parts if part)


def _renamed(text: str, variant: str, shared: set[str]) -> str:
    """C has no namespaces, so each copy gets names of its own."""
    return _NAME_OR_TEXT.sub(lambda m: m[0] if (m[1] or "") in shared else name_in_variant(m[0], variant), text)


def _choice(variants: Sequence[str]) -> str:
    chosen, function = "0", name_in_variant("function##", variants[0])
    for number, variant in enumerate(variants[1:], 1):
        chosen = f"{name_in_variant('RL_CPU_CAN_RUN', variant)} ? {number} : {chosen}"
        function = f"(context)->level == {number} ? {name_in_variant('function##', variant)} : {function}"
    return (
        f"#define RL_CPU_CAN_RUN {name_in_variant('RL_CPU_CAN_RUN', variants[0])}\n"
        f"#define RL_CHOOSE_VARIANT(context) ((context)->level = {chosen})\n"
        f"#define RL_IN_VARIANT(context, function) ({function})\n"
    )


def _is_compiled_for(isa: InstructionSet) -> str:
    return isa.condition or f"defined(__{isa.architecture}__)"


def _enable(isa: InstructionSet, is_required: bool) -> str:
    """The file enables its own instructions, so it needs no flags. Another architecture gets the portable kernels."""
    anywhere, own = "#define RL_CPU_CAN_RUN 1\n", Headers().paste(isa.header)
    if not isa.intrinsics:
        return anywhere + own
    lines = [f"#if {_is_compiled_for(isa)}", f"#include <{isa.intrinsics}>"]
    if isa.features:
        lines += [
            f"#define RL_IS_REQUIRED {is_required:d}",
            c_source.read(f"kernels/isa/{isa.architecture}_features.h"),
            f"#define RL_CPU_CAN_RUN RL_CAN_RUN_{isa.name.upper()}",
            "#if defined(__clang__)",
            f'#pragma clang attribute push(__attribute__((target("{isa.features}"))), apply_to = function)',
            "#else",
            "#pragma GCC push_options",
            *[_FROM_ARMV8_2] * (isa.architecture == "aarch64"),
            f'#pragma GCC target("{isa.gcc_features or isa.features}")',
            "#endif",
        ]
    elif "RL_CPU_CAN_RUN" not in own:
        lines.append(anywhere)
    return "\n".join([*lines, own + "#else", anywhere + Headers().paste("kernels/isa/portable.h") + "#endif\n"])


def _disable(isa: InstructionSet) -> str:
    if not isa.features:
        return ""
    return (
        f"#if {_is_compiled_for(isa)} && defined(__clang__)\n#pragma clang attribute pop\n"
        f"#elif {_is_compiled_for(isa)}\n#pragma GCC pop_options\n#endif\n"
    )
