"""NAME.h."""

from collections.abc import Sequence

from rushlight.emit.interface import Interface
from rushlight.emit.template import fill
from rushlight.emit.text import comment


def header_source(interfaces: Sequence[Interface], weights_bytes: int, memory_bytes: int) -> str:
    entries = "\n\n".join(map(_declaration, interfaces))
    return fill(
        "header.h", name=interfaces[0].name, weights_bytes=weights_bytes, memory_bytes=memory_bytes, entries=entries
    )


def _declaration(interface: Interface) -> str:
    notes = [f"{each.name}: from {each.low} to {each.high}" for each in interface.dimensions]
    for port in (*interface.inputs, *interface.outputs):
        shape = "".join(f"[{size}]".replace("**", "^").replace("*", " x ") for size in port.c_shape())
        notes.append(f"{port.identifier}: {'room for ' * bool(port.reported_sizes())}{port.c_type}{shape}")
        notes += [f"{name}: gets the real size of its axis {axis}" for axis, name in port.reported_sizes().items()]
    return "\n".join([*map(comment, notes), f"{interface.prototype()};"])
