"""Copies the modules that a wheel's loader imports into the wheel, so that there is one loader to keep right."""

import re
from importlib.resources import files

_OWN = "_rushlight"
_IMPORT = re.compile(r"^from rushlight((?:\.\w+)*) import (\w*)", re.MULTILINE)


def vendored(name: str, init: bytes) -> dict[str, bytes]:
    """The package's __init__.py and all that it needs, by their paths in the package `name`."""
    sources, waiting = {"__init__.py": init.decode()}, [init.decode()]
    while waiting:
        for module, first in _IMPORT.findall(waiting.pop()):
            parts = module.split(".")[1:]
            *folders, stem = [*parts, first] if files("rushlight").joinpath(".", *parts).is_dir() else parts
            if (path := "/".join([_OWN, *folders, f"{stem}.py"])) in sources:
                continue
            sources[path] = files("rushlight").joinpath(*folders, f"{stem}.py").read_text(encoding="utf-8")
            sources |= {"/".join([_OWN, *folders[:depth], "__init__.py"]): "" for depth in range(len(folders) + 1)}
            waiting.append(sources[path])
    return {path: _IMPORT.sub(rf"from {name}.{_OWN}\1 import \2", text).encode() for path, text in sources.items()}
