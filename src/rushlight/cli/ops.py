"""`rushlight ops`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rushlight import progress
from rushlight.cli.build import Dynamic, Inputs, Shapes
from rushlight.cli.console import err, out
from rushlight.cli.outputs import check_output, replacing
from rushlight.errors import Error

_MODELS_HELP = "Each a .pt2 archive, an .onnx file, file.py:function, hf:NAME or a TorchScript file."
_DEPS_HELP = "Close over this graph, in place of rushlight's own decompositions."


def ops(
    models: Annotated[list[str], Argument(metavar="MODEL...", help=_MODELS_HELP)],
    output: Annotated[Path, Option("-o", metavar="FILE", help="The selected_operators.yaml to write.")],
    flat: Annotated[bool, Option("--flat", help="Write a plain YAML list of names.")] = False,
    graphs: Annotated[list[Path] | None, Option("--deps", metavar="GRAPH", help=_DEPS_HELP)] = None,
    with_root: Annotated[bool, Option("--with-root", help="Add what the graph's __ROOT__ may call.")] = False,
    shapes: Shapes = None,
    dynamic: Dynamic = None,
    inputs: Inputs = None,
) -> None:
    """List the operators that models call, and all that those bring in."""
    from rushlight.deps.graph import united
    from rushlight.deps.graph_files import read_graph

    if with_root and not graphs:
        raise Error("--with-root needs a graph: add --deps GRAPH")
    check_output(output, [*map(Path, models), *(Path(each.rpartition(":")[0]) for each in models), *(graphs or ())])
    graph = united(map(read_graph, graphs or ()))
    with progress.shown():
        progress.begin("Loading PyTorch")
        from rushlight.driver.trace import tracer_for
        from rushlight.runtime.selection.listing import Listing
        from rushlight.runtime.selection.models import Calls, add_with_closure_in, add_with_own_closure
        from rushlight.runtime.selection.names import name_of
        from rushlight.runtime.selection.rules import has_rule, is_for_torchscript
        from rushlight.runtime.selection.torchscript import is_torchscript, torchscript_operators

        listing = Listing()
        add = partial(add_with_closure_in, graph, with_root) if graphs else add_with_own_closure
        for model in dict.fromkeys(models):
            progress.begin(f"Reading {model}")
            if is_torchscript(Path(model)):
                add(listing, Calls.of_names(model, torchscript_operators(Path(model))))
            else:
                add(listing, Calls.of_program(model, tracer_for(shapes, dynamic, inputs)(model)))
    roots = {name: name_of(name) for name in listing.roots if not is_for_torchscript(name_of(name))}
    if graphs and (unknown := [name for name, base in roots.items() if base not in graph]):
        err.print(f"warning: the graph lacks {', '.join(unknown)}, so the list may be short of what they call")
    if not graphs and (refused := [name for name, base in roots.items() if not has_rule(base)]):
        err.print(f"warning: rushlight cannot compile {', '.join(refused)}")
    with replacing(output) as staged:
        listing.write(staged, flat)
    out.print(f"Wrote {len(listing.entries):,} operators, {len(listing.roots):,} of them roots, to {output}")
