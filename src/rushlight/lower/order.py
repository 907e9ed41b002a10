"""Every pass from optimized programs to Plans, in the order in which they run. passes/order.py has those before."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rushlight.errors import Note
from rushlight.ir.noise.generator import DRAWS, SEED
from rushlight.ir.program import Programs
from rushlight.lower.calls import choose_kernels
from rushlight.lower.microcontroller.encoding import encode_in_loops
from rushlight.lower.microcontroller.overlaps import overlap_results
from rushlight.lower.microcontroller.strips import run_in_strips
from rushlight.lower.residuals import reuse_residuals
from rushlight.lower.state import plan_state
from rushlight.lower.strips import fuse_strips
from rushlight.lower.transposes import block_transposes
from rushlight.machine.processors import Machine
from rushlight.plan.steps import Plan
from rushlight.plan.views import View
from rushlight.quantize.given import as_given, comes_quantized
from rushlight.quantize.options import Quantization
from rushlight.quantize.steps import quantized


@dataclass(frozen=True)
class Compilation:
    """All the entries of one model, on their way to one machine. Quantization needs them as they were `traced`."""

    programs: Programs
    machine: Machine
    quantization: Quantization | None = None
    traced: Programs = field(default_factory=dict)
    report: Mapping[str, Any] = field(default_factory=dict)  # what the manifest says of quantization
    plans: Mapping[str, Plan] = field(default_factory=dict)
    reset: Plan = field(default_factory=lambda: Plan([], [], []))  # gives the state its initial values
    generator: Sequence[View] = ()  # the seed and the count of draws, if there is noise


def uses_integers(programs: Programs, quantization: Quantization | None) -> bool:
    """Whether optimized programs will want instructions that only help integers."""
    return quantization.mode != "float16" if quantization else comes_quantized(programs)


def _quantize(job: Compilation) -> Compilation:
    if job.quantization:
        if comes_quantized(job.programs):
            warnings.warn(
                Note("the model is already quantized: leave out quantize to keep its own scales"), stacklevel=1
            )
        programs, report = quantized(job.traced, job.programs, job.quantization, job.machine)
    elif job.traced and comes_quantized(job.programs):
        programs, report = as_given(job.traced, job.programs, job.machine)
    else:
        return job
    return replace(job, programs=programs, report=report)


def _choose_kernels(job: Compilation) -> Compilation:
    programs, derived = job.programs.values(), dict[Hashable, View]()
    changing = {each for program in programs for each in (*program.updates, *program.shared_state)}
    initial = {name: weight for each in programs for name, weight in each.weights.items() if name in changing}
    state, reset = plan_state(initial, job.machine)
    plans = {entry: choose_kernels(each, job.machine, state, derived) for entry, each in job.programs.items()}
    return replace(job, plans=plans, reset=reset, generator=[state[name] for name in (SEED, DRAWS) if name in state])


def _on_each(rewrite: Callable[[Plan, Machine], Plan]) -> Callable[[Compilation], Compilation]:
    return lambda job: replace(job, plans={entry: rewrite(plan, job.machine) for entry, plan in job.plans.items()})


LOWER: dict[str, Callable[[Compilation], Compilation]] = {
    "quantize": _quantize,
    "choose-kernels": _choose_kernels,
    "block-transposes": _on_each(block_transposes),
    "fuse-strips": _on_each(fuse_strips),
    "encode-in-loops": _on_each(encode_in_loops),
    "reuse-residuals": _on_each(reuse_residuals),
    "run-in-strips": _on_each(run_in_strips),
    "overlap-results": _on_each(overlap_results),
}


def lower(job: Compilation, last: str | None = None) -> Compilation:
    """Up to the pass named `last`, or through all."""
    for name, run in LOWER.items():
        job = run(job)
        if name == last:
            break
    return job
