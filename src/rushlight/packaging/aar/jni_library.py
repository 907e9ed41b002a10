"""A build's archive and the glue around it, as the shared library that the class loads.

It imports nothing. Bionic gives a library the C library's functions only if it names libc.so as needed, and glibc has
no such library, so no file with imports could load on both Android and a desktop.
"""

import re
from pathlib import Path

from rushlight import c_source
from rushlight.errors import Error
from rushlight.loader.manifest import Manifest
from rushlight.machine.instruction_sets import INSTRUCTION_SETS
from rushlight.packaging.aar.names import Names
from rushlight.packaging.aar.templates import fill
from rushlight.packaging.builds import Build
from rushlight.toolchain.compiler import compile_object
from rushlight.toolchain.pool import POOL_HEADER
from rushlight.toolchain.zig import zig

ABIS = {"aarch64": "arm64-v8a", "armv7": "armeabi-v7a", "x86_64": "x86_64"}

# The symbol table stays, for crash reports. Gradle strips it from the app.
_LINK = """
    -shared --no-undefined --gc-sections --exclude-libs=ALL --strip-debug --build-id=sha1 --eh-frame-hdr
    --hash-style=both -z noexecstack -z max-page-size=16384 -z common-page-size=16384
"""
_INCLUDE = re.compile(r"^#\s*include <.*\n", re.MULTILINE)


def c_functions(manifest: Manifest) -> dict[str, int]:
    """Those that Java calls by their place here, with the number of their arguments after the context."""
    functions = {"reset": 0} | ({"seed": 1} if manifest.get("has_noise") else {})
    if task := manifest.get("task"):
        return functions | {name: count - 1 for name, count in sorted(task["functions"].items())}
    for name, entry in sorted(manifest["entries"].items()):
        reported = sum(len(port.get("reported", ())) for port in entry["outputs"])
        functions[name] = len(entry["dimensions"]) + len(entry["inputs"]) + len(entry["outputs"]) + reported
    return functions


def link_jni_library(build: Build, names: Names, folder: Path) -> Path:
    archive, output = build.file(f"lib{names.name}.a").absolute(), f"lib{names.library}.so"
    folder.mkdir()
    (folder / "jni.c").write_text(_source(build, names), encoding="utf-8")
    plain = build.target.at_variant(INSTRUCTION_SETS["portable"])
    try:
        compile_object(folder, "jni.c", "jni.o", plain)
        zig("ld.lld", *_LINK.split(), f"-soname={output}", "jni.o", archive, "-o", output, folder=folder)
    except Error as error:
        imported = re.findall(r"undefined symbol: (\w+)", str(error))
        if imported and not any(each.startswith(f"{names.name}_") for each in imported):
            raise Error(
                f"the functions that are bound in {build.folder} import {', '.join(imported)}, and the library in an "
                "aar can import nothing: give bind source that defines all that it calls"
            ) from error
        raise Error(f"{build.folder} is damaged, or mixes several builds: build the model again.\n{error}") from error
    return folder / output


def _source(build: Build, names: Names) -> str:
    header = build.file(f"{names.name}.h").read_text(encoding="utf-8", errors="replace")
    cases = [
        f"    case {place}: return {names.name}_{function}(context{''.join(f', words[{i}]' for i in range(count))});"
        for place, (function, count) in enumerate(c_functions(build.manifest).items())
    ]
    return fill(
        "jni.c",
        {"instructions"} if f"int {names.name}_use_instructions(" in header else (),
        name=names.name,
        header=header,
        jni=c_source.read("emit/companions/templates/jni.h"),
        linux=fill("linux.h"),
        pool=_INCLUDE.sub("", POOL_HEADER.read_text(encoding="utf-8")),
        mangled=names.library,
        cases="\n".join(cases),
    )
