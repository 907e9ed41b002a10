"""`rushlight ops`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rushlight.cli.build import Dynamic, Shapes, spinner
from rushlight.cli.console import err, out
from rushlight.cli.deps import check_output
from rushlight.errors import Error


def ops(
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help="Each a .pt2 archive, file.py:function or hf:NAME.")
    ],
    output: Annotated[Path, Option("-o", metavar="FILE", help="The selected_operators.yaml to write.")],
    graphs: Annotated[
        list[Path] | None,
        Option("--deps", metavar="GRAPH", help="Close over this graph, in place of rushlight's own decompositions."),
    ] = None,
    with_root: Annotated[bool, Option("--with-root", help="Add what the graph's __ROOT__ may call.")] = False,
    shapes: Shapes = None,
    dynamic: Dynamic = None,
) -> None:
    """List the operators that models call, and all that those bring in."""
    from rushlight.deps.graph import closure, united
    from rushlight.deps.graph_files import read_graph
    from rushlight.deps.names import pytorch_spelling, without_overload
    from rushlight.deps.selection import Selection

    if with_root and not graphs:
        raise Error("--with-root needs a graph: add --deps GRAPH")
    check_output(output, [*map(Path, models), *(graphs or ())])
    graph, selection = united(map(read_graph, graphs or ())), Selection()
    with spinner() as progress:
        progress("Loading PyTorch")
        from rushlight.capture.dynamic_flag import parse_dynamic_axes
        from rushlight.capture.sources import parse_shapes
        from rushlight.driver.trace import trace_through
        from rushlight.ir.uses import uses_in
        from rushlight.passes.order import STRUCTURE, optimize

        axes, sizes = parse_dynamic_axes(dynamic or []), parse_shapes(shapes or [])
        for model in dict.fromkeys(models):
            progress(f"Tracing {model}")
            program = trace_through(STRUCTURE, model, dynamic_shapes=axes, shapes=sizes)
            roots = {pytorch_spelling(use.chain[0]) for use in uses_in(program)}
            selection.add(model, roots, are_roots=True)
            if graphs:
                selection.add(model, closure(graph, map(without_overload, roots), with_root), all_overloads=True)
            else:
                selection.add(model, (pytorch_spelling(each) for use in optimize(program)[1] for each in use.chain))
    called = [name for name, need in sorted(selection.needs.items()) if need.is_root]
    if graphs and (unknown := [name for name in called if without_overload(name) not in graph]):
        err.print(f"warning: the graph lacks {', '.join(unknown)}, so the list may be short of what they call")
    selection.write(output)
    out.print(f"Wrote {len(selection.needs):,} operators, {len(called):,} of them roots, to {output}")
