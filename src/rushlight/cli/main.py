"""The `rushlight` command."""

import sys

import typer

from rushlight.cli.bench import bench
from rushlight.cli.build import build
from rushlight.cli.console import err
from rushlight.cli.run import run
from rushlight.errors import Error

app = typer.Typer(
    help="Compiles a PyTorch model into a tiny, fast C library.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (build, run, bench):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="rushlight")
    except (Error, OSError) as error:
        err.print(f"error: {error}")
        sys.exit(1)
