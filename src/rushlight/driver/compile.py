"""Plans to the files of a library."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rushlight.checksums import file_checksum
from rushlight.driver.budget import alive_at_peak, check_fits, check_ram, ram_parts
from rushlight.driver.pool import write_pool
from rushlight.emit.companions import library_companions
from rushlight.emit.embedding import embed_weights
from rushlight.emit.extension import Extension
from rushlight.emit.header import state_stack_use
from rushlight.emit.interface import Interface
from rushlight.emit.library import emit_library
from rushlight.emit.provenance import describe_uses
from rushlight.emit.variants import takes_instructions
from rushlight.ir.program import Program
from rushlight.ir.uses import Use
from rushlight.loader.files import POOL_FILE
from rushlight.loader.manifest import Manifest
from rushlight.lower.order import Compilation, lower
from rushlight.plan.steps import Extern
from rushlight.toolchain import wasm_stamp
from rushlight.toolchain.compiler import compile_library
from rushlight.toolchain.systems import WASM
from rushlight.toolchain.targets import Target


class Delivery(NamedTuple):
    embeds_weights: bool = False
    most_ram: int | None = None


def compile_program(
    entries: Sequence[tuple[Interface, Program]], target: Target, folder: Path, task: Extension | None = None
) -> Manifest:
    """For a check, so it is held to no limit and gets no examples."""
    job = lower(Compilation({interface.entry: program for interface, program in entries}, target.machine))
    return compile_plans([interface for interface, _ in entries], job, target, folder, task=task)


def compile_plans(
    interfaces: Sequence[Interface],
    job: Compilation,
    target: Target,
    folder: Path,
    uses: Sequence[Use] = (),
    delivery: Delivery | None = None,
    task: Extension | None = None,
) -> Manifest:
    """Writes every file but the manifest, which it returns. It lists `uses` beside those that were compiled."""
    embeds_weights = bool(delivery and delivery.embeds_weights)
    name, reset, steps = interfaces[0].name, job.reset, [step for plan in job.plans.values() for step in plan.steps]
    plans = [(interface, job.plans[interface.entry]) for interface in interfaces]
    emitted = emit_library(plans, target.machine, folder, reset, embeds_weights, task, job.generator)
    described = {interface.entry: describe_entry(interface, job.programs[interface.entry]) for interface in interfaces}
    manifest: Manifest = {
        "name": name,
        "target": target.description(),
        "fingerprint": emitted.fingerprint.hex(),
        "embeds_weights": embeds_weights,
        "weights_bytes": emitted.weights_bytes,
        **({} if embeds_weights else {"weights_crc32": emitted.weights_checksum}),
        "memory_bytes": emitted.memory_bytes,
        "thread_bytes": emitted.thread_bytes,
        "tensor_bytes": max(interface.most_bytes() for interface in interfaces),
        "state_bytes": sum(view.count * view.dtype.itemsize for view in reset.state),
        "entries": {entry: each | {"steps": emitted.steps[entry]} for entry, each in described.items()},
        "reset_steps": emitted.steps.get("reset", []),
        "operators": describe_uses(uses, emitted.symbols),
        "buffers": emitted.buffers,
        **({"task": task.description} if task else {}),
        **({"has_noise": True} if job.generator else {}),
    }
    if delivery:
        check_fits(target, emitted.weights_bytes, ram_parts(manifest), steps, alive_at_peak(manifest))
    if embeds_weights:
        embed_weights(folder, name)
    options = {"use_threads": target.machine.has_threads, "use_instructions": takes_instructions(target.machine)}
    functions = [*filter(options.get, options), *manifest["entries"], *(task.description["functions"] if task else ())]
    exports = [f"{name}_{each}" for each in ("init", "reset", *["seed"] * bool(job.generator), *functions)]
    manifest |= compile_sources(folder, name, target, exports, any(isinstance(step.kernel, Extern) for step in steps))
    manifest["code_bytes"] -= emitted.weights_bytes * embeds_weights
    if delivery and delivery.most_ram is not None:
        check_ram(ram_parts(manifest), delivery.most_ram, alive_at_peak(manifest))
    if delivery:
        write_files(folder, library_companions(interfaces, target, manifest, task))
    return manifest


def write_files(folder: Path, texts: Mapping[str, str]) -> None:
    for file, text in texts.items():
        (folder / file).write_bytes(text.encode())


def compile_sources(folder: Path, name: str, target: Target, exports: Sequence[str], may_import: bool) -> Manifest:
    """Returns what the manifest says of the result."""
    code_bytes, stack_bytes = compile_library(folder, name, target, exports, may_import)
    write_pool(folder, target)
    binaries = {f"lib{name}.a", POOL_FILE, *(target.library_of(name, each) for each in target.machine.variants)}
    checksums = {
        path.name: {"bytes": path.stat().st_size, "crc32": file_checksum(path)}
        for path in sorted(folder.iterdir())
        if path.name in binaries
    }
    described: Manifest = {"code_bytes": code_bytes, "checksums": checksums}
    if target.system is WASM:
        modules = [target.library_of(name, variant) for variant in target.machine.variants]
        described["wasm_crc32"] = {file: wasm_stamp.checksum((folder / file).read_bytes()) for file in modules}
    if stack_bytes is not None:
        state_stack_use(folder / f"{name}.h", stack_bytes)
        described["stack_bytes"] = stack_bytes
    return described


def describe_entry(interface: Interface, program: Program) -> dict[str, object]:
    return {
        "dimensions": [
            {"name": each.name, "min": each.low, "max": each.high, "example": each.example}
            for each in interface.dimensions
        ],
        "inputs": [port.description() for port in interface.inputs],
        "outputs": [port.description() for port in interface.outputs],
        "input_structure": program.input_structure,
        "output_structure": program.output_structure,
    }
