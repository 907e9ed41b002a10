"""The `rushlight` command."""

import gc
import sys
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from rushlight import host
from rushlight.cli.bench import bench
from rushlight.cli.build import build
from rushlight.cli.console import err
from rushlight.cli.deps import deps
from rushlight.cli.ops import ops
from rushlight.cli.pack import pack
from rushlight.cli.package import package
from rushlight.cli.run import run
from rushlight.cli.runtime import runtime
from rushlight.cli.show import show
from rushlight.cli.signals import Stopped, stopping_on_signals
from rushlight.cli.size import size
from rushlight.cli.targets import targets
from rushlight.cli.why import why
from rushlight.errors import Error, Note, first_line, reporting_lack_of_memory

# At Python's own 700, a build spends seconds on walking PyTorch's modules and its own graphs again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    help="Compiles a PyTorch model into a tiny, fast C library.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (build, run, package, bench, size, show, ops, deps, why, runtime, pack, targets):
    app.command()(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"rushlight {metadata.version('rushlight')}")
        raise typer.Exit


_VERSION = typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)


@app.callback()
def _options(version: Annotated[bool, _VERSION] = False) -> None:
    """Options that come before the command."""


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    host.print_utf8()
    try:
        with stopping_on_signals(), reporting_lack_of_memory(), warnings.catch_warnings():
            warnings.showwarning = partial(_show_warning, warnings.showwarning)
            app(prog_name="rushlight")
    except Stopped as stopped:
        _fail(f"interrupted by {stopped.signal.name}", 128 + stopped.signal)
    except (Error, OSError) as error:
        _fail(str(error))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        _fail(
            f"{first_line(error)} ({Path(frame.filename).name}:{frame.lineno})\n"
            "This is probably a fault in rushlight. The same call from Python shows all of the stack."
        )


def _show_warning(otherwise: Callable[..., None], message: object, *where: Any, **more: Any) -> None:
    if isinstance(message, Note):
        err.print(f"note: {message}")
    else:
        otherwise(message, *where, **more)


def _fail(message: str, status: int = 1) -> NoReturn:
    err.print(f"error: {message}")
    sys.exit(status)
