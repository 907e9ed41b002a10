"""Arrays in files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error


def read_arrays(paths: Sequence[Path]) -> list[NDArray[Any]]:
    """One array from each .npy, and all of each .npz in order. Nothing is unpickled."""
    arrays = []
    for path in paths:
        try:
            loaded = np.load(path, allow_pickle=False)
            arrays += [loaded] if isinstance(loaded, np.ndarray) else list(loaded.values())
        except OSError as error:
            raise Error(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, EOFError, BadZipFile) as error:
            raise Error(f"{path} is not a whole .npy file of numbers: write it with numpy.save") from error
    return arrays
