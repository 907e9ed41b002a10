"""NAME.h."""

from rushlight.emit.interface import Interface
from rushlight.emit.template import fill
from rushlight.emit.text import comment


def header_source(interface: Interface, weights_bytes: int, memory_bytes: int) -> str:
    notes = [f"{each.name}: from {each.low} to {each.high}" for each in interface.dimensions]
    for port in (*interface.inputs, *interface.outputs):
        shape = "".join(f"[{size}]".replace("**", "^").replace("*", " x ") for size in port.type.shape)
        notes.append(f"{port.identifier}: {port.c_type}{shape}")
    return fill(
        "header.h",
        name=interface.name,
        weights_bytes=weights_bytes,
        memory_bytes=memory_bytes,
        tensors="\n".join(map(comment, notes)),
        forward=interface.forward(),
    )
