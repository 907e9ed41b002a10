"""The compiled pool of threads that Python loads, so that loading a library needs no compiler."""

import inspect
from pathlib import Path

from rushlight.loader.files import POOL_FILE
from rushlight.toolchain import pool
from rushlight.toolchain.cache import cached_file
from rushlight.toolchain.targets import Target

PYTHON_SYSTEMS = ("linux", "macos", "windows")


def cached_pool(target: Target) -> Path:
    key = repr((target.triple, pool.POOL_HEADER.read_bytes(), inspect.getsource(pool)))
    return cached_file(key, ".pool", lambda path: path.write_bytes(pool.compiled_pool(target)))


def write_pool(folder: Path, target: Target) -> None:
    if target.system.name in PYTHON_SYSTEMS:
        (folder / POOL_FILE).write_bytes(cached_pool(target).read_bytes())
