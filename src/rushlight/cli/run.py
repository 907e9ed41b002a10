"""`rushlight run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rushlight.cli.arrays import read_array, write_arrays
from rushlight.cli.console import out
from rushlight.cli.outputs import check_output
from rushlight.loader.folder import reading
from rushlight.loader.library import Library

EntryName = Annotated[str | None, Option("--entry", help="The entry point, if not forward.")]
ModelFile = Annotated[Path | None, Option(metavar="FILE", help="A model file, if the folder is a runtime.")]


def run(
    folder: Annotated[Path, Argument(help="A folder that build or runtime wrote.")],
    output: Annotated[Path, Option("-o", metavar="OUT.npz", help="The .npz file to write: arr_0, arr_1 and so on.")],
    inputs: Annotated[list[Path] | None, Argument(help="A .npy file for each input tensor, in order.")] = None,
    name: EntryName = None,
    model: ModelFile = None,
) -> None:
    """Run a library or a model file on arrays, and save its outputs in order."""
    with reading(folder) as manifest:
        built = [folder / file for file in manifest["files"]]
        check_output(output, [*built, *(inputs or []), *([model] if model else [])])
        entry = Library(folder, manifest, model=model).entry(name)
    results = entry.run([read_array(path) for path in inputs or []])
    write_arrays(output, results)
    for number, (port, result) in enumerate(zip(entry.description["outputs"], results, strict=True)):
        out.print(f"arr_{number}: {port['name']}, {result.dtype} {result.shape}")
