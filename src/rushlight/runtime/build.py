"""A list of operators to the folder of a shared runtime."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import torch

from rushlight.deps.names import find_name
from rushlight.driver.compile import compile_sources, write_files
from rushlight.driver.publish import check_folder, publish, staging, writing_to
from rushlight.emit.companions import runtime_companions
from rushlight.kernels.registry import BACKENDS
from rushlight.loader.folder import RUNTIME, Manifest
from rushlight.runtime.emit.arithmetic import function_name, opcodes
from rushlight.runtime.emit.source import runtime_exports, runtime_header, runtime_source
from rushlight.runtime.selection.names import name_of
from rushlight.runtime.selection.needs import Selection, needs_of
from rushlight.toolchain.targets import Target, find_target


def united(selections: Iterable[Selection]) -> Selection:
    whole: dict[str, set[torch.dtype] | None] = {}
    for name, dtypes in (each for selection in selections for each in selection.items()):
        so_far = whole.get(name, set())
        whole[name] = None if dtypes is None or so_far is None else {*so_far, *dtypes}
    return whole


def check_options(folder: Path, target: str, backends: str | None) -> tuple[Target, Collection[str]]:
    """What can be refused before the slow work starts."""
    chosen = find_target(target)
    with writing_to(folder):
        check_folder(folder, RUNTIME, chosen.system)
    names = ["CPU"] if backends is None else backends.replace(",", " ").split() or [backends]
    names = list(BACKENDS) if names == ["all"] else names
    return chosen, [find_name(name, BACKENDS, f"the list of backends ({', '.join(BACKENDS)})") for name in names]


def build_runtime(
    selection: Selection, folder: Path, target: Target, backends: Collection[str] = ("CPU",), is_dynamic: bool = False
) -> Manifest:
    needs = needs_of(selection, backends)
    kernels = sorted(needs.kernels, key=lambda each: each.name)
    arithmetic = opcodes(needs.functions)
    target = target.serving(any(each.backend == "QuantizedCPU" for each in kernels))
    machine = replace(target.machine, held_kernels=frozenset(each.name for each in kernels))
    sources = {
        f"{RUNTIME}.h": runtime_header(is_dynamic, machine),
        f"{RUNTIME}.c": runtime_source(kernels, arithmetic, backends, is_dynamic, machine),
    }
    with writing_to(folder), staging(folder) as stage:
        write_files(stage, sources)
        manifest = {
            "name": RUNTIME,
            "target": target.description(),
            **compile_sources(stage, RUNTIME, target, runtime_exports(is_dynamic, machine), may_import=False),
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
                "cuts_finely": True,
                "arithmetic": [*map(function_name, arithmetic)],
                "graph": {name: sorted(callees) for name, callees in sorted(needs.graph.items())},
            },
        }
        write_files(stage, runtime_companions(manifest, target.system))
        publish(stage, folder, manifest)
    return manifest
