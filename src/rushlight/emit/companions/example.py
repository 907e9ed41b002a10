"""example.c: the least that a C program needs to run the library."""

from rushlight.emit.companions.templates import fill
from rushlight.emit.interface import Interface, Port
from rushlight.emit.text import indented, literal
from rushlight.ir.sizes import product, typical
from rushlight.toolchain.boards import board_of
from rushlight.toolchain.monitor import SOURCES
from rushlight.toolchain.systems import Format
from rushlight.toolchain.targets import Target

_READ_WEIGHTS = """\
    FILE *file = fopen("{name}.weights", "rb");
    if (!file) {{
        perror("{name}.weights");
        return 1;
    }}
    void *weights = allocate({name}_WEIGHTS_BYTES);
    size_t weights_bytes = fread(weights, 1, {name}_WEIGHTS_BYTES, file);
    fclose(file);"""
_NO_WEIGHTS = "    void *weights = NULL; /* They are in the library. */\n    size_t weights_bytes = 0;"
_USE_INSTRUCTIONS = "\n    if (status == {name}_OK) status = {name}_use_instructions(&context, instructions());"
_WEIGHTS_IN_FLASH = """\
/* The weights stay in flash. */
extern const char weights[];
__asm__(".pushsection .rodata.weights, \\"a\\"\\n.balign 8\\nweights: .incbin \\"{name}.weights\\"\\n.popsection");"""
_NO_WEIGHTS_IN_FLASH = "static const void *const weights = NULL; /* They are in the library, and so in flash. */"


def program(interface: Interface, target: Target, embeds_weights: bool) -> dict[str, str]:
    ports = interface.ports
    tensors = [
        f"{port.c_type} *{port.identifier} = allocate({typical_count(port)} * sizeof({port.c_type}));" for port in ports
    ]
    asks_apple = target.system.format is Format.MACH_O and target.architecture == "aarch64"
    text = fill(
        "example.c",
        **_call(interface),
        ask_processor=("\n" + fill("ask_apple.c", name=interface.name)) * asks_apple,
        use_instructions=_USE_INSTRUCTIONS.format(name=interface.name) * asks_apple,
        weights=_NO_WEIGHTS if embeds_weights else _READ_WEIGHTS.format(name=interface.name),
        tensors="\n".join(indented([*tensors, *_fills(interface)])),
        prints=_prints(interface, 'printf("{}");', 'printf(" %g", (double){});'),
        frees="\n".join(indented(f"free({port.identifier});" for port in ports)),
    )
    return {"example.c": text}


def firmware(interface: Interface, target: Target, embeds_weights: bool) -> dict[str, str]:
    ports, board = interface.ports, board_of(target.machine)
    text = fill(
        "firmware.c",
        **_call(interface),
        compiler_options=f"-target thumb-freestanding-{target.machine.abi} -mcpu={board.zig_cpu}",
        qemu_options=board.qemu_options,
        board=(SOURCES / "board.h").read_text(encoding="utf-8"),
        weights=_NO_WEIGHTS_IN_FLASH if embeds_weights else _WEIGHTS_IN_FLASH.format(name=interface.name),
        tensors="\n".join(f"static {port.c_type} {port.identifier}[{typical_count(port) or 1}];" for port in ports),
        fills="\n".join(indented(_fills(interface))),
        prints=_prints(interface, 'print("{}");', "print_number((float){});"),
    )
    return {"example.c": text, "example.ld": board.linker_script()}


def typical_count(port: Port) -> int:
    return typical(product(port.c_shape()))


def _call(interface: Interface) -> dict[str, str]:
    arguments = ["&context", *(str(each.example) for each in interface.dimensions)]
    arguments += [port.identifier for port in interface.ports]
    arguments += [f"&{name}" for name in interface.reported_sizes()]
    return {"name": interface.name, "entry": interface.entry, "arguments": ", ".join(arguments)}


def _fills(interface: Interface) -> list[str]:
    fills = [_fill(port) for port in interface.inputs if typical_count(port)]
    return fills + [f"size_t {name} = 0;" for name in interface.reported_sizes()]


def _fill(port: Port) -> str:
    made_up = f"({port.c_type})(i % 7 + 1) / 8"
    if port.typical is not None:
        made_up = literal(repr(port.typical), port.type.dtype)
    return f"for (size_t i = 0; i < {typical_count(port)}; i++) {port.identifier}[i] = {made_up};"


def _prints(interface: Interface, print_text: str, print_number: str) -> str:
    lines = []
    for port in interface.outputs:
        reported = port.reported_sizes()
        fixed = typical(product(size for axis, size in enumerate(port.c_shape()) if axis not in reported))
        count = " * ".join([*reported.values(), str(fixed)])
        lines += [
            print_text.format(f"{port.identifier}:"),
            f"for (long i = 0; i < (long)({count}) && i < 8; i++) " + print_number.format(f"{port.identifier}[i]"),
            f"if ({count} > 8) " + print_text.format(" ..."),
            print_text.format("\\n"),
        ]
    return "\n".join(indented(indented(lines)))
