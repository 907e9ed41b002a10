"""NAME.c: the header, the kernels that the steps reach, a switch over them, and the table of steps."""

from collections.abc import Iterator
from itertools import starmap

from rushlight.c_source import Headers
from rushlight.emit import threads
from rushlight.emit.expressions import as_vector, statements
from rushlight.emit.externs import extern_declarations, extern_kernel, extern_sources
from rushlight.emit.loops import nest_kernel
from rushlight.emit.step_table import StepTable
from rushlight.emit.text import block, indented
from rushlight.emit.variants import instructions_definition, source_in_variants
from rushlight.machine.processors import Machine
from rushlight.plan.nests import Nest
from rushlight.plan.signatures import CKernel
from rushlight.plan.steps import Extern


def library_source(name: str, header: str, table: StepTable, entry_points: str, machine: Machine) -> str:
    headers = Headers()
    nests = [nest_kernel(table.kernel_name(each), each) for each in table.kernels if isinstance(each, Nest)]
    externs = {table.kernel_name(each): each for each in table.kernels if isinstance(each, Extern)}
    generated = "\n\n".join([*nests, _activations(table)]) + "\n"
    common = [header, headers.paste("kernels/base.h"), threads.support(name, machine)]
    common += extern_declarations(externs.values())
    common += starmap(extern_kernel, externs.items())
    vectorized = [
        headers.paste("kernels/vector.h") + headers.paste("kernels/loops.h") + headers.needed_by(generated),
        f"#define RL_ACTIVATIONS {len(table.activations)}\n" + headers.paste("kernels/activation.h"),
        f"#define RL_TILE_SHAPES ({' | '.join(sorted(table.tile_shapes)) or 0})\n",
        *(headers.paste(each.header) for each in table.kernels if isinstance(each, CKernel)),
        generated,
    ]
    plain = ["\n".join(_dispatch(table)) + "\n", headers.paste("kernels/step_table.h")]
    kernels = source_in_variants(machine, common, vectorized, plain)
    entry_points += instructions_definition(name, machine)
    return "\n".join(
        [kernels, headers.paste("kernels/entries.h"), entry_points, *extern_sources(name, externs.values())]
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
        can_fail = not isinstance(kernel, CKernel) or kernel.can_fail
        cases.append(f"case {number}: return {call}" if can_fail else f"case {number}: {call} break;")
    yield from ("typedef union {", *indented(members), "} rl_arguments;", "")
    body = block("switch (kernel)", cases) if cases else ["(void)kernel, (void)a, (void)begin, (void)end;"]
    head = "static int rl_dispatch(rl_size kernel, const rl_arguments *a, rl_size begin, rl_size end)"
    yield from block(head, [*body, "return RL_OK;"])
