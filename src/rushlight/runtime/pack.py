"""A model to a checked model file, for a shared runtime."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from rushlight import progress
from rushlight.check.trials import Entries
from rushlight.check.verdict import Model, Verdict, check_variants
from rushlight.driver.budget import check_fits
from rushlight.driver.build import interfaces_of, trace_all
from rushlight.driver.compile import describe_entry
from rushlight.driver.publish import writing_to
from rushlight.driver.trace import ONE_THREAD_AT_A_TIME
from rushlight.emit.interface import Interface
from rushlight.errors import Error, reporting_lack_of_memory
from rushlight.heap import collect_garbage
from rushlight.ir.program import Program
from rushlight.loader.folder import reading
from rushlight.loader.library import Library
from rushlight.loader.manifest import RUNTIME, Manifest
from rushlight.lower.order import Compilation, lower
from rushlight.model_file import MAGIC, read_header
from rushlight.plan.signatures import CKernel
from rushlight.plan.steps import Extern, Step
from rushlight.quantize.options import Quantization, quantization_of
from rushlight.runtime.emit.model_file import write_model_file
from rushlight.runtime.emit.steps import packed_step
from rushlight.runtime.exact import extend_for_probes
from rushlight.runtime.missing_operators import require_kernels
from rushlight.runtime.planning import optimized_for, plans_of, steps_of
from rushlight.runtime.seeding import SEEDING
from rushlight.toolchain.targets import Target, described_target

_RESETTING = Interface(RUNTIME, [], [], [], "reset")


class Packed(NamedTuple):
    verdict: Verdict
    target: Target
    quantization: Mapping[str, Any] | None
    sparse: Sequence[str]


@reporting_lack_of_memory()
def pack(
    model_or_program: Any,
    inputs: Any = None,
    *,
    runtime: str | os.PathLike[str],
    out: str | os.PathLike[str],
    dynamic_shapes: Any = None,
    entries: Mapping[str, Any] | None = None,
    quantize: str | None = None,
    calibration: Any = None,
    keep_float: Iterable[str] | None = None,
    max_error: float | None = None,
) -> Library | None:
    """Writes a model file for the shared runtime in the folder `runtime`, checks it against PyTorch, and loads it.

    It gives None for one that can neither run here nor be emulated. The other arguments are those of `build`.
    """
    quantization = quantization_of(quantize, calibration, keep_float, max_error)
    check_options(Path(runtime), Path(out))
    with ONE_THREAD_AT_A_TIME:
        programs = trace_all(model_or_program, inputs, entries, dynamic_shapes)
        return pack_file(programs, Path(runtime), Path(out), quantization=quantization).verdict.library


def check_options(runtime: Path, path: Path) -> Manifest:
    """What can be refused before the slow work starts."""
    with reading(runtime) as manifest:
        if "runtime" not in manifest:
            raise Error(f"{runtime} is one model's own library: give a folder that `rushlight runtime` wrote")
    with writing_to(path):
        if path.exists():
            with path.open("rb") as file:
                if not MAGIC.startswith(file.read(len(MAGIC))):
                    raise Error(f"{path} is not a model file, and will not be overwritten: choose another name")
    return manifest


def pack_file(
    programs: Mapping[str, Program],
    runtime: Path,
    path: Path,
    quantization: Quantization | None = None,
) -> Packed:
    """The file changes only once the new one has passed its check."""
    manifest, interfaces = check_options(runtime, path), interfaces_of(programs, RUNTIME)
    progress.begin("Optimizing")
    target, held = described_target(manifest["target"]), manifest["runtime"]
    machine = replace(target.machine, held_kernels=frozenset(held["kernels"]), cuts_finely="cuts_finely" in held)
    optimized = optimized_for(machine, programs)
    progress.begin("Quantizing" if quantization else "Planning")
    job = lower(Compilation(optimized, machine, quantization, programs))
    progress.begin("Packing")
    model, report = Model(programs, optimized, interfaces, job.programs, bool(job.report)), job.report

    def opened(folder: Path, file: Path, variant: Target) -> Library:
        with reading(folder) as current:
            return Library(folder, current, model=file, variant=variant.machine.isa.name)

    def again(variant: Target, probed: Entries, scratch: Path) -> Library:
        probes = lower(Compilation({interface.entry: program for interface, program in probed}, machine))
        folder, extended = runtime, manifest
        if held.get("exact") or "CPU" not in held["backends"]:
            folder = scratch / "runtime"
            extended = extend_for_probes(steps_of(probes), held, folder, target)
        _write(scratch / "probes.model", probed, probes, extended, folder)
        return opened(folder, scratch / "probes.model", variant)

    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".rushlight-", dir=path.parent) as scratch:
            steps = _write(staged := Path(scratch, path.name), model.entries, job, manifest, runtime)
            del job  # Its plans hold the packed weights.
            header, tensor_bytes = read_header(staged), max(each.most_bytes() for each in interfaces.values())
            check_fits(target, header.size, {"workspace": header.workspace_bytes, "tensors": tensor_bytes}, steps)
            if bound := [step.operator for step in steps if isinstance(step.kernel, Extern)]:
                verdict = Verdict(obstacle=f"the application must supply {bound[0]}")
            else:
                progress.begin("Checking against PyTorch")
                collect_garbage(header.size)
                verdict = check_variants(model, target, header.workspace_bytes, partial(opened, runtime, staged), again)
            staged.replace(path)
    tuned = ((step.kernel, step.span) for step in steps if isinstance(step.kernel, CKernel))
    sparse = dict.fromkeys(span.module for kernel, span in tuned if kernel.backend == "SparseCPU")
    return Packed(verdict, target, report.get("quantization"), list(sparse))


def _write(path: Path, entries: Entries, job: Compilation, manifest: Manifest, runtime: Path) -> list[Step]:
    interfaces = {each.entry: each for each in (_RESETTING, SEEDING, *(interface for interface, _ in entries))}
    plans = [(interfaces[entry], plan) for entry, plan in plans_of(job).items()]
    steps = [step for _, plan in plans for step in plan.steps]
    packed = {id(step): packed_step(step, manifest["runtime"]["arithmetic"]) for step in steps}
    require_kernels([(step, packed[id(step)]) for step in steps], manifest["runtime"], runtime)
    described = {interface.entry: describe_entry(interface, program) for interface, program in entries}
    noise = {"has_noise": True} if job.generator else {}
    write_model_file(path, plans, packed, {"entries": described, **noise, **job.report})
    return steps
