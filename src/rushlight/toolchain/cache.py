"""Files that are slow to make and the same for every model. Processes share them safely."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from rushlight.errors import Error


def cached_file(key: str, suffix: str, make: Callable[[Path], object]) -> Path:
    """The file for `key`. It appears whole or not at all, and only one process makes it."""
    folder = user_cache_path("rushlight").absolute()
    path = folder / (hashlib.sha256(key.encode()).hexdigest()[:32] + suffix)
    if path.exists():
        return path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                make(path.with_suffix(".partial"))
                path.with_suffix(".partial").replace(path)
    except OSError as error:
        raise Error(f"cannot write the cache in {folder} ({error.strerror}): set XDG_CACHE_HOME elsewhere") from error
    return path
