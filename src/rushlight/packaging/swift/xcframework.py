"""An XCFramework of static libraries. It has a slice for each platform, which serves all of its architectures."""

import plistlib
import struct
from collections.abc import Mapping
from typing import Any

from rushlight.packaging.builds import Contents
from rushlight.packaging.swift.names import Names

# For each system, the platform and its variant, as Xcode names them.
PLATFORMS = {"ios": ("ios", ""), "ios-simulator": ("ios", "simulator"), "macos": ("macos", "")}

_PROCESSORS = {"arm64": (0x0100000C, 0), "x86_64": (0x01000007, 3)}  # Mach-O's type and subtype
_FAT_HEADER, _FAT_ENTRY = struct.Struct(">2I"), struct.Struct(">5I")
_FAT_MAGIC, _ALIGNMENT_BITS = 0xCAFEBABE, 3


def xcframework(contents: Contents, names: Names) -> dict[str, bytes]:
    """Its files, by their paths in it."""
    files: dict[str, bytes] = {}
    libraries: list[dict[str, Any]] = []
    name, archive = contents.name, f"lib{names.c_module}.a"
    for system, (platform, variant) in PLATFORMS.items():
        own = (each for each in contents.builds if each.target.system.name == system)
        by_architecture = {each.target.architecture.replace("aarch64", "arm64"): each for each in own}
        if not (builds := dict(sorted(by_architecture.items()))):
            continue
        place = "-".join(filter(None, [platform, "_".join(builds), variant]))
        # Xcode copies the headers of all packages into one folder, where two module maps at the top would collide.
        headers = f"{place}/Headers/{names.c_module}"
        files[f"{place}/{archive}"] = _fat(
            {cpu: each.file(f"lib{name}.a").read_bytes() for cpu, each in builds.items()}
        )
        files[f"{headers}/{name}.h"] = _header(
            {cpu: each.file(f"{name}.h").read_bytes() for cpu, each in builds.items()}
        )
        files[f"{headers}/module.modulemap"] = _module_map(names.c_module, f"{name}.h")
        libraries.append(
            {"LibraryIdentifier": place, "LibraryPath": archive, "BinaryPath": archive, "HeadersPath": "Headers"}
            | {"SupportedPlatform": platform, "SupportedArchitectures": list(builds)}
            | ({"SupportedPlatformVariant": variant} if variant else {})
        )
    described = {"AvailableLibraries": libraries, "CFBundlePackageType": "XFWK", "XCFrameworkFormatVersion": "1.0"}
    return files | {"Info.plist": plistlib.dumps(described)}


def _module_map(module: str, header: str) -> bytes:
    return f'module {module} {{\n    header "{header}"\n    export *\n}}\n'.encode()


def _header(headers: Mapping[str, bytes]) -> bytes:
    """Each architecture has its own context and sizes of memory."""
    if len(headers) == 1:
        return next(iter(headers.values()))
    return b"#if defined(__aarch64__)\n%s#else\n%s#endif\n" % (headers["arm64"], headers["x86_64"])


def _fat(archives: Mapping[str, bytes]) -> bytes:
    """What lipo makes of them: a table, and then each one whole."""
    if len(archives) == 1:
        return next(iter(archives.values()))
    table, body = _FAT_HEADER.pack(_FAT_MAGIC, len(archives)), b""
    start = _FAT_HEADER.size + len(archives) * _FAT_ENTRY.size
    for architecture, archive in archives.items():
        body += bytes(-(start + len(body)) % (1 << _ALIGNMENT_BITS))
        table += _FAT_ENTRY.pack(*_PROCESSORS[architecture], start + len(body), len(archive), _ALIGNMENT_BITS)
        body += archive
    return table + body
