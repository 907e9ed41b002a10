"""A wheel: the model, its pool of threads, and a copy of the loader that needs NumPy alone."""

import base64
import hashlib
import io
import json
import keyword
import re
import sys
from pathlib import Path

from rushlight.driver.pool import PYTHON_SYSTEMS, cached_pool
from rushlight.emit.template import fill_from
from rushlight.errors import Error
from rushlight.loader.files import POOL_FILE
from rushlight.packaging.archives import Members, write_zip
from rushlight.packaging.builds import Build, Contents
from rushlight.packaging.wheel.vendoring import vendored

# The library imports nothing, and the pool only what every glibc has. Each tag is the oldest that pip knows.
_TAGS = {
    ("linux", "x86_64"): ("manylinux_2_17_x86_64", "manylinux2014_x86_64"),
    ("linux", "aarch64"): ("manylinux_2_17_aarch64", "manylinux2014_aarch64"),
    ("linux", "armv7"): ("manylinux_2_17_armv7l", "manylinux2014_armv7l"),
    ("linux", "riscv64"): ("manylinux_2_31_riscv64",),
    ("macos", "aarch64"): ("macosx_11_0_arm64",),
    ("macos", "x86_64"): ("macosx_11_0_x86_64",),
    ("windows", "x86_64"): ("win_amd64",),
}
_TAKEN = {"numpy", "pip", "rushlight", "torch", *sys.stdlib_module_names, *keyword.kwlist}
_ONLY_FOR_TOOLS = ("operators", "buffers", "reset_steps", "files")  # These name the model's source files.


def write_wheel(contents: Contents, folder: Path) -> Path:
    contents.require_platforms(PYTHON_SYSTEMS, "a wheel", "Linux, macOS and Windows")
    if (name := contents.name) in _TAKEN:
        raise Error(f"`import {name}` cannot be a model, as Python has that name already: build it with another --name")
    tags = sorted(tag for build in contents.builds for tag in _TAGS[_platform(build)])
    stem = f"{re.sub('_+', '_', name).strip('_').lower()}-{contents.version}"
    members = {f"{name}/{file}": content for file, content in _package(contents).items()}
    members[f"{stem}.dist-info/METADATA"] = _fill("METADATA", name=name.strip("_"), version=contents.version)
    members[f"{stem}.dist-info/WHEEL"] = _fill("WHEEL", tags="".join(f"Tag: py3-none-{each}\n" for each in tags))
    record = f"{stem}.dist-info/RECORD"
    members[record] = _record(members, record)
    return write_zip(folder / f"{stem}-py3-none-{'.'.join(tags)}.whl", members)


def _platform(build: Build) -> tuple[str, str]:
    return build.target.system.name, build.target.architecture


def _fill(template: str, **values: str) -> bytes:
    return fill_from(__package__, template, **values).encode()


def _package(contents: Contents) -> dict[str, bytes | Path]:
    """The files of the Python package. Each platform has a folder, and all share the weights."""
    name = contents.name
    members: dict[str, bytes | Path] = {**vendored(name, _fill("package.py.in", name=name)), "py.typed": b""}
    if contents.weights:
        members[f"{name}.weights"] = contents.weights
    for build in contents.builds:
        place, library = "-".join(_platform(build)), build.target.system.library.format(name)
        has_pool = POOL_FILE in build.manifest["files"]
        members[f"{place}/{POOL_FILE}"] = build.file(POOL_FILE) if has_pool else cached_pool(build.target)
        members[f"{place}/{library}"] = build.file(library)
        members[f"{place}/manifest.json"] = _manifest(build, library)
    return members


def _manifest(build: Build, library: str) -> bytes:
    manifest = {field: value for field, value in build.manifest.items() if field not in _ONLY_FOR_TOOLS}
    manifest["entries"] = {name: each | {"steps": []} for name, each in manifest["entries"].items()}
    return json.dumps(manifest | {"files": [library]}).encode()


def _record(members: Members, own_name: str) -> bytes:
    lines = []
    for name, content in members.items():
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            digest = base64.urlsafe_b64encode(hashlib.file_digest(file, "sha256").digest()).rstrip(b"=")
            lines.append(f"{name},sha256={digest.decode()},{file.seek(0, io.SEEK_END)}\n")
    return "".join([*lines, f"{own_name},,\n"]).encode()
