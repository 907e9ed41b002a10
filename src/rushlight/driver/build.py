"""A model to a checked folder."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rushlight import host, progress
from rushlight.capture.eager import oracle_name, tensors_in
from rushlight.check.trials import Entries
from rushlight.check.verdict import Model, Verdict, check_variants
from rushlight.driver.budget import check_parameters, parse_ram_budget
from rushlight.driver.compile import Delivery, compile_plans, compile_program
from rushlight.driver.entries import trace_entries
from rushlight.driver.publish import check_folder, publish, staging, writing_to
from rushlight.driver.task import note_task, task_request, trace_task
from rushlight.driver.trace import ONE_THREAD_AT_A_TIME, trace_through
from rushlight.emit.extension import Extension
from rushlight.emit.interface import Interface, interface_of
from rushlight.emit.text import check_name
from rushlight.errors import Error, Note, reporting_lack_of_memory
from rushlight.heap import collect_garbage
from rushlight.ir.binding import imported_functions
from rushlight.ir.nodes import ENTRY
from rushlight.ir.program import Program
from rushlight.ir.uses import Use
from rushlight.loader.contexts import UnrunnableContext
from rushlight.loader.library import Library
from rushlight.loader.manifest import Manifest
from rushlight.lower.order import Compilation, lower, uses_integers
from rushlight.passes.order import STRUCTURE, optimize
from rushlight.quantize.options import Quantization, quantization_of
from rushlight.tasks.task import Task
from rushlight.toolchain.emulators import obstacle_to_running
from rushlight.toolchain.targets import Target, described_target, find_target


@reporting_lack_of_memory()
def build(
    model_or_program: Any,
    inputs: Any = None,
    out: str | os.PathLike[str] | None = None,
    name: str = "model",
    target: str = "native",
    dynamic_shapes: Any = None,
    entries: Mapping[str, Any] | None = None,
    quantize: str | None = None,
    calibration: Any = None,
    keep_float: Iterable[str] | None = None,
    embed_weights: bool = False,
    max_ram: int | str | None = None,
    max_error: float | None = None,
    task: str | None = None,
    context: int | None = None,
    token_ids: bool = False,
) -> Library:
    """Compiles a model into the folder `out`, checks it against PyTorch, and loads it.

    With no `out`, the library lives only as long as the object that is returned. `entries` gives example inputs for
    further methods of the model, by name. `quantize` is "int8", "int4" or "float16"; `calibration` is batches of
    typical inputs; `keep_float` names the modules that are left as they are; and `max_error` limits the cost.
    `embed_weights` puts the weights inside the library, and `max_ram` refuses a model that needs more RAM.
    `task` builds the whole task of an "hf:" model, with its `context`; with `token_ids` it has no tokenizer.
    """
    quantization = quantization_of(quantize, calibration, keep_float, max_error)
    delivery = Delivery(bool(embed_weights), parse_ram_budget(max_ram))
    chosen = check_options(None if out is None else Path(out), name, target)
    check_parameters(len(tensors_in(inputs)), chosen)
    own_inputs = any(each is not None for each in (inputs, entries, dynamic_shapes))
    request = task_request(model_or_program, task, context, token_ids, own_inputs)
    with (
        ONE_THREAD_AT_A_TIME,
        progress.shown(in_logs=False),
        tempfile.TemporaryDirectory(prefix="rushlight-") as scratch,
    ):
        if request:
            whole, programs, quantization = trace_task(request, chosen, quantization)
        else:
            progress.begin("Tracing")
            whole, programs = None, trace_all(model_or_program, inputs, entries, dynamic_shapes)
            note_task(model_or_program)
        if (obstacle := why_not_runnable(programs, chosen)) and (out is None or not chosen.label):
            advice = "Give `out` to build it" if chosen.label else "`rushlight build` can still build it"
            advice += ", and so can this call with `out` and a target such as linux-x86_64" * (not chosen.label)
            raise Error(f"the library could not be loaded, as {obstacle}. {advice}")
        folder = Path(scratch if out is None else out)
        manifest, verdict = build_folder(programs, folder, name, chosen, quantization, delivery, whole)
    if verdict.obstacle:
        warnings.warn(f"the library was built and not run, as {verdict.obstacle}", Note, stacklevel=2)
    return verdict.library or Library(folder, manifest, context=UnrunnableContext(manifest, verdict.obstacle or ""))


def trace_all(model: Any, inputs: Any, entries: Any, dynamic_shapes: Any) -> dict[str, Program]:
    if entries is None:
        return {ENTRY: trace_through(STRUCTURE, model, inputs, dynamic_shapes)}
    return trace_entries(model, inputs, entries, dynamic_shapes)


def why_not_runnable(programs: Mapping[str, Program], target: Target) -> str | None:
    """Why a library could not be loaded, and so not be checked either."""
    if obstacle := obstacle_to_running(target):
        return obstacle
    imported = [name for program in programs.values() for name in imported_functions(program)]
    if imported and not target.runs_here():
        return f"it imports {', '.join(imported)}: give bind the source"
    if missing := [name for name in imported if not host.c_function(name)]:
        return f"it imports {', '.join(missing)}: give bind the source, or load its library with ctypes.RTLD_GLOBAL"
    return None


def check_options(folder: Path | None, name: str, target: str) -> Target:
    """What can be refused before the slow work starts."""
    check_name(name)
    chosen = find_target(target)
    if folder is not None:
        with writing_to(folder):
            check_folder(folder, name, chosen.system)
    return chosen


def build_folder(
    programs: Mapping[str, Program],
    folder: Path,
    name: str,
    target: Target,
    quantization: Quantization | None = None,
    delivery: Delivery | None = None,
    task: Task | None = None,
) -> tuple[Manifest, Verdict]:
    """The folder changes only once the library has passed its check. One that cannot run here goes unchecked."""
    interfaces = interfaces_of(programs, name)
    check_parameters(max(len(each.parameters()) for each in interfaces.values()), target)
    with writing_to(folder), staging(folder) as stage:
        progress.begin("Optimizing")
        optimized, uses = dict[str, Program](), list[Use]()
        for entry, program in programs.items():
            optimized[entry], held = optimize(program)
            uses += held
        target = target.serving(uses_integers(optimized, quantization))
        progress.begin("Quantizing" if quantization else "Planning")
        job = lower(Compilation(optimized, target.machine, quantization, programs))
        progress.begin("Compiling")
        model = Model(programs, optimized, interfaces, job.programs, bool(job.report), task.check if task else None)
        extension = task.extension if task else None
        manifest = compile_plans([*interfaces.values()], job, target, stage, uses, delivery or Delivery(), extension)
        manifest |= job.report
        del job  # Its plans hold the packed weights.
        collect_garbage(manifest["weights_bytes"])
        if not why_not_runnable(programs, target):
            progress.begin(f"Checking against {oracle_name(programs)}")
        verdict = _checked(model, stage, manifest)
        if verdict.obstacle and target.label:
            progress.begin("Checking the same model on this machine")
            verdict.stand_in_error = _stand_in_error(model, extension)
        manifest["error"] = verdict.error
        publish(stage, folder, manifest)
    return manifest, verdict


def _checked(model: Model, stage: Path, manifest: Manifest) -> Verdict:
    """The library is opened on its stage. Once it is published, another build may replace it."""
    target = described_target(manifest["target"])
    if obstacle := why_not_runnable(model.traced, target):
        return Verdict(obstacle=obstacle)

    def opened(variant: Target) -> Library:
        return Library(stage, manifest, variant=variant.machine.isa.name)

    return check_variants(model, target, manifest["memory_bytes"], opened, _built)


def _stand_in_error(model: Model, extension: Extension | None) -> float | None:
    """That shows no fault of the target's code, but it shows a model that did not trace as it runs."""
    if why_not_runnable(model.traced, native := find_target("native")):
        return None
    with tempfile.TemporaryDirectory(prefix="rushlight-") as scratch:
        return _checked(model, Path(scratch), compile_program(model.entries, native, Path(scratch), extension)).error


def _built(target: Target, entries: Entries, folder: Path) -> Library:
    manifest = compile_program(entries, target, folder)
    collect_garbage(manifest["weights_bytes"])
    return Library(folder, manifest)


def interfaces_of(programs: Mapping[str, Program], name: str) -> dict[str, Interface]:
    if any(program.examples is None for program in programs.values()):
        raise Error("there are no example inputs to check the library on: pass inputs=(x, ...), or export with them")
    if "seed" in programs and any(program.has_noise for program in programs.values()):
        raise Error("the entry 'seed' is taken, as the model has random operators: give the method another name")
    return {entry: interface_of(program, name, entry) for entry, program in programs.items()}
