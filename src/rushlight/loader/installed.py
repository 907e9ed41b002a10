"""Opens the model of an installed wheel, which holds a copy of this module and of those that it imports."""

from pathlib import Path

from rushlight import host
from rushlight.errors import Error
from rushlight.loader.files import POOL_FILE, Files, read_code, read_weights
from rushlight.loader.folder import reading
from rushlight.loader.model import Model
from rushlight.loader.native import Context
from rushlight.loader.threads import check_threads


def open_installed(init_file: str, threads: int, mapped: bool) -> Model:
    """Beside the package's __init__.py lie the weights, and a folder for each platform."""
    check_threads(threads)
    package = Path(init_file).parent
    if not (folder := package / f"{host.SYSTEM}-{host.ARCHITECTURE}").is_dir():
        raise Error(f"{package} has no library for {host.SYSTEM} on {host.ARCHITECTURE}: package a build for it too")
    with reading(folder) as manifest:
        path = folder / manifest["files"][0]
        pool = read_code(folder / POOL_FILE, manifest) if threads > 1 else None
        files = Files(manifest, path, read_code(path, manifest), read_weights(package, manifest, mapped), pool)
        return Model(Context(files, threads))
