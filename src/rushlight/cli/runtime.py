"""`rushlight runtime`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rushlight import progress
from rushlight.cli.build import Dynamic, Inputs, Shapes, TargetName
from rushlight.cli.console import out
from rushlight.cli.quantization import Calibration, KeepFloat, MaxError, Quantize
from rushlight.errors import Error
from rushlight.report.units import format_bytes
from rushlight.toolchain.emulators import obstacle_to_running

_MODELS_HELP = "Each a .pt2 archive, an .onnx file, file.py:function or hf:NAME."
_OPS_HELP = "A file of operators, a list such as aten::conv2d,aten::add, or all."
_BACKENDS_HELP = (
    "The dispatch keys to keep, of CPU, QuantizedCPU and SparseCPU, or all. By default CPU, and the others if a model "
    "is pruned or already quantized."
)
_EXACT_HELP = (
    "Hold only the kernels that these models' own steps use. Give the sizes and the quantization that they will be "
    "packed with."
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
    exact: Annotated[bool, Option("--exact", help=_EXACT_HELP)] = False,
    quantize: Quantize = None,
    calibration: Calibration = None,
    keep_float: KeepFloat = None,
    max_error: MaxError = None,
) -> None:
    """Build one shared runtime that holds just the operators of some models, or of a list."""
    if exact and (lists or not models):
        raise Error("--exact goes by the steps of models: give models, and no --ops")
    if not models and not lists:
        raise Error("say which operators the runtime is for: give models, or --ops")
    if quantize and not exact:
        raise Error("--quantize needs --exact. Without that, --backends CPU,QuantizedCPU serves every mode")
    with progress.shown():
        progress.begin("Loading PyTorch")
        from rushlight.driver.trace import tracer_for
        from rushlight.kernels.registry import BACKENDS
        from rushlight.quantize.options import quantization_of
        from rushlight.runtime.backends import backends_for, check_backends, parse_backends
        from rushlight.runtime.build import build_runtime, check_options, united
        from rushlight.runtime.exact import build_exact_runtime
        from rushlight.runtime.selection.lists import read_selection
        from rushlight.runtime.selection.roots import roots_of, selection_of

        chosen, is_dynamic = check_options(folder, target), dispatch == Dispatch.DYNAMIC
        keys = None if backends is None else parse_backends(backends)
        quantization = quantization_of(quantize, calibration, keep_float, max_error)
        listed, trace, programs = united(map(read_selection, lists or [])), tracer_for(shapes, dynamic, inputs), {}
        for model in dict.fromkeys(models or []):
            progress.begin(f"Tracing {model}")
            programs[model] = trace(model)
        if exact:
            manifest = build_exact_runtime(programs, folder, chosen, keys or BACKENDS, is_dynamic, quantization)
        else:
            if keys:
                check_backends(keys, listed, programs, chosen)
            selection = united([listed, *(selection_of(roots_of(each)) for each in programs.values())])
            progress.begin("Compiling")
            manifest = build_runtime(selection, folder, chosen, keys or backends_for(programs.values()), is_dynamic)
    held = manifest["runtime"]
    out.print(f"Built {'an exact' if exact else 'a'} runtime with {dispatch} dispatch for {chosen.name} in {folder}")
    out.print(f"  code size  {format_bytes(manifest['code_bytes'])}")
    if "stack_bytes" in manifest:
        out.print(f"  stack      {format_bytes(manifest['stack_bytes'])}")
    if obstacle := obstacle_to_running(chosen):
        out.print(f"  models     are not run or checked when packed here, as {obstacle}")
    out.print(f"  operators  {len(held['operators']):,}, on {len(held['kernels'])} tuned kernels")
    out.print(f"  backends   {', '.join(held['backends']) or 'none'}")
