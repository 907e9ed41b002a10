"""`rushlight pack`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rushlight.cli.build import Dynamic, Model, Shapes, spinner
from rushlight.cli.console import out
from rushlight.model_file import read_header
from rushlight.report.units import format_bytes


def pack(
    model: Model,
    runtime: Annotated[Path, Option(metavar="DIR", help="A folder that `rushlight runtime` wrote.")],
    path: Annotated[Path, Option("-o", metavar="FILE", help="The model file to write.")],
    shapes: Shapes = None,
    dynamic: Dynamic = None,
) -> None:
    """Write a model as data for a shared runtime, and check it there against PyTorch."""
    with spinner() as progress:
        progress("Loading PyTorch")
        from rushlight.capture.dynamic_flag import parse_dynamic_axes
        from rushlight.capture.sources import parse_shapes
        from rushlight.driver.pack import check_options, pack_file
        from rushlight.driver.trace import trace_through
        from rushlight.passes.order import STRUCTURE

        check_options(runtime, path)
        progress("Tracing")
        axes, sizes = parse_dynamic_axes(dynamic or []), parse_shapes(shapes or [])
        packed = pack_file({"forward": trace_through(STRUCTURE, model, None, axes, sizes)}, runtime, path, progress)
    header = read_header(path)
    out.print(f"Packed {path} for the runtime in {runtime}")
    out.print(f"  file size  {format_bytes(header.size)}")
    out.print(f"  workspace  {format_bytes(header.workspace_bytes)}")
    out.print(f"  error      {f'not checked, as {packed.obstacle}' if packed.error is None else f'{packed.error:.1e}'}")
