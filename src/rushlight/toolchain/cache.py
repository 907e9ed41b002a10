"""Files that are slow to make and the same for every model. Processes share them safely."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from rushlight.checksums import file_checksum
from rushlight.errors import Error


def cached_file(key: str, suffix: str, make: Callable[[Path], object]) -> Path:
    """The file for `key`. Only one process makes it, and it is made again if it was damaged since."""
    folder = user_cache_path("rushlight").absolute()
    path = folder / (hashlib.sha256(key.encode()).hexdigest()[:32] + suffix)
    if _is_intact(path):
        return path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not _is_intact(path):
                make(partial := path.with_suffix(".partial"))
                path.with_suffix(".crc32").write_bytes(_checksum(partial))
                partial.replace(path)
    except OSError as error:
        raise Error(f"cannot write the cache in {folder} ({error.strerror}): set XDG_CACHE_HOME elsewhere") from error
    return path


def _checksum(path: Path) -> bytes:
    return b"%08x" % file_checksum(path)


def _is_intact(path: Path) -> bool:
    try:
        return path.with_suffix(".crc32").read_bytes() == _checksum(path)
    except OSError:
        return False
