"""Writes the file that a command was asked to, whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rushlight.errors import Error


def check_output(output: Path, inputs: list[Path]) -> None:
    """Before the work, which can take a minute."""
    if output.is_dir() or not output.parent.is_dir():
        raise Error(f"cannot write {output}: " + ("it is a folder" if output.is_dir() else "its folder does not exist"))
    if output.resolve() in map(Path.resolve, inputs):
        raise Error(f"{output} is also an input, and would be overwritten")


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """Yields the path to write. The previous file stays until the new one is complete."""
    try:
        if output.exists() and not output.is_file():
            yield output  # a device or a pipe
            return
        real = output.resolve()
        with tempfile.TemporaryDirectory(prefix=".rushlight-", dir=real.parent) as stage:
            yield (staged := Path(stage, output.name))
            if real.exists():
                shutil.copymode(real, staged)
            staged.replace(real)
    except OSError as error:
        raise Error(f"cannot write {output}: {error.strerror or error}") from error
