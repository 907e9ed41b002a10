"""The parts of a library or a runtime that let it use the caller's threads."""

from rushlight import c_source
from rushlight.emit.template import fill
from rushlight.machine.processors import Machine


def context_field(machine: Machine) -> str:
    return "\n" + fill("threads_field.h").rstrip() if machine.has_threads else ""


def declaration(name: str, memory: str, machine: Machine) -> str:
    """`memory` says how much each thread needs."""
    return "\n" + fill("use_threads.h", name=name, memory=memory) if machine.has_threads else ""


def support(name: str, machine: Machine) -> str:
    lines = ["#define RL_HAS_THREADS 0", "#define RL_THREADS(context) NULL", "typedef void rl_threads;", ""]
    if machine.has_threads:
        lines = ["#define RL_HAS_THREADS 1", "#define RL_THREADS(context) (&(context)->threads)"]
        lines += [
            f"typedef __typeof__((({name}_context *)0)->threads) rl_threads;",
            "",
            c_source.read("kernels/threads.h"),
        ]
    return "\n".join(lines)
