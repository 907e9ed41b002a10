"""A model to the steps that it would have on a shared runtime."""

from collections.abc import Collection
from dataclasses import replace

from rushlight.ir.program import Programs
from rushlight.kernels.attention import ATTENTIONS
from rushlight.kernels.registry import KERNELS
from rushlight.lower.order import Compilation, lower
from rushlight.machine.processors import Machine
from rushlight.passes.order import OPTIMIZE, run_passes
from rushlight.plan.steps import Plan, Step
from rushlight.quantize.options import Quantization
from rushlight.runtime.seeding import SEEDING, reset_with_seed, seeding_plan
from rushlight.toolchain.targets import Target


def kernels_of(backends: Collection[str]) -> set[str]:
    """All that a shared runtime can hold."""
    return {name for name, each in KERNELS.items() if each.backend in backends and not each.has_parts}


def target_holding(kernels: Collection[str], target: Target) -> Target:
    target = target.serving(any(KERNELS[name].backend == "QuantizedCPU" for name in kernels))
    return replace(target, machine=replace(target.machine, held_kernels=frozenset(kernels)))


def optimized_for(machine: Machine, programs: Programs) -> Programs:
    """A runtime that was selected for products and a softmax need not have an attention kernel."""
    has_attention = any(machine.holds(each.name) for each in ATTENTIONS.kernels)
    passes = {name: run for name, run in OPTIMIZE.items() if name != "fuse-attention" or has_attention}
    return {entry: run_passes(program, passes) for entry, program in programs.items()}


def plans_of(job: Compilation) -> dict[str, Plan]:
    """Those of the model's own entries, and of the ones that every model file has."""
    if job.generator:
        return {**job.plans, "reset": reset_with_seed(job), SEEDING.entry: seeding_plan(job)}
    return {**job.plans, "reset": job.reset}


def steps_of(job: Compilation) -> list[Step]:
    return [step for plan in plans_of(job).values() for step in plan.steps]


def steps_on(machine: Machine, programs: Programs, quantization: Quantization | None) -> list[Step]:
    return steps_of(lower(Compilation(optimized_for(machine, programs), machine, quantization, programs)))
