"""The files beside a library that help a program to use it: examples, a CMake package, and bindings."""

from collections.abc import Mapping, Sequence
from typing import Any

from rushlight.emit.companions import cmake, example, javascript, jni
from rushlight.emit.companions.templates import read
from rushlight.emit.extension import Extension, named
from rushlight.emit.interface import Interface
from rushlight.toolchain.pool import POOL_HEADER
from rushlight.toolchain.systems import ANDROID, BARE_METAL, WASM, System
from rushlight.toolchain.targets import Target


def library_companions(
    interfaces: Sequence[Interface], target: Target, manifest: Mapping[str, Any], task: Extension | None
) -> dict[str, str]:
    """The text of each file, by name."""
    first, system, embeds_weights = interfaces[0], target.system, manifest["embeds_weights"]
    files = cmake.package(first.name, system, has_weights_file=not embeds_weights) | _pool(system)
    files |= (example.firmware if system is BARE_METAL else example.program)(first, target, embeds_weights)
    files |= jni.example(first, target.machine, embeds_weights) if system is ANDROID else {}
    files |= javascript.library_module(interfaces, manifest, task) if system is WASM else {}
    if task and system is not BARE_METAL:  # The task's examples read files and arguments.
        files |= {file: named(text, first.name) for file, text in task.examples.items() if file in files}
    return files


def runtime_companions(manifest: Mapping[str, Any], system: System) -> dict[str, str]:
    files = cmake.package(manifest["name"], system, has_weights_file=False) | _pool(system)
    files |= {} if system is BARE_METAL else {"example.c": read("runtime_example.c")}  # It reads a file.
    return files | (javascript.runtime_module(manifest) if system is WASM else {})


def _pool(system: System) -> dict[str, str]:
    return {} if system in (BARE_METAL, WASM) else {POOL_HEADER.name: POOL_HEADER.read_text(encoding="utf-8")}
