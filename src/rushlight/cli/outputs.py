"""Whether a command may write the file that it was asked to."""

from pathlib import Path

from rushlight.errors import Error


def check_output(output: Path, inputs: list[Path]) -> None:
    """Before the work, which can take a minute."""
    if output.is_dir() or not output.parent.is_dir():
        raise Error(f"cannot write {output}: " + ("it is a folder" if output.is_dir() else "its folder does not exist"))
    if output.resolve() in map(Path.resolve, inputs):
        raise Error(f"{output} is also an input, and would be overwritten")
