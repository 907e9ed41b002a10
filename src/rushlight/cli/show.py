"""`rushlight show`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from rushlight.cli.build import Dynamic, Inputs, Model, Shapes, TargetName
from rushlight.cli.outputs import replacing
from rushlight.cli.quantization import Calibration, KeepFloat, MaxError, Quantize
from rushlight.errors import Error
from rushlight.toolchain.targets import find_target


def show(
    model: Model,
    table: Annotated[bool, Option("--table", help="List the calls as torch.fx does, with layers as leaves.")] = False,
    after: Annotated[str | None, Option(metavar="PASS", help="Stop after this pass. A wrong name lists them.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one self-contained page in place of text.")] = None,
    shapes: Shapes = None,
    dynamic: Dynamic = None,
    inputs: Inputs = None,
    target: TargetName = "native",
    quantize: Quantize = None,
    calibration: Calibration = None,
    keep_float: KeepFloat = None,
    max_error: MaxError = None,
) -> None:
    """Print a model's program at any stage, or its plan with --after lower."""
    from rushlight.driver.trace import tracer_for
    from rushlight.ir.text.printer import format_program
    from rushlight.lower.order import LOWER, Compilation, lower, uses_integers
    from rushlight.lower.printer import format_plan
    from rushlight.passes.order import OPTIMIZE, STRUCTURE, passes_until, run_passes
    from rushlight.quantize.options import quantization_of

    passes = STRUCTURE if after is None else passes_until(after, later := [*LOWER, "lower"])
    is_lowered = after is not None and after in later
    quantization = quantization_of(quantize, calibration, keep_float, max_error)
    if quantization and not is_lowered:
        raise Error("--quantize shows from the pass of that name on: add --after quantize, or --after lower")
    if is_lowered and after != "quantize" and (html or table):
        raise Error(f"after {after} there is a plan and no program, so it is shown only as text")
    chosen = find_target(target)
    program = tracer_for(shapes, dynamic, inputs, STRUCTURE if is_lowered else passes)(model)
    if is_lowered:
        optimized = run_passes(program, OPTIMIZE)
        machine = chosen.serving(uses_integers({"forward": optimized}, quantization)).machine
        job = lower(Compilation({"forward": optimized}, machine, quantization, {"forward": program}), after)
        if job.plans:
            return echo(format_plan(job.plans["forward"], machine), nl=False)
        program = job.programs["forward"]
    if html:
        from rushlight.page.page import program_page

        with replacing(html) as staged:
            staged.write_bytes(program_page(program, model).encode())
    elif table:
        echo((program if after else program.flatten()).table())
    else:
        echo(format_program(program, is_brief=after is not None), nl=False)
