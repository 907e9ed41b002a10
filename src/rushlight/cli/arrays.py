"""Arrays in files."""

from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.cli.outputs import replacing
from rushlight.errors import Error


def read_array(path: Path) -> NDArray[Any]:
    """Nothing is unpickled."""
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, TokenError) as error:
        raise Error(f"{path} is not a whole .npy file of numbers: write each input with numpy.save") from error


def write_arrays(path: Path, arrays: Sequence[NDArray[Any]]) -> None:
    with replacing(path) as staged, staged.open("wb") as file:
        np.savez(file, *arrays)
