"""Opens a built folder."""

import os
from pathlib import Path

from rushlight.errors import Error
from rushlight.loader.contexts import open_context
from rushlight.loader.folder import read_one_build
from rushlight.loader.manifest import MISREADINGS, Manifest
from rushlight.loader.model import AnyContext, Model


class Library(Model):
    """It runs in this process if it can, and else under its target's emulator. `variant` picks an instruction set."""

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        code: Path | None = None,
        model: Path | None = None,
        variant: str | None = None,
        context: AnyContext | None = None,
        threads: int = 1,
        mapped: bool = False,
    ) -> None:
        context = context or open_context(folder, manifest, code, model, variant, threads, mapped)
        try:
            super().__init__(context)
        except MISREADINGS as error:
            raise Error(f"{model or folder} is damaged: its description of the entries cannot be read") from error


def load(
    folder: str | os.PathLike[str], threads: int = 1, model: str | os.PathLike[str] | None = None, mapped: bool = False
) -> Library:
    """Opens a folder that `build` wrote, or a model file on the shared runtime in a folder.

    The library takes a copy of the weights, and verifies it. With `mapped`, it reads the file in place and unverified,
    so processes share the memory. That file must then not be written to.
    """
    place, file = Path(folder), None if model is None else Path(model)
    return read_one_build(place, lambda manifest: Library(place, manifest, model=file, threads=threads, mapped=mapped))
