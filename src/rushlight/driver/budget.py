"""Whether a model fits its target, and the user's budget of RAM."""

import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any

from sympy import Expr

from rushlight.errors import Error
from rushlight.ir.nodes import Span
from rushlight.ir.sizes import upper_bound
from rushlight.loader.inputs import Port
from rushlight.loader.manifest import Manifest
from rushlight.plan.steps import Step
from rushlight.report.units import format_bytes, parse_bytes
from rushlight.toolchain.targets import Target

_MOST_NAMED = 12

Named = tuple[int, str]  # a tensor's bytes, and what it is


def ram_parts(manifest: Manifest) -> dict[str, int]:
    """All that a call needs. The stack is known only in firmware."""
    parts = {
        "workspace": manifest["memory_bytes"] - manifest["state_bytes"],
        "state": manifest["state_bytes"],
        "inputs and outputs": manifest["tensor_bytes"],
        "stack": manifest.get("stack_bytes", 0),
    }
    return {name: count for name, count in parts.items() if count}


def parse_ram_budget(budget: object) -> int | None:
    if isinstance(budget, str):
        return parse_bytes(budget)
    if budget is None:
        return None
    if isinstance(budget, bool) or not isinstance(budget, Real) or not 0 <= float(budget) < math.inf:
        raise Error(f"max_ram must be a number of bytes, or a size such as '20KB', not {budget!r}")
    return int(float(budget))


def check_parameters(count: int, target: Target) -> None:
    """Of an entry's C function."""
    if count > (most := target.machine.most_parameters):
        raise Error(
            f"the model has too many inputs and outputs: its C function would take at least {count:,} arguments, and "
            f"the limit is {most:,}. Stack tensors of one shape into one, or keep them in buffers as state"
        )


def check_fits(
    target: Target, weights: int, ram: Mapping[str, int], steps: Iterable[Step], tensors: Iterable[Named] = ()
) -> None:
    if not (limits := target.machine.memory):
        return
    problem = f"the model is too large for {target.name}"
    if weights > limits.weights:
        raise Error(f"{problem}: its weights take {weights:,} bytes, and there is room for {limits.weights:,}")
    check_ram(ram, min(limits.ram, limits.total - weights), tensors, f"{problem}, where its RAM can be at most")
    for step in steps:
        numbers = [upper_bound(each) for each in (step.work, *step.arguments.values()) if isinstance(each, int | Expr)]
        if wide := [each for each in numbers if not -(2**31) <= each < 2**31]:
            raise Error(
                f"{problem}: {step.operator} in {step.span} counts to {wide[0]:,}, and sizes there have 32 bits"
            )


def check_ram(
    parts: Mapping[str, int], most: int, alive: Iterable[Named], limit: str = "the model is over its RAM budget of"
) -> None:
    if (needed := sum(parts.values())) <= most:
        return
    listed, tensors = ", ".join(f"{name} {count:,}" for name, count in parts.items()), sorted(alive, reverse=True)
    lines = [f"{limit} {most:,} bytes: it needs {needed:,} ({listed})"]
    lines += ["These tensors are alive at the peak:"] * bool(tensors)
    lines += [f"  {format_bytes(count):>9}  {what}" for count, what in tensors[:_MOST_NAMED]]
    lines += [f"  and {len(tensors) - _MOST_NAMED} smaller ones"] * (len(tensors) > _MOST_NAMED)
    raise Error("\n".join(lines))


def alive_at_peak(manifest: Manifest) -> Iterator[Named]:
    steps = {step["place"]: step for entry in manifest["entries"].values() for step in entry["steps"]}
    for part, role in (("workspace", "made by"), ("state", "state of")):
        for buffer in manifest["buffers"][part]:
            step = next((steps[place] for place in buffer["steps"] if place in steps), None)
            yield buffer["bytes"], f"{role} {_place_of(step)}" if step else part
    entries = [list(_tensors(entry)) for entry in manifest["entries"].values()]
    yield from max(entries, key=lambda tensors: sum(count for count, _ in tensors))


def _tensors(entry: dict[str, Any]) -> Iterator[Named]:
    for role in ("input", "output"):
        for port in entry[f"{role}s"]:
            yield Port.from_manifest(port).bytes_at_bounds(entry["dimensions"]), f"{role} {port['name']!r}"


def _place_of(step: dict[str, Any]) -> str:
    return f"{(step['origin'] or [step['operator']])[0]} in {Span(step['module'], step['file'], step['line'])}"
