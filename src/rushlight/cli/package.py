"""`rushlight package`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rushlight.cli.console import out

_ID_HELP = "For an aar, the Java package of its class, as in com.example.app. For npm, a scope, as in @example."


def package(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Builds of one model, one for each target.")],
    kind: Annotated[str, Option("--as", metavar="wheel|npm|aar|swift", help="The kind of package.")],
    output: Annotated[Path, Option("-o", metavar="FOLDER", help="The folder to write the package into.")],
    identifier: Annotated[str | None, Option("--id", metavar="ID", help=_ID_HELP)] = None,
    version: Annotated[str, Option(metavar="X.Y.Z", help="The package's version.")] = "1.0.0",
) -> None:
    """Make a Python wheel, an npm package, an Android library or a Swift package from built folders."""
    from rushlight.packaging import package

    out.print(f"wrote {package.package(folders, kind, output, version, identifier)}")
