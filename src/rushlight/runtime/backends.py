"""The dispatch keys that a shared runtime keeps, and the refusal of a choice that could run nothing."""

from collections.abc import Collection, Iterator, Mapping

from rushlight import progress
from rushlight.deps.names import find_name
from rushlight.errors import Error
from rushlight.ir.nodes import ENTRY
from rushlight.ir.program import Program
from rushlight.kernels.quantized.layers import ROUNDED_LAYERS
from rushlight.kernels.registry import BACKENDS
from rushlight.kernels.sparse import PANELS, ROWS, may_be_sparse
from rushlight.quantize.given import may_come_quantized
from rushlight.quantize.options import MODES, Quantization
from rushlight.quantize.samples import FlatBatch
from rushlight.runtime.emit.steps import packed_step
from rushlight.runtime.missing_operators import refuse_options
from rushlight.runtime.planning import kernels_of, steps_on, target_holding
from rushlight.runtime.selection.needs import Selection, needs_of
from rushlight.toolchain.targets import Target

# Outside CPU, the other kernels only work between these.
_LAYERS = {*ROUNDED_LAYERS.kernels, ROWS, PANELS}


def parse_backends(text: str) -> list[str]:
    names = text.replace(",", " ").split() or [text]
    names = list(BACKENDS) if names == ["all"] else names
    return [find_name(name, BACKENDS, f"the list of backends ({', '.join(BACKENDS)})") for name in names]


def backends_for(programs: Collection[Program]) -> list[str]:
    """The default."""
    tests = {"QuantizedCPU": may_come_quantized, "SparseCPU": may_be_sparse}
    return ["CPU", *(name for name, is_needed in tests.items() if any(map(is_needed, programs)))]


def check_backends(backends: Collection[str], listed: Selection, models: Mapping[str, Program], target: Target) -> None:
    """They must serve one of the listed operators, or one of the models in some precision."""
    if listed and ("CPU" in backends or _LAYERS & needs_of(listed, backends).kernels):
        return
    refusals = []
    for model, program in models.items():
        if not (refusal := _refusal(backends, model, program, target)):
            return
        refusals.append(refusal)
    refusals += ["none of the listed operators is a layer that has a kernel there: add CPU"] * bool(listed)
    raise Error(f"a runtime with --backends {','.join(backends)} could run nothing, since " + "\n".join(refusals))


def _refusal(backends: Collection[str], model: str, program: Program, target: Target) -> str | None:
    """Why the model runs in no precision."""
    if "CPU" in backends and ("QuantizedCPU" in backends or not may_come_quantized(program)):
        return None
    progress.begin(f"Planning {model}")
    machine, refusals = target_holding(kernels_of(backends), target).machine, []
    for quantization in _precisions(backends, program):
        try:
            steps = [(step, packed_step(step, ())) for step in steps_on(machine, {ENTRY: program}, quantization)]
            refuse_options(steps, backends, True, model)
        except Error as error:
            refusals.append(str(error))
        else:
            return None
    return min(refusals, key=lambda each: ("--backends" not in each, len(each)))


def _precisions(backends: Collection[str], program: Program) -> Iterator[Quantization | None]:
    yield None
    if "QuantizedCPU" in backends and not may_come_quantized(program):
        yield from map(Quantization, MODES)
        examples = {f"arr_{number}": each.numpy(force=True) for number, each in enumerate(program.examples or ())}
        yield Quantization("int8", [FlatBatch(examples)])
