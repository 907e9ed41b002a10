"""An example of calling the library from Java or Kotlin, as an Android app does."""

import re

from rushlight.emit.companions.example import typical_count
from rushlight.emit.companions.templates import fill, read
from rushlight.emit.interface import Interface, Port
from rushlight.emit.sizes import size_in_c
from rushlight.emit.text import indented
from rushlight.ir.sizes import Dimension, Size, product, typical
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
_ZIG_TARGETS = {"armv7": "arm-linux-eabi -mcpu=cortex_a9 -fno-unwind-tables"}  # The tables would import an unwinder.
_USE_INSTRUCTIONS = "\n    static native int useInstructions(ByteBuffer context, int instructions);\n\n"
_PREFIX = "dim_"  # of a dynamic size, whose bare name may be a keyword of Java


def example(interface: Interface, machine: Machine, embeds_weights: bool) -> dict[str, str]:
    buffers: dict[str, Size] = {each.identifier: _bytes(each) for each in interface.ports}
    buffers |= dict.fromkeys(interface.reported_sizes(), _SIZE_BYTES)
    sizes = {_PREFIX + each.name: each for each in interface.dimensions}
    return {
        "example-jni.c": _native_half(interface, machine, sizes, buffers),
        "Example.java": _java_half(interface, machine, sizes, buffers, embeds_weights),
    }


def _bytes(port: Port) -> Size:
    return product([*port.room(), port.type.dtype.itemsize])


def _native_half(interface: Interface, machine: Machine, sizes: dict[str, Dimension], buffers: dict[str, Size]) -> str:
    """Sizes are checked first, so that the bytes that follow from them cannot overflow."""
    name = interface.name
    needed = {each: re.sub(r"\(int64_t\)(?=[a-z])", _PREFIX, size_in_c(count)) for each, count in buffers.items()}
    checks = [f"if ({each} < {d.low} || {each} > {d.high}) return {name}_BAD_SIZE;" for each, d in sizes.items()]
    arguments = [f"(size_t){each}" for each in sizes]
    arguments += [f"address_of(env, {each}, {count.replace('(int64_t)', '')})" for each, count in needed.items()]
    return fill(
        "jni.c",
        name=name,
        entry=interface.entry,
        zig_target=_ZIG_TARGETS.get(machine.architecture, f"{machine.architecture}-linux-none"),
        jni=read("jni.h"),
        use_instructions=("\n" + fill("use_instructions.c", name=name)) * (machine.architecture == "aarch64"),
        size_operators=("\n" + read("size_operators.c")) * any("rl_" in each for each in needed.values()),
        parameters="".join([*(f", int64_t {each}" for each in sizes), *(f", jobject {each}" for each in buffers)]),
        range_checks="".join(f"\n    {each}" for each in checks),
        arguments="".join(f",\n        {each}" for each in arguments),
    )


def _java_half(
    interface: Interface, machine: Machine, sizes: dict[str, Dimension], buffers: dict[str, Size], embeds_weights: bool
) -> str:
    is_arm64 = machine.architecture == "aarch64"
    lines = [f"ByteBuffer {each} = allocate({typical(count)}L);" for each, count in buffers.items()]
    return fill(
        "Example.java",
        name=interface.name,
        parameters="".join([*(f", long {each}" for each in sizes), *(f", ByteBuffer {each}" for each in buffers)]),
        ask_processor=(_USE_INSTRUCTIONS + read("AskProcessor.java")) * is_arm64,
        use_instructions="\n        check(useInstructions(context, instructions()));" * is_arm64,
        weights="null" if embeds_weights else f'map("{interface.name}.weights")',
        tensors="\n".join(indented(indented([*lines, *map(_fill, interface.inputs)]))),
        arguments="".join(f", {each}" for each in (*(size.example for size in sizes.values()), *buffers)),
        prints="\n".join(indented(indented(_print(port) for port in interface.outputs if typical_count(port)))),
    )


def _fill(port: Port) -> str:
    method, cast = _JAVA_TYPES[port.c_type]
    value = "(i % 7 + 1) / 8.0" if port.typical is None else f"{port.typical}L"
    return f"for (int i = 0; i < {typical_count(port)}; i++) {port.identifier}.put{method}(({cast}) ({value}));"


def _print(port: Port) -> str:
    method, _ = _JAVA_TYPES[port.c_type]
    return f'System.out.println("{port.identifier} starts with " + {port.identifier}.get{method}(0));'
