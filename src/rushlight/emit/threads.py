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
    if not machine.has_threads:
        return "#define RL_HAS_THREADS 0\n#define RL_THREADS(context) NULL\ntypedef void rl_threads;\n"
    macros = "#define RL_HAS_THREADS 1\n#define RL_THREADS(context) (&(context)->threads)\n"
    typedef = f"typedef __typeof__((({name}_context *)0)->threads) rl_threads;\n"
    return macros + typedef + "\n" + c_source.read("kernels/threads.h")
