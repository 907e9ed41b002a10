"""The parts of a library or a runtime that let it use the caller's threads."""

from rushlight import c_source
from rushlight.emit.template import fill
from rushlight.machine.instruction_sets import InstructionSet


def has_threads(isa: InstructionSet) -> bool:
    """A microcontroller has one core, and a WebAssembly module's memory is its own."""
    return isa.name not in ("scalar", "simd128")


def context_field(isa: InstructionSet) -> str:
    return "\n" + fill("threads_field.h").rstrip() if has_threads(isa) else ""


def declaration(name: str, memory: str, isa: InstructionSet) -> str:
    """`memory` says how much each thread needs."""
    return "\n" + fill("use_threads.h", name=name, memory=memory) if has_threads(isa) else ""


def support(name: str, isa: InstructionSet) -> str:
    lines = ["#define RL_HAS_THREADS 0", "#define RL_THREADS(context) NULL", "typedef void rl_threads;", ""]
    if has_threads(isa):
        lines = ["#define RL_HAS_THREADS 1", "#define RL_THREADS(context) (&(context)->threads)"]
        lines += [
            f"typedef __typeof__((({name}_context *)0)->threads) rl_threads;",
            "",
            c_source.read("kernels/threads.h"),
        ]
    return "\n".join(lines)
