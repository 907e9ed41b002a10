"""NAME.c: the header, the kernels that the steps reach, a switch over them, and the table of steps."""

import re
from collections.abc import Iterator

from rushlight import kernels
from rushlight.emit.expressions import as_vector, statements
from rushlight.emit.externs import extern_kernel, extern_sources
from rushlight.emit.loops import nest_kernel
from rushlight.emit.step_table import StepTable
from rushlight.emit.text import block, indented
from rushlight.kernels import Kernel
from rushlight.plan.nests import Nest
from rushlight.plan.steps import Extern
from rushlight.toolchain.targets import InstructionSet

_INCLUDE = re.compile(r'^#include "(.*)"\n', re.MULTILINE)


class _Headers:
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


def library_source(header: str, table: StepTable, entry_points: str, isa: InstructionSet) -> str:
    headers = _Headers()
    nests = [nest_kernel(table.kernel_name(each), each) for each in table.kernels if isinstance(each, Nest)]
    externs = {table.kernel_name(each): each for each in table.kernels if isinstance(each, Extern)}
    generated = "\n\n".join([*nests, _activations(table)]) + "\n"
    parts = [
        header,
        headers.paste("base.h"),
        _instruction_set(isa),
        headers.paste("vector.h") + headers.paste("loops.h") + headers.needed_by(generated),
        f"#define RL_ACTIVATIONS {len(table.activations)}\n",
        *(headers.paste(each.header) for each in table.kernels if isinstance(each, Kernel)),
        generated,
        _end_of_instruction_set(isa),
        *(extern_kernel(name, extern) for name, extern in externs.items()),
        "\n".join(_dispatch(table)) + "\n",
        headers.paste("runtime.h"),
        entry_points,
        *extern_sources(externs.values()),
    ]
    return "\n".join(part for part in parts if part)


def _instruction_set(isa: InstructionSet) -> str:
    """The file enables its own instructions, so it needs no flags. Another architecture gets the portable kernels."""
    portable = "#define RL_CPU_CAN_RUN 1\n" + _Headers().paste("isa/portable.h")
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
    return "\n".join([*lines, _Headers().paste(f"isa/{isa.name}.h") + "#else", portable + "#endif\n"])


def _end_of_instruction_set(isa: InstructionSet) -> str:
    if not isa.features:
        return ""
    return (
        f"#if defined(__{isa.architecture}__) && defined(__clang__)\n#pragma clang attribute pop\n"
        f"#elif defined(__{isa.architecture}__)\n#pragma GCC pop_options\n#endif\n"
    )


def _activations(table: StepTable) -> str:
    cases = []
    for activation, number in table.activations.items():
        operations = activation.operations
        lines = [line for each in range(len(operations)) for line in statements(operations, each)]
        cases += block(f"if (which == {number})", [*lines, f"return {as_vector(operations, len(operations) - 1)};"])
    head = "RL_INLINE rl_vec rl_activation(rl_size which, rl_vec x)"
    return "\n".join(block(head, [*(cases or ["(void)which;"]), "return x;"]))


def _dispatch(table: StepTable) -> Iterator[str]:
    members, cases = ["rl_size none;"], []
    for kernel, number in table.kernels.items():
        name = table.kernel_name(kernel)
        members.append(f"{name}_args {name};")
        call = f"{name}(&a->{name}, begin, end);"
        cases.append(f"case {number}: {call} break;" if isinstance(kernel, Kernel) else f"case {number}: return {call}")
    yield from ("typedef union {", *indented(members), "} rl_arguments;", "")
    body = block("switch (kernel)", cases) if cases else ["(void)kernel, (void)a, (void)begin, (void)end;"]
    head = "static int rl_dispatch(rl_size kernel, const rl_arguments *a, rl_size begin, rl_size end)"
    yield from block(head, [*body, "return RL_OK;"])
