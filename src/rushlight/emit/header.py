"""NAME.h."""

from collections.abc import Sequence
from pathlib import Path

from rushlight.emit import seeding, threads
from rushlight.emit.extension import CONTEXT_FIELDS, Extension, named
from rushlight.emit.interface import Interface
from rushlight.emit.template import fill
from rushlight.emit.text import comment
from rushlight.emit.variants import instructions_declaration, variant_field
from rushlight.machine.processors import Machine

_EMBEDDED = "\n   This library holds its weights, so pass NULL and 0 for them."
_TASKS_OWN = "/* The task calls the entries below by itself. They may differ in another release. */\n"
_INCLUDES = "#include <stdint.h>\n"


def header_source(
    interfaces: Sequence[Interface],
    machine: Machine,
    weights_checksum: int | None,
    task: Extension | None,
    has_noise: bool,
    **sizes: int,
) -> str:
    """Weights that the library embeds have no checksum."""
    name = interfaces[0].name
    return fill(
        "header.h",
        name=name,
        **sizes,
        threads=threads.context_field(machine),
        seed=seeding.declaration(name) * has_noise,
        use_threads=threads.declaration(name, f"{name}_THREAD_BYTES", machine),
        use_instructions=instructions_declaration(name, machine),
        level=variant_field(machine),
        task_fields=CONTEXT_FIELDS if task else "",
        task=f"\n{named(task.declarations, name)}\n\n{_TASKS_OWN}" if task else "",
        embedded=_EMBEDDED * (weights_checksum is None),
        verify_weights="" if weights_checksum is None else _verification(name, weights_checksum),
        entries="\n\n".join(map(_declaration, interfaces)),
    )


def _verification(name: str, checksum: int) -> str:
    """It is all in the header, so a program that does not call it pays nothing."""
    return f"\n{fill('crc32.h')}\n{fill('verify_weights.h', name=name, checksum=f'{checksum:#010x}')}"


def state_stack_use(header: Path, stack_bytes: int) -> None:
    """Only the compiled code can tell it, so it is added to the finished header."""
    note = comment(f"The most stack that a call into lib{header.stem}.a takes. Leave room for interrupts as well.")
    stated = f"{_INCLUDES}\n{note}\n#define {header.stem}_STACK_BYTES ((size_t){stack_bytes})\n"
    header.write_bytes(header.read_bytes().replace(_INCLUDES.encode(), stated.encode(), 1))


def _declaration(interface: Interface) -> str:
    notes = [f"{each.name}: from {each.low} to {each.high}" for each in interface.dimensions]
    for port in interface.ports:
        shape = "".join(f"[{size}]".replace("**", "^").replace("*", " x ") for size in port.c_shape())
        notes.append(f"{port.identifier}: {'room for ' * bool(port.reported_sizes())}{port.c_type}{shape}")
        notes += [f"{name}: gets the real size of its axis {axis}" for axis, name in port.reported_sizes().items()]
    return "\n".join([*map(comment, notes), f"{interface.prototype()};"])
