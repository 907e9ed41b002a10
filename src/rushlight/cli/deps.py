"""`rushlight deps`."""

import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from typer import Argument, Option

from rushlight.cli.console import err, out
from rushlight.cli.outputs import check_output, replacing
from rushlight.errors import Error
from rushlight.loader.folder import MANIFEST

if TYPE_CHECKING:
    from rushlight.deps.graph import Graph
    from rushlight.deps.names import Patterns

_WARNINGS_SHOWN = 10
_INPUTS_HELP = "C or C++ sources, LLVM bitcode, x86-64 libraries; or a built folder."
_BACKENDS_HELP = "Keep only these dispatch keys' kernels and composite ones: CPU,SparseCPU, or all."


def _pattern(help: str) -> Any:
    return Option(metavar="REGEX", help=help, rich_help_panel="Patterns (each repeats, and replaces PyTorch's)")


def deps(
    inputs: Annotated[list[Path], Argument(help=_INPUTS_HELP)],
    output: Annotated[Path, Option("-o", metavar="FILE", help="YAML, unless it ends in .json, .dot or .gv.")],
    debug_path: Annotated[bool, Option("--debug-path", help="Give each edge a shortest chain of functions.")] = False,
    transitive: Annotated[bool, Option("--transitive", help="Write all that an operator may come to call.")] = False,
    backends: Annotated[str | None, Option(metavar="LIST", help=_BACKENDS_HELP)] = None,
    include: Annotated[list[Path] | None, Option("-I", metavar="DIR", help="A folder of headers, for sources.")] = None,
    define: Annotated[list[str] | None, Option("-D", metavar="NAME[=VALUE]", help="A macro, for sources.")] = None,
    operator_pattern: Annotated[list[str] | None, _pattern("The names that are operators.")] = None,
    register_pattern: Annotated[list[str] | None, _pattern("The functions that take a name and a kernel.")] = None,
    invoke_pattern: Annotated[list[str] | None, _pattern("The functions that find an operator by name.")] = None,
    root_pattern: Annotated[list[str] | None, _pattern("The functions that __ROOT__ starts from.")] = None,
) -> None:
    """Write the graph of which operators each operator may call."""
    from rushlight.deps.backends import parse_backends
    from rushlight.deps.built import BuiltFolder
    from rushlight.deps.graph import closed
    from rushlight.deps.graph_files import write_graph
    from rushlight.deps.names import ROOT, Patterns

    given = {"operator": operator_pattern, "register": register_pattern, "invoke": invoke_pattern, "root": root_pattern}
    patterns = Patterns(**{name: tuple(each) for name, each in given.items() if each})
    keys = None if backends is None else parse_backends(backends)
    check_output(output, inputs)
    flags = [*(f"-I{folder}" for folder in include or ()), *(f"-D{macro}" for macro in define or ())]
    if len(inputs) > 1 or not (inputs[0] / MANIFEST).exists():
        graph = _graph_of_code(inputs, patterns, keys, flags, debug_path)
    elif keys or flags or patterns != Patterns():
        raise Error("a built folder's dispatch is settled, so it takes no --backends, patterns, -I or -D")
    else:
        graph = BuiltFolder(inputs[0]).graph(debug_path)
    graph = closed(graph) if transitive else graph
    with replacing(output) as staged:
        write_graph(graph, staged)
    out.print(f"Wrote {len(graph.keys() - {ROOT}):,} names and {sum(map(len, graph.values())):,} edges to {output}")


def _graph_of_code(
    inputs: list[Path], patterns: "Patterns", keys: set[str] | None, flags: list[str], debug_path: bool
) -> "Graph":
    from rushlight.deps.graph import operator_graph, unseen_callees
    from rushlight.deps.names import ROOT
    from rushlight.deps.readers import read_symbols

    with _progress() as progress:
        symbols = read_symbols(inputs, patterns, flags, progress)
        graph = operator_graph(symbols, patterns, keys, debug_path, lambda done: progress("Searching", done))
    for warning in symbols.warnings[:_WARNINGS_SHOWN]:
        err.print(f"warning: {textwrap.shorten(warning, 400)}")
    if len(symbols.warnings) > _WARNINGS_SHOWN:
        err.print(f"warning: and {len(symbols.warnings) - _WARNINGS_SHOWN} more like these")
    if unseen := unseen_callees(symbols):
        functions = textwrap.shorten(", ".join(unseen), 400)
        err.print(f"warning: add libtorch_cpu.so to the inputs to see the operators that these call: {functions}")
    if graph.keys() == {ROOT}:
        raise Error(
            f"no operator is registered or called in {', '.join(map(str, inputs))}: for code with a registry of its "
            "own, see the patterns in --help"
        )
    return graph


@contextmanager
def _progress() -> Iterator[Callable[[str, float], None]]:
    """A bar for each stage on a terminal, and a line in a log."""
    tasks: dict[str, TaskID] = {}
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()

    def report(stage: str, done: float) -> None:
        if stage not in tasks:
            for earlier in tasks.values():
                bars.update(earlier, completed=1)
            tasks[stage] = bars.add_task(stage, total=1)
            if not err.is_terminal:
                err.print(f"{stage}...")
        bars.update(tasks[stage], completed=done)

    with Progress(*columns, console=err, transient=True, refresh_per_second=4, disable=not err.is_terminal) as bars:
        yield report
