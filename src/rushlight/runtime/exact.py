"""An exact runtime: it holds what some models' own steps use, and nothing for other shapes or arguments."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from rushlight import progress
from rushlight.ir.nodes import ENTRY
from rushlight.ir.program import Program
from rushlight.loader.manifest import Manifest
from rushlight.plan.steps import Step
from rushlight.quantize.options import Quantization
from rushlight.runtime.build import Reasons, write_runtime
from rushlight.runtime.emit.arithmetic import F32, function_name
from rushlight.runtime.emit.idioms import IDIOMS
from rushlight.runtime.emit.numbering import Opcode
from rushlight.runtime.emit.steps import PackedStep, operator_of, packed_step
from rushlight.runtime.holdings import TILE_SHAPES, Holdings
from rushlight.runtime.missing_operators import calls_needing, operator_called, refuse_options
from rushlight.runtime.planning import kernels_of, steps_on, target_holding
from rushlight.runtime.selection.names import name_of
from rushlight.runtime.selection.roots import roots_of, selection_of
from rushlight.toolchain.targets import Target

_Graph = dict[str, set[str]]
_EVERY_IDIOM = {function_name(Opcode(name, F32, F32)) for name in IDIOMS}


def build_exact_runtime(
    models: Mapping[str, Program],
    folder: Path,
    target: Target,
    backends: Collection[str],
    is_dynamic: bool = False,
    quantization: Quantization | None = None,
) -> Manifest:
    """`models` are traced, and go by the names that messages give them."""
    graph: _Graph = defaultdict(set)

    def used_among(kernels: Collection[str]) -> Holdings:
        machine, used = target_holding(kernels, target).machine, set[Holdings]()
        for model, program in models.items():
            progress.begin(f"Planning {model}")
            planned = steps_on(machine, {ENTRY: program}, quantization)
            steps = [(step, packed_step(step, _EVERY_IDIOM)) for step in planned]
            refuse_options(steps, backends, is_dynamic, model)
            for step, packed in steps:
                used.add(Holdings.for_step(step, packed))
                _add_reasons(graph, step, packed)
        return Holdings.union(used)

    # `pack` plans among the kernels that are held, and having fewer to choose from can change a plan.
    held = used_among(kernels_of(backends))
    while (more := Holdings.union([held, used_among(held.kernels)])) != held:
        held = more
    selection = selection_of(root for program in models.values() for root in roots_of(program))
    progress.begin("Compiling")
    return write_runtime(held, Reasons(graph.keys(), selection, graph, is_exact=True), folder, target, is_dynamic)


def extend_for_probes(steps: Iterable[Step], runtime: Mapping[str, Any], folder: Path, target: Target) -> Manifest:
    """A check may run a model again with its inner values as outputs, and copying those out can take more."""
    tile_shapes = frozenset(runtime.get("tile_shapes", TILE_SHAPES))
    same = Holdings(kernels=frozenset(runtime["kernels"]), tile_shapes=tile_shapes)
    held = Holdings.union([same, *(Holdings.for_step(step, packed_step(step, _EVERY_IDIOM)) for step in steps)])
    return write_runtime(held, Reasons((), {}, {}, is_exact=True), folder, target, is_dynamic=False)


def _add_reasons(graph: _Graph, step: Step, packed: PackedStep) -> None:
    """An operator leads to its kernel or to the operator that it is fused into, and to its own arithmetic."""
    if "::" not in operator_of(step):  # It copies an output or the state, or is a bound function.
        return
    leader = name_of(operator_of(step))
    graph[leader] |= Holdings.for_step(step, packed).kernels
    for fused in {name_of(each) for each in map(operator_called, step.calls) if each} - {leader}:
        graph[fused].add(leader)
    for opcode in packed.arithmetic():
        for operator, _ in calls_needing(opcode, step):
            graph[name_of(operator)].add(function_name(opcode))
