"""rushlight.h and rushlight.c: the chosen kernels, the interpreter, and the dispatch between them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from string import Template
from typing import Any

from rushlight import c_source
from rushlight.c_source import Headers
from rushlight.emit import threads
from rushlight.emit.template import fill
from rushlight.emit.text import block, indented
from rushlight.emit.variants import instructions_declaration, instructions_definition, source_in_variants, variant_field
from rushlight.kernels.registry import BACKENDS, KERNELS, Kernel
from rushlight.machine.processors import Machine
from rushlight.runtime.emit.argument_structs import argument_structs, without
from rushlight.runtime.emit.arithmetic import arithmetic_source, function_name
from rushlight.runtime.emit.numbering import BOUND_FUNCTION, LOOP, number_of
from rushlight.runtime.emit.parts import LOOPS
from rushlight.runtime.holdings import Holdings

_DISPATCH = "RL_INLINE void rl_dispatch(rl_machine *m, int64_t kernel, int64_t backend, rl_size work, const char *name)"


def runtime_header(held: Holdings, is_dynamic: bool, machine: Machine) -> str:
    dynamic = [c_source.read("runtime/c/rushlight_dynamic.h"), *argument_structs(_kernels(held))] if is_dynamic else []
    use_threads = threads.declaration("rushlight", "1 byte more than rushlight_memory_bytes", machine)
    parts = {"level": variant_field(machine), "threads": threads.context_field(machine), "use_threads": use_threads}
    parts["use_instructions"] = instructions_declaration("rushlight", machine)
    parts["verify"] = f"\n{fill('crc32.h')}\n{c_source.read('runtime/c/rushlight_verify.h')}"
    return Template(c_source.read("runtime/c/rushlight.h")).substitute(dynamic="\n".join(dynamic), **parts)


def runtime_exports(header: str) -> list[str]:
    return re.findall(r"^int (\w+)\(", header, re.MULTILINE)


def runtime_source(held: Holdings, is_dynamic: bool, machine: Machine) -> str:
    headers, chosen = Headers(), _kernels(held)
    arithmetic = arithmetic_source(sorted(held.arithmetic, key=function_name))
    backend_of = {each.name: BACKENDS.index(each.backend) for each in chosen}
    backend_of |= {LOOP: BACKENDS.index("CPU")} if LOOPS in held.parts else {}
    names = ", ".join(f'"{each}"' for each in BACKENDS)
    common = [headers.paste("kernels/base.h"), threads.support("rushlight", machine)]
    common += [_mask("RL_PARTS", (f"RL_{each.upper()}" for each in held.parts))]
    common += [headers.paste("runtime/c/extents.h"), headers.paste("runtime/c/sharing.h")]
    common += [headers.paste("runtime/c/table.h")] if is_dynamic else []
    vectorized = [
        headers.paste("kernels/vector.h") + headers.paste("kernels/loops.h") + headers.needed_by(arithmetic),
        headers.paste("runtime/c/transfers.h"),
        arithmetic,
        "#define RL_ACTIVATIONS RL_HAS_PART(RL_FUSED_ACTIVATIONS)\n" + _mask("RL_TILE_SHAPES", held.tile_shapes),
        headers.paste("runtime/c/activation.h") + headers.paste("runtime/c/loop.h"),
        *(headers.paste(each.check_header) for each in chosen),
    ]
    plain = [
        *("\n".join(_step(each, is_dynamic)) + "\n" for each in chosen),
        "\n".join(_table(backend_of) if is_dynamic else _switch(backend_of)) + "\n",
        headers.paste("runtime/c/statements.h"),
    ]
    in_header = argument_structs(chosen) if is_dynamic else []
    common = [runtime_header(held, is_dynamic, machine), *(without(in_header, each) for each in common)]
    vectorized = [without(in_header, each) for each in vectorized]
    api = f"#define RL_BACKEND_NAMES {names}\n" + headers.paste("runtime/c/api.h")
    return (
        source_in_variants(machine, common, vectorized, plain)
        + "\n"
        + api
        + instructions_definition("rushlight", machine)
    )


def _kernels(held: Holdings) -> list[Kernel[Any]]:
    return [KERNELS[name] for name in sorted(held.kernels)]


def _mask(name: str, bits: Iterable[str]) -> str:
    return f"#define {name} (0" + "".join(f" \\\n    | {each}" for each in sorted(bits)) + ")\n"


def _step(kernel: Kernel[Any], is_dynamic: bool) -> list[str]:
    name, fields = kernel.name, dict(enumerate(kernel.fields))
    pointers = sum(1 << place for place, each in fields.items() if each.is_pointer or each.type == "rl_activation_id")
    exempt = pointers | sum(1 << place for place, each in fields.items() if each.type == "rl_real")
    scratch = next((place for place, each in fields.items() if each.name == kernel.scratch), -1)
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


def _switch(backend_of: Mapping[str, int]) -> list[str]:
    """Calls are direct, so what no case reaches is dropped."""
    cases = []
    for name, backend in backend_of.items():
        body = [f"if (backend != {backend}) break;", f"{name}_step(m, work);", "return;"]
        cases += [f"case {number_of(name)}:", *indented(body)]
    unused = "(void)name;" if cases else "(void)backend, (void)work, (void)name;"
    return block(_DISPATCH, [unused, *block("switch (kernel)", cases), "rl_fail(m, rushlight_BAD_KERNEL);"])


def _table(backend_of: Mapping[str, int]) -> Iterator[str]:
    yield "static const rl_table_row rl_table[] = {"
    yield from indented(f"{{{number_of(name)}u, {backend}, {name}_step}}," for name, backend in backend_of.items())
    yield from ("    {0, 0, NULL},", "};", "")
    is_bound = f"kernel == {number_of(BOUND_FUNCTION)} && backend == 0"
    bound = f'if ({is_bound}) rl_call_bound_function(m, name, "{BACKENDS[0]}");'
    yield from block(_DISPATCH, [bound, "else rl_look_up(m, rl_table, kernel, backend, work);"])
