"""`rushlight run`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from rushlight.cli.arrays import read_arrays
from rushlight.cli.console import out
from rushlight.loader.folder import read_manifest
from rushlight.loader.library import forward_entry


def run(
    folder: Annotated[Path, Argument(help="A folder that build wrote.")],
    output: Annotated[Path, Option("--out", "-o", help="The .npz file to write: arr_0, arr_1 and so on.")],
    inputs: Annotated[list[Path] | None, Argument(help="A .npy file for each input tensor, in order.")] = None,
) -> None:
    """Run a library on arrays, and save its outputs in order."""
    entry = forward_entry(folder, read_manifest(folder))
    results = entry.run(read_arrays(inputs or []))
    with output.open("wb") as file:
        np.savez(file, *results)
    for number, (port, result) in enumerate(zip(entry.description["outputs"], results, strict=True)):
        out.print(f"arr_{number}: {port['name']}, {result.dtype} {result.shape}")
