"""example.c: the least that a C program needs to run the library."""

from rushlight.emit.interface import Interface, Port
from rushlight.emit.template import fill
from rushlight.emit.text import indented, literal
from rushlight.ir.sizes import typical


def example_source(interface: Interface) -> str:
    ports = [*interface.inputs, *interface.outputs]
    tensors = [
        f"{port.c_type} *{port.identifier} = allocate({typical(port.type.count)} * sizeof({port.c_type}));"
        for port in ports
    ]
    tensors += [_fill(port) for port in interface.inputs if typical(port.type.count)]
    prints = [line for port in interface.outputs for line in _print(port)]
    arguments = ["&context", *(str(each.example) for each in interface.dimensions), *(p.identifier for p in ports)]
    return fill(
        "example.c",
        name=interface.name,
        tensors="\n".join(indented(tensors)),
        arguments=", ".join(arguments),
        prints="\n".join(indented(indented(prints))),
        frees="\n".join(indented(f"free({port.identifier});" for port in ports)),
    )


def _fill(port: Port) -> str:
    made_up = f"({port.c_type})(i % 7 + 1) / 8"
    if port.typical is not None:
        made_up = literal(repr(port.typical), port.type.dtype)
    return f"for (size_t i = 0; i < {typical(port.type.count)}; i++) {port.identifier}[i] = {made_up};"


def _print(port: Port) -> list[str]:
    count = typical(port.type.count)
    return [
        f'printf("{port.identifier}:");',
        f'for (int i = 0; i < {min(count, 8)}; i++) printf(" %g", (double){port.identifier}[i]);',
        f'printf("{" ..." * (count > 8)}\\n");',
    ]
