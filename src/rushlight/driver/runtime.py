"""A list of operators to the folder of a shared runtime."""

from collections.abc import Collection, Iterable
from importlib.resources import files
from pathlib import Path

import torch

from rushlight.deps.names import find_name
from rushlight.driver.publish import check_folder, publish, staging, writing_to
from rushlight.emit.shared.arithmetic import function_name, opcodes
from rushlight.emit.shared.source import runtime_header, runtime_source
from rushlight.kernels import BACKENDS
from rushlight.loader.folder import RUNTIME, Manifest
from rushlight.selection.names import name_of
from rushlight.selection.needs import Selection, needs_of
from rushlight.toolchain.compiler import compile_library
from rushlight.toolchain.targets import Target, find_target


def united(selections: Iterable[Selection]) -> Selection:
    whole: dict[str, set[torch.dtype] | None] = {}
    for name, dtypes in (each for selection in selections for each in selection.items()):
        so_far = whole.get(name, set())
        whole[name] = None if dtypes is None or so_far is None else {*so_far, *dtypes}
    return whole


def check_options(folder: Path, target: str, backends: str | None) -> tuple[Target, Collection[str]]:
    """What can be refused before the slow work starts."""
    with writing_to(folder):
        check_folder(folder, RUNTIME)
    names = ["CPU"] if backends is None else backends.replace(",", " ").split() or [backends]
    names = list(BACKENDS) if names == ["all"] else names
    return find_target(target), [
        find_name(name, BACKENDS, f"the list of backends ({', '.join(BACKENDS)})") for name in names
    ]


def build_runtime(
    selection: Selection, folder: Path, target: Target, backends: Collection[str] = ("CPU",), is_dynamic: bool = False
) -> Manifest:
    needs = needs_of(selection, backends)
    kernels = sorted(needs.kernels, key=lambda each: each.name)
    arithmetic = opcodes(needs.functions)
    sources = {
        f"{RUNTIME}.h": runtime_header(is_dynamic),
        f"{RUNTIME}.c": runtime_source(kernels, arithmetic, backends, is_dynamic, target.isa),
        "example.c": files("rushlight.emit").joinpath("templates", "runtime_example.c").read_text(encoding="utf-8"),
    }
    with writing_to(folder), staging(folder) as stage:
        for file, text in sources.items():
            (stage / file).write_text(text, encoding="utf-8")
        compile_library(stage, RUNTIME, target)
        manifest = {
            "name": RUNTIME,
            "target": {"architecture": target.architecture, "isa": target.isa.name},
            "code_bytes": (stage / f"lib{RUNTIME}.so").stat().st_size,
            "entries": {},
            "runtime": {
                "dispatch": "dynamic" if is_dynamic else "static",
                "backends": [each for each in BACKENDS if each in backends],
                "roots": sorted(set(map(name_of, selection))),
                "operators": {
                    name: sorted(str(each).removeprefix("torch.") for each in dtypes)
                    for name, dtypes in sorted(needs.operators.items())
                },
                "kernels": [each.name for each in kernels],
                "arithmetic": [*map(function_name, arithmetic)],
                "graph": {name: sorted(callees) for name, callees in sorted(needs.graph.items())},
            },
        }
        publish(stage, folder, manifest)
    return manifest
