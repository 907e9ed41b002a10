"""`rushlight show`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from rushlight.cli.build import Dynamic, Model, Shapes


def show(
    model: Model,
    table: Annotated[bool, Option("--table", help="List the calls as torch.fx does, with layers as leaves.")] = False,
    after: Annotated[str | None, Option(metavar="PASS", help="Stop after this pass. A wrong name lists them.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one self-contained page in place of text.")] = None,
    shapes: Shapes = None,
    dynamic: Dynamic = None,
) -> None:
    """Print a model's program, at any stage."""
    from rushlight.capture.shapes.dynamic_flag import parse_dynamic_axes
    from rushlight.capture.sources import parse_shapes
    from rushlight.driver.trace import trace_through
    from rushlight.ir.text.printer import format_program
    from rushlight.passes.order import STRUCTURE, passes_until

    passes = STRUCTURE if after is None else passes_until(after)
    axes, sizes = parse_dynamic_axes(dynamic or []), parse_shapes(shapes or [])
    program = trace_through(passes, model, dynamic_shapes=axes, shapes=sizes)
    if html:
        from rushlight.page.page import program_page

        html.write_text(program_page(program, model), encoding="utf-8")
    elif table:
        echo((program if after else program.flatten()).table())
    else:
        echo(format_program(program, is_brief=after is not None), nl=False)
