"""rushlight.h and rushlight.c: the chosen kernels, the interpreter, and the dispatch between them."""

import re
from collections.abc import Collection, Iterator, Sequence
from string import Template
from typing import NamedTuple

from rushlight import c_source
from rushlight.c_source import Headers
from rushlight.emit import threads
from rushlight.emit.text import block, indented
from rushlight.emit.variants import level_field, leveled_source
from rushlight.kernels import BACKENDS, Kernel
from rushlight.machine.instruction_sets import InstructionSet
from rushlight.runtime.emit.arithmetic import arithmetic_source
from rushlight.runtime.emit.codes import BOUND_FUNCTION, LOOP, Opcode, number_of

_DISPATCH = "RL_INLINE void rl_dispatch(rl_machine *m, int64_t kernel, int64_t backend, rl_size work, const char *name)"


class _Row(NamedTuple):
    name: str
    backend: str


def runtime_header(is_dynamic: bool, isa: InstructionSet) -> str:
    dynamic = c_source.read("runtime/c/rushlight_dynamic.h") * is_dynamic
    use_threads = threads.declaration("rushlight", "1 byte more than rushlight_memory_bytes", isa)
    parts = {"level": level_field(isa), "threads": threads.context_field(isa), "use_threads": use_threads}
    return Template(c_source.read("runtime/c/rushlight.h")).substitute(dynamic=dynamic, **parts)


def runtime_exports(is_dynamic: bool, isa: InstructionSet) -> list[str]:
    return re.findall(r"^int (\w+)\(", runtime_header(is_dynamic, isa), re.MULTILINE)


def runtime_source(
    chosen: Sequence[Kernel], opcodes: list[Opcode], backends: Collection[str], is_dynamic: bool, isa: InstructionSet
) -> str:
    headers, arithmetic = Headers(), arithmetic_source(opcodes)
    rows = [_Row(each.name, each.backend) for each in chosen] + [_Row(LOOP, "CPU")] * ("CPU" in backends)
    names = ", ".join(f'"{each}"' for each in BACKENDS)
    common = [runtime_header(is_dynamic, isa), headers.paste("kernels/base.h"), threads.support("rushlight", isa)]
    common += [headers.paste("runtime/c/extents.h"), headers.paste("runtime/c/sharing.h")]
    common += [headers.paste("runtime/c/table.h")] if is_dynamic else []
    vectorized = [
        headers.paste("kernels/vector.h") + headers.paste("kernels/loops.h") + headers.needed_by(arithmetic),
        arithmetic,
        "#define RL_ACTIVATIONS 1\n" + headers.paste("runtime/c/activation.h") + headers.paste("runtime/c/loop.h"),
        *(headers.paste(each.check_header) for each in chosen),
    ]
    reals = set(re.findall(r"\w+", " ".join(re.findall(r"\brl_real ([\w, ]+);", "".join(vectorized)))))
    plain = [
        *("\n".join(_step(each, is_dynamic, reals)) + "\n" for each in chosen),
        "\n".join(_table(rows) if is_dynamic else _switch(rows)) + "\n",
        headers.paste("runtime/c/statements.h"),
    ]
    api = f"#define RL_BACKEND_NAMES {names}\n" + headers.paste("runtime/c/api.h")
    return leveled_source(isa, common, vectorized, plain) + "\n" + api


def _step(kernel: Kernel, is_dynamic: bool, reals: Collection[str]) -> list[str]:
    """`reals` names the fields that hold a float's bits."""
    name = kernel.name
    pointers = sum(1 << place for place, each in enumerate(kernel.fields) if each in (*kernel.pointers, "activation"))
    exempt = pointers | sum(1 << place for place, each in enumerate(kernel.fields) if each in reals)
    scratch = kernel.fields.index(kernel.scratch) if kernel.scratch in kernel.fields else -1
    offered = f' && !rl_is_overridden(m, "{name}", "{kernel.backend}", work)' * is_dynamic
    lines = [
        f"const {name}_args *a = (const void *)m->words;",
        f"if ((m->is_dry || m->is_varied) && !rl_has_fields(m, {len(kernel.fields)}, {pointers:#x}, work)) return;",
        f"if (work && rl_must_check(m) && rl_has_room_for_sums(m, {exempt:#x}, work)) {name}_check(m, a, work);",
        f"if (work && !m->status && !m->is_dry{offered}) rl_run_kernel(m, {name}_range, work, {scratch});",
    ]
    call = f"{name}((const void *)words, begin, end)"
    head = f"static int {name}_range(const rl_size *words, rl_size begin, rl_size end)"
    ranged = block(head, [f"return {call}{', RL_OK' * (not kernel.can_fail)};"])
    return [*ranged, "", *block(f"RL_FUNCTION void {name}_step(rl_machine *m, rl_size work)", lines)]


def _switch(rows: list[_Row]) -> list[str]:
    """Calls are direct, so what no case reaches is dropped."""
    cases = [
        line
        for name, backend in rows
        for line in (
            f"case {number_of(name)}:",
            f"    if (backend != {BACKENDS.index(backend)}) break;",
            f"    {name}_step(m, work);",
            "    return;",
        )
    ]
    unused = "(void)name;" if rows else "(void)backend, (void)work, (void)name;"
    return block(_DISPATCH, [unused, *block("switch (kernel)", cases), "rl_fail(m, rushlight_BAD_KERNEL);"])


def _table(rows: list[_Row]) -> Iterator[str]:
    yield "static const rl_table_row rl_table[] = {"
    yield from indented(f"{{{number_of(row.name)}u, {BACKENDS.index(row.backend)}, {row.name}_step}}," for row in rows)
    yield from ("    {0, 0, NULL},", "};", "")
    bound = (
        f'if (kernel == {number_of(BOUND_FUNCTION)} && backend == 0) rl_call_bound_function(m, name, "{BACKENDS[0]}");'
    )
    yield from block(_DISPATCH, [bound, "else rl_look_up(m, rl_table, kernel, backend, work);"])
