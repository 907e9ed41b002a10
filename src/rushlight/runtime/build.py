"""A list of operators to the folder of a shared runtime."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from rushlight.driver.compile import compile_sources, write_files
from rushlight.driver.publish import check_folder, publish, staging, writing_to
from rushlight.emit.companions import runtime_companions
from rushlight.loader.manifest import RUNTIME, Manifest
from rushlight.runtime.emit.source import runtime_exports, runtime_header, runtime_source
from rushlight.runtime.holdings import Holdings
from rushlight.runtime.planning import target_holding
from rushlight.runtime.selection.names import name_of
from rushlight.runtime.selection.needs import Selection, needs_of
from rushlight.toolchain.targets import Target, find_target


class Reasons(NamedTuple):
    """The operators that a runtime is for. `graph` leads from each to the operators and functions that it brings in."""

    roots: Collection[str]
    operators: Mapping[str, Collection[torch.dtype]]
    graph: Mapping[str, Collection[str]]
    is_exact: bool = False

    def description(self) -> dict[str, Any]:
        return {
            "exact": self.is_exact,
            "roots": sorted(self.roots),
            "operators": {
                name: sorted(str(each).removeprefix("torch.") for each in dtypes)
                for name, dtypes in sorted(self.operators.items())
            },
            "graph": {name: sorted(callees) for name, callees in sorted(self.graph.items())},
        }


def united(selections: Iterable[Selection]) -> Selection:
    whole: dict[str, set[torch.dtype] | None] = {}
    for name, dtypes in (each for selection in selections for each in selection.items()):
        so_far = whole.get(name, set())
        whole[name] = None if dtypes is None or so_far is None else {*so_far, *dtypes}
    return whole


def check_options(folder: Path, target: str) -> Target:
    """What can be refused before the slow work starts."""
    chosen = find_target(target)
    with writing_to(folder):
        check_folder(folder, RUNTIME, chosen.system)
    return chosen


def build_runtime(
    selection: Selection, folder: Path, target: Target, backends: Collection[str] = ("CPU",), is_dynamic: bool = False
) -> Manifest:
    needs = needs_of(selection, backends)
    reasons = Reasons(set(map(name_of, selection)), needs.operators, needs.graph)
    return write_runtime(Holdings.for_operators(needs, backends), reasons, folder, target, is_dynamic)


def write_runtime(held: Holdings, reasons: Reasons, folder: Path, target: Target, is_dynamic: bool) -> Manifest:
    target = target_holding(held.kernels, target)
    header = runtime_header(held, is_dynamic, target.machine)
    sources = {f"{RUNTIME}.h": header, f"{RUNTIME}.c": runtime_source(held, is_dynamic, target.machine)}
    with writing_to(folder), staging(folder) as stage:
        write_files(stage, sources)
        manifest = {
            "name": RUNTIME,
            "target": target.description(),
            **compile_sources(stage, RUNTIME, target, runtime_exports(header), may_import=False),
            "entries": {},
            "runtime": {
                "dispatch": "dynamic" if is_dynamic else "static",
                **held.description(),
                **reasons.description(),
            },
        }
        write_files(stage, runtime_companions(manifest, target.system))
        publish(stage, folder, manifest)
    return manifest
