"""Whether a shared runtime holds all that a model's steps need. Whatever is missing is listed at once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rushlight.deps.names import pytorch_spelling
from rushlight.emit.provenance import operations_in
from rushlight.errors import Error
from rushlight.ir.nodes import Call, Span
from rushlight.ir.uses import uses_of
from rushlight.plan.steps import Activation, Step
from rushlight.runtime.emit.arithmetic import function_name
from rushlight.runtime.emit.numbering import BOUND_FUNCTION, LOOP, Opcode
from rushlight.runtime.emit.parts import FUSED_ACTIVATIONS, LOOPS, PARTS, parts_for
from rushlight.runtime.emit.steps import PackedStep, operator_of

Steps = Iterable[tuple[Step, PackedStep]]
_Place = tuple[str, Span]  # an operator, and where the model calls it
_Problem = tuple[_Place, str]

# For any other shape of tile that is absent, a plainer one stands in.
_ESSENTIAL_TILES = {
    "RL_MAXIMA_TILE": "for maxima",
    "RL_AVERAGES_TILE": "for averages",
    "RL_LOGARITHMS_TILE": "for logarithms",
}
_EXACT_ADVICE = (
    "It is exact, so build it again with this model too, and with the same --shape, --dynamic and --quantize as here."
)


def require_kernels(steps: Steps, runtime: Mapping[str, Any], folder: Path) -> None:
    """`runtime` is that field of the manifest."""
    if lines := _listed(problem for step, packed in steps for problem in _lacks(step, packed, runtime)):
        advice = _EXACT_ADVICE if runtime.get("exact") else "Build a runtime from this model too."
        raise Error("\n".join([f"the runtime in {folder} lacks what the model needs:", *lines, advice]))


def refuse_options(steps: Steps, backends: Collection[str], is_dynamic: bool, model: str) -> None:
    """For a runtime that is still to be built."""
    problems = ((_place_of(step), _wrong_option(packed, backends, is_dynamic)) for step, packed in steps)
    if lines := _listed((place, why) for place, why in problems if why):
        raise Error("\n".join([f"these options leave out what {model} needs:", *lines]))


def operator_called(call: Call) -> str | None:
    """As the model calls it."""
    return next((pytorch_spelling(use.chain[0]) for use in uses_of([call])), None)


def calls_needing(opcode: Opcode, step: Step) -> list[_Place]:
    """Of the calls that are fused into a step, those whose formulas have this operation."""
    return _places([call for call in step.calls if opcode.op in operations_in(call)] or _activation_of(step), step)


def _wrong_option(packed: PackedStep, backends: Collection[str], is_dynamic: bool) -> str | None:
    if packed.backend not in backends:
        return f"it needs the backend {packed.backend}, which --backends left out"
    if packed.kernel == BOUND_FUNCTION and not is_dynamic:
        return "it is a bound C function, which needs --dispatch dynamic"
    return None


def _lacks(step: Step, packed: PackedStep, runtime: Mapping[str, Any]) -> Iterator[_Problem]:
    """The earliest manifests list neither tiles nor the interpreter's parts, and those runtimes have all."""
    place, absent_parts = _place_of(step), parts_for(packed).difference(runtime.get("interpreter", PARTS))
    backends = [packed.backend] if runtime.get("exact") else runtime["backends"]  # No option left out its others.
    if why := _wrong_option(packed, backends, runtime["dispatch"] == "dynamic"):
        yield place, why
        absent_parts.discard(LOOPS)
    elif packed.kernel not in (LOOP, BOUND_FUNCTION, *runtime["kernels"]):
        whose = f", of the backend {packed.backend}" * (packed.backend not in runtime["backends"])
        yield place, f"it needs {packed.kernel}{whose}"
    else:
        absent_tiles = step.tile_shapes.difference(runtime.get("tile_shapes", _ESSENTIAL_TILES))
        for shape in absent_tiles.intersection(_ESSENTIAL_TILES):
            yield place, f"it needs {packed.kernel} {_ESSENTIAL_TILES[shape]}"
    for part in [LOOPS] if LOOPS in absent_parts else sorted(absent_parts):
        places = _places(_activation_of(step), step) if part == FUSED_ACTIVATIONS else [place]
        yield from ((each, f"it needs {PARTS[part]}") for each in places)
    for opcode in sorted(packed.arithmetic(), key=function_name):
        if function_name(opcode) not in runtime["arithmetic"]:
            yield from ((each, f"it needs {function_name(opcode)}") for each in calls_needing(opcode, step))


def _activation_of(step: Step) -> list[Call]:
    return [call for each in step.arguments.values() if isinstance(each, Activation) for call in each.calls]


def _place_of(step: Step) -> _Place:
    return operator_of(step), step.span


def _places(calls: Iterable[Call], step: Step) -> list[_Place]:
    return [(operator, call.span) for call in calls if (operator := operator_called(call))] or [_place_of(step)]


def _listed(problems: Iterable[_Problem]) -> list[str]:
    """Each operator once, with all that it lacks and all of its places."""
    reasons, places = defaultdict[str, dict[str, None]](dict), defaultdict[str, dict[Span, None]](dict)
    for (operator, span), why in problems:
        reasons[name := pytorch_spelling(operator)][why] = None
        places[name][replace(span, origin=(), as_method=False)] = None
    heads = {name: "; ".join(each).replace("; it needs", ", and") for name, each in reasons.items()}
    return [line for name in heads for line in (f"  {name}: {heads[name]}", *(f"    in {at}" for at in places[name]))]
