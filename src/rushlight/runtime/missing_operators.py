"""Whether a shared runtime has all that a model needs. Whatever is missing is listed at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from rushlight.errors import Error
from rushlight.ir.nodes import Span
from rushlight.ir.program import Program
from rushlight.loader.folder import Manifest
from rushlight.plan.steps import Step
from rushlight.runtime.emit.arithmetic import function_name
from rushlight.runtime.emit.numbering import BOUND_FUNCTION, LOOP, OPERATIONS
from rushlight.runtime.emit.recipes import Recipe
from rushlight.runtime.emit.steps import PackedStep, operator_of
from rushlight.runtime.selection.names import name_of
from rushlight.runtime.selection.roots import roots_of
from rushlight.runtime.selection.rules import draws_noise, has_rule


def require_operators(programs: Iterable[Program], manifest: Manifest, folder: Path) -> None:
    """By the list alone, so that what packs does not hang on which operators happen to share a kernel."""
    held, problems = manifest["runtime"]["operators"], []
    for program, root in ((each, root) for each in programs for root in roots_of(each)):
        name, dtypes = name_of(root.operator), sorted(str(each).removeprefix("torch.") for each in root.dtypes)
        if not has_rule(name):
            continue  # No list can supply it: it is either folded away, or refused while lowering.
        if draws_noise(name) and not program.has_noise:
            continue  # Nothing reads it.
        if name not in held:
            problems.append((root.operator, "it is not among the runtime's operators", root.span))
        elif absent := [each for each in dtypes if each not in held[name]]:
            problems.append((root.operator, f"it was not selected for {' and '.join(absent)}", root.span))
    _refuse(problems, folder)


def require_kernels(steps: Iterable[tuple[Step, PackedStep]], manifest: Manifest, folder: Path) -> None:
    problems = ((operator_of(step), why, step.span) for step, packed in steps for why in _lacks(packed, manifest))
    _refuse(problems, folder)


def _lacks(step: PackedStep, manifest: Manifest) -> Iterator[str]:
    runtime = manifest["runtime"]
    if step.backend not in runtime["backends"]:
        yield f"it needs the backend {step.backend}, which --backends left out"
    elif step.kernel == BOUND_FUNCTION:
        if runtime["dispatch"] != "dynamic":
            yield "it is a bound C function, which needs --dispatch dynamic"
    elif step.kernel not in (LOOP, *runtime["kernels"]):
        yield f"it needs {step.kernel}"
    for recipe in (each for each in step.arguments if isinstance(each, Recipe)):
        names = {function_name(each) for each in recipe.opcodes() if each.op not in OPERATIONS}
        yield from (f"it needs {name}" for name in sorted(names.difference(runtime["arithmetic"])))


def _refuse(problems: Iterable[tuple[str, str, Span]], folder: Path) -> None:
    places: dict[str, dict[Span, None]] = defaultdict(dict)
    for operator, why, span in problems:
        places[f"  {operator}: {why}"][replace(span, origin=(), as_method=False)] = None
    lines = [line for problem, spans in places.items() for line in (problem, *(f"    in {span}" for span in spans))]
    if lines:
        advice = "Build a runtime from this model too."
        raise Error("\n".join([f"the runtime in {folder} lacks what the model needs:", *lines, advice]))
