"""A Swift package: an XCFramework of the C library, the weights, and a class that calls the one with the other."""

import shutil
import warnings
from pathlib import Path

from rushlight.errors import Note
from rushlight.packaging.builds import Contents
from rushlight.packaging.swift.names import Names
from rushlight.packaging.swift.sources import package_manifest, sources
from rushlight.packaging.swift.xcframework import PLATFORMS, xcframework
from rushlight.toolchain.targets import TARGETS

_DEVICES = {
    "ios-arm64": "iPhones and iPads",
    "ios-simulator-arm64": "the iOS simulator on Apple silicon",
    "ios-simulator-x86_64": "the iOS simulator on Intel Macs",
    "macos-arm64": "macOS on Apple silicon",
    "macos-x86_64": "macOS on Intel Macs",
}


def write_swift(contents: Contents, folder: Path) -> Path:
    contents.require_platforms(PLATFORMS, "a Swift package", ", ".join(_DEVICES))
    names, root = Names.of(contents.name), folder / contents.name
    files = {"Package.swift": package_manifest(contents, names).encode()}
    files |= {f"Sources/{names.module}/{file}": text.encode() for file, text in sources(contents, names).items()}
    files |= {f"{names.c_module}.xcframework/{file}": data for file, data in xcframework(contents, names).items()}
    for file, data in files.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_bytes(data)
    if contents.weights:
        shutil.copyfile(contents.weights, root / "Sources" / names.module / f"{contents.name}.weights")
    _note_what_is_missing(contents)
    return root


def _note_what_is_missing(contents: Contents) -> None:
    built = {(each.target.system, each.target.architecture) for each in contents.builds}
    wanted = {name: TARGETS[name] for name in _DEVICES}
    if missing := [name for name, each in wanted.items() if (each.system, each.architecture) not in built]:
        listed = ", ".join(f"{_DEVICES[name]} (--target {name})" for name in missing)
        warnings.warn(Note(f"the package has no library for {listed}"), stacklevel=1)
