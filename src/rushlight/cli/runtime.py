"""`rushlight runtime`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rushlight import progress
from rushlight.cli.build import Dynamic, Inputs, Shapes, TargetName
from rushlight.cli.console import out
from rushlight.errors import Error
from rushlight.report.units import format_bytes
from rushlight.toolchain.emulators import obstacle_to_running

_MODELS_HELP = "Each a .pt2 archive, an .onnx file, file.py:function or hf:NAME."
_OPS_HELP = "A file of operators, a list such as aten::conv2d,aten::add, or all."
_BACKENDS_HELP = (
    "The dispatch keys to keep, of CPU, QuantizedCPU and SparseCPU, or all. By default CPU, and the others if a model "
    "is pruned or already quantized."
)
_DISPATCH_HELP = (
    "static calls kernels directly, and gives up overriding or adding one at run time, which the table of dynamic "
    "allows. Both are for inference only."
)


class Dispatch(StrEnum):
    STATIC = "static"
    DYNAMIC = "dynamic"


def runtime(
    folder: Annotated[Path, Option("-o", metavar="DIR", help="The folder to write.")],
    models: Annotated[list[str] | None, Argument(metavar="MODEL...", help=_MODELS_HELP)] = None,
    lists: Annotated[list[str] | None, Option("--ops", metavar="FILE|LIST", help=_OPS_HELP)] = None,
    backends: Annotated[str | None, Option(metavar="LIST", help=_BACKENDS_HELP)] = None,
    dispatch: Annotated[Dispatch, Option(help=_DISPATCH_HELP)] = Dispatch.STATIC,
    target: TargetName = "native",
    shapes: Shapes = None,
    dynamic: Dynamic = None,
    inputs: Inputs = None,
) -> None:
    """Build one shared runtime that holds just the operators of some models, or of a list."""
    if not models and not lists:
        raise Error("say which operators the runtime is for: give models, or --ops")
    with progress.shown():
        progress.begin("Loading PyTorch")
        from rushlight.driver.trace import tracer_for
        from rushlight.kernels.sparse import may_be_sparse
        from rushlight.quantize.given import may_come_quantized
        from rushlight.runtime.build import build_runtime, check_options, united
        from rushlight.runtime.selection.lists import read_selection
        from rushlight.runtime.selection.roots import roots_of, selection_of

        chosen, keys = check_options(folder, target, backends)
        selections = [read_selection(each) for each in lists or []]
        trace = tracer_for(shapes, dynamic, inputs)
        for model in dict.fromkeys(models or []):
            progress.begin(f"Tracing {model}")
            program = trace(model)
            selections.append(selection_of(roots_of(program)))
            needs = {"SparseCPU": may_be_sparse(program), "QuantizedCPU": may_come_quantized(program)}
            keys = {*keys, *(name for name, is_needed in needs.items() if is_needed and backends is None)}
        progress.begin("Compiling")
        manifest = build_runtime(united(selections), folder, chosen, keys, dispatch == Dispatch.DYNAMIC)
    held = manifest["runtime"]
    out.print(f"Built a runtime with {dispatch} dispatch for {chosen.name} in {folder}")
    out.print(f"  code size  {format_bytes(manifest['code_bytes'])}")
    if "stack_bytes" in manifest:
        out.print(f"  stack      {format_bytes(manifest['stack_bytes'])}")
    if obstacle := obstacle_to_running(chosen):
        out.print(f"  models     are not run or checked when packed here, as {obstacle}")
    out.print(f"  operators  {len(held['operators']):,}, on {len(held['kernels'])} tuned kernels")
    out.print(f"  backends   {', '.join(held['backends'])}")
