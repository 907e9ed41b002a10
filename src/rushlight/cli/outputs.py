"""Writes the file that a command was asked to, whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rushlight.errors import Error


def check_output(output: Path, inputs: list[Path]) -> None:
    """Before the work, which can take a minute."""
    if output.is_dir() or not output.parent.is_dir():
        raise Error(f"cannot write {output}: " + ("it is a folder" if output.is_dir() else "its folder does not exist"))
    if output.resolve() in map(Path.resolve, inputs):
        raise Error(f"{output} is also an input, and would be overwritten")


@contextmanager
def replacing(output: Path) -> Iterator[BinaryIO]:
    """The previous file stays until the new one is complete. A device or a pipe is just written to."""
    try:
        if output.exists() and not output.is_file():
            with output.open("wb") as file:
                yield file
            return
        real = output.resolve()
        with tempfile.TemporaryDirectory(prefix=".rushlight-", dir=real.parent) as stage:
            with (staged := Path(stage, real.name)).open("wb") as file:
                yield file
            if real.exists():
                shutil.copymode(real, staged)
            staged.replace(real)
    except OSError as error:
        raise Error(f"cannot write {output}: {error.strerror or error}") from error
