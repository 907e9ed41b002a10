"""Every pass from optimized programs to Plans, in the order in which they run. passes/order.py has those before."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rushlight.ir.program import Programs
from rushlight.lower.calls import choose_kernels
from rushlight.lower.residuals import reuse_residuals
from rushlight.lower.state import plan_state
from rushlight.lower.strips import fuse_strips
from rushlight.machine.processors import Machine
from rushlight.plan.steps import Plan
from rushlight.plan.views import View
from rushlight.quantize.steps import Quantization, quantized


@dataclass(frozen=True)
class Unit:
    """All the entries of one model, on their way to one machine. Quantization needs them as they were `traced`."""

    programs: Programs
    machine: Machine
    quantization: Quantization | None = None
    traced: Programs = field(default_factory=dict)
    report: Mapping[str, Any] = field(default_factory=dict)  # what the manifest says of quantization
    plans: Mapping[str, Plan] = field(default_factory=dict)
    reset: Plan = field(default_factory=lambda: Plan([], [], []))  # gives the state its initial values


def _quantize(unit: Unit) -> Unit:
    if unit.quantization is None:
        return unit
    programs, report = quantized(unit.traced, unit.programs, unit.quantization, unit.machine)
    return replace(unit, programs=programs, report=report)


def _choose_kernels(unit: Unit) -> Unit:
    programs, derived = unit.programs.values(), dict[Hashable, View]()
    changing = {each for program in programs for each in (*program.updates, *program.shared_state)}
    initial = {name: weight for each in programs for name, weight in each.weights.items() if name in changing}
    state, reset = plan_state(initial, unit.machine)
    plans = {entry: choose_kernels(each, unit.machine, state, derived) for entry, each in unit.programs.items()}
    return replace(unit, plans=plans, reset=reset)


def _on_each(rewrite: Callable[[Plan, Machine], Plan]) -> Callable[[Unit], Unit]:
    return lambda unit: replace(unit, plans={entry: rewrite(plan, unit.machine) for entry, plan in unit.plans.items()})


LOWER: dict[str, Callable[[Unit], Unit]] = {
    "quantize": _quantize,
    "choose-kernels": _choose_kernels,
    "fuse-strips": _on_each(fuse_strips),
    "reuse-residuals": _on_each(reuse_residuals),
}


def lower(unit: Unit, last: str | None = None) -> Unit:
    """Up to the pass named `last`, or through all."""
    for name, run in LOWER.items():
        unit = run(unit)
        if name == last:
            break
    return unit
