"""An example of calling the library from Java or Kotlin, as an Android app does."""

from rushlight.emit.companions.example import typical_count
from rushlight.emit.companions.templates import fill
from rushlight.emit.interface import Interface, Port
from rushlight.emit.text import indented
from rushlight.ir.sizes import product, upper_bound
from rushlight.machine.processors import Machine

# How a ByteBuffer spells each type, with a cast to it.
_JAVA_TYPES = {
    "float": ("Float", "float"),
    "double": ("Double", "double"),
    "int64_t": ("Long", "long"),
    **dict.fromkeys(("int32_t", "uint32_t"), ("Int", "int")),
    **dict.fromkeys(("int16_t", "uint16_t"), ("Short", "short")),
    **dict.fromkeys(("int8_t", "uint8_t"), ("", "byte")),
}
_SIZE_BYTES = 8
_ARMV7 = "arm-linux-eabi -mcpu=cortex_a9 -fno-unwind-tables"  # The tables would import an unwinder.


def example(interface: Interface, machine: Machine, embeds_weights: bool) -> dict[str, str]:
    buffers = {port.identifier: _most_bytes(port) for port in interface.ports}
    buffers |= dict.fromkeys(interface.reported_sizes(), _SIZE_BYTES)
    sizes = {f"size_{each.name}": each.example for each in interface.dimensions}  # A bare name may be a keyword.
    is_arm64 = machine.architecture == "aarch64"

    def on_arm64(template: str) -> str:
        return ("\n" + fill(template, name=interface.name)) * is_arm64

    native = fill(
        "jni.c",
        name=interface.name,
        entry=interface.entry,
        zig_target=_ARMV7 if machine.abi else f"{machine.architecture}-linux-none",
        use_instructions=on_arm64("use_instructions.c"),
        parameters="".join([*(f", int64_t {each}" for each in sizes), *(f", jobject {each}" for each in buffers)]),
        arguments="".join(
            [*(f",\n        (size_t){each}" for each in sizes)]
            + [f",\n        address_of(env, {each}, {count})" for each, count in buffers.items()]
        ),
    )
    lines = [f"ByteBuffer {each} = allocate({count}L);" for each, count in buffers.items()]
    java = fill(
        "Example.java",
        name=interface.name,
        parameters="".join([*(f", long {each}" for each in sizes), *(f", ByteBuffer {each}" for each in buffers)]),
        ask_processor=on_arm64("AskProcessor.java"),
        use_instructions="\n        check(useInstructions(context, instructions()));" * is_arm64,
        weights="null" if embeds_weights else f'map("{interface.name}.weights")',
        tensors="\n".join(indented(indented([*lines, *map(_fill, interface.inputs)]))),
        arguments="".join(f", {each}" for each in (*sizes.values(), *buffers)),
        prints="\n".join(indented(indented(_print(port) for port in interface.outputs if typical_count(port)))),
    )
    return {"example-jni.c": native, "Example.java": java}


def _most_bytes(port: Port) -> int:
    return upper_bound(product(port.room())) * port.type.dtype.itemsize


def _fill(port: Port) -> str:
    method, cast = _JAVA_TYPES[port.c_type]
    value = "(i % 7 + 1) / 8.0" if port.typical is None else f"{port.typical}L"
    return f"for (int i = 0; i < {typical_count(port)}; i++) {port.identifier}.put{method}(({cast}) ({value}));"


def _print(port: Port) -> str:
    method, _ = _JAVA_TYPES[port.c_type]
    return f'System.out.println("{port.identifier} starts with " + {port.identifier}.get{method}(0));'
