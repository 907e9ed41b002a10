"""`rushlight pack`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rushlight import progress
from rushlight.cli.build import Dynamic, Inputs, Model, Shapes, verdict_rows
from rushlight.cli.console import out
from rushlight.cli.quantization import Calibration, KeepFloat, MaxError, Quantize, quantization_rows, sparse_rows
from rushlight.model_file import read_header
from rushlight.report.units import format_bytes


def pack(
    model: Model,
    runtime: Annotated[Path, Option(metavar="DIR", help="A folder that `rushlight runtime` wrote.")],
    path: Annotated[Path, Option("-o", metavar="FILE", help="The model file to write.")],
    shapes: Shapes = None,
    dynamic: Dynamic = None,
    inputs: Inputs = None,
    quantize: Quantize = None,
    calibration: Calibration = None,
    keep_float: KeepFloat = None,
    max_error: MaxError = None,
) -> None:
    """Write a model as data for a shared runtime, and check it there against PyTorch."""
    with progress.shown():
        progress.begin("Loading PyTorch")
        from rushlight.driver.trace import tracer_for
        from rushlight.quantize.options import quantization_of
        from rushlight.runtime.pack import check_options, pack_file

        check_options(runtime, path)
        quantization = quantization_of(quantize, calibration, keep_float, max_error)
        progress.begin("Tracing")
        programs = {"forward": tracer_for(shapes, dynamic, inputs)(model)}
        packed = pack_file(programs, runtime, path, quantization)
    header = read_header(path)
    out.print(f"Packed {path} for the runtime in {runtime}")
    out.print(f"  file size  {format_bytes(header.size)}")
    out.print(f"  workspace  {format_bytes(header.workspace_bytes)}")
    checked = verdict_rows(packed.verdict, packed.target).items()
    for label, figure in (*checked, *quantization_rows(packed.quantization), *sparse_rows(packed.sparse)):
        out.print(f"  {label:<10} {figure}")
