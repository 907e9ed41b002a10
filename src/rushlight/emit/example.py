"""example.c: the least that a C program needs to run the library."""

from rushlight.emit.interface import Interface, Port
from rushlight.emit.template import fill
from rushlight.emit.text import indented, literal
from rushlight.ir.sizes import product, typical


def example_source(interface: Interface) -> str:
    ports = [*interface.inputs, *interface.outputs]
    tensors = [
        f"{port.c_type} *{port.identifier} = allocate({_count(port)} * sizeof({port.c_type}));" for port in ports
    ]
    tensors += [_fill(port) for port in interface.inputs if _count(port)]
    sizes = [name for port in interface.outputs for name in port.reported_sizes().values()]
    tensors += [f"size_t {name} = 0;" for name in sizes]
    prints = [line for port in interface.outputs for line in _print(port)]
    arguments = ["&context", *(str(each.example) for each in interface.dimensions), *(p.identifier for p in ports)]
    return fill(
        "example.c",
        name=interface.name,
        tensors="\n".join(indented(tensors)),
        arguments=", ".join([*arguments, *(f"&{name}" for name in sizes)]),
        entry=interface.entry,
        prints="\n".join(indented(indented(prints))),
        frees="\n".join(indented(f"free({port.identifier});" for port in ports)),
    )


def _fill(port: Port) -> str:
    made_up = f"({port.c_type})(i % 7 + 1) / 8"
    if port.typical is not None:
        made_up = literal(repr(port.typical), port.type.dtype)
    return f"for (size_t i = 0; i < {_count(port)}; i++) {port.identifier}[i] = {made_up};"


def _count(port: Port) -> int:
    return typical(product(port.c_shape()))


def _print(port: Port) -> list[str]:
    reported = port.reported_sizes()
    fixed = typical(product(size for axis, size in enumerate(port.c_shape()) if axis not in reported))
    count = " * ".join([*reported.values(), str(fixed)])
    return [
        f'printf("{port.identifier}:");',
        f'for (long i = 0; i < (long)({count}) && i < 8; i++) printf(" %g", (double){port.identifier}[i]);',
        f'puts({count} > 8 ? " ..." : "");',
    ]
