"""Measures shared runtimes: their sizes, and the speed of each packed model beside its own library.

`python benchmarks/runtimes.py [NAME...]` prints three Markdown tables, for the zoo or for models of the wide set.
docs/performance.md describes the method.
"""

import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
import wide
import zoo
from timing import interleaved, other_inputs, print_table, speedup

import rushlight
from rushlight import accuracy
from rushlight.ir.program import Program
from rushlight.kernels.registry import BACKENDS
from rushlight.report.units import format_bytes, format_seconds
from rushlight.runtime.build import build_runtime, united
from rushlight.runtime.exact import build_exact_runtime
from rushlight.runtime.selection.lists import read_selection
from rushlight.runtime.selection.needs import Selection
from rushlight.runtime.selection.roots import roots_of, selection_of
from rushlight.toolchain.targets import find_target

EXACT = {"Code for AVX2": "linux-x86_64-avx2", "Code for AVX-512": "linux-x86_64-avx512"}


def size_row(name: str, selection: Selection, folder: Path) -> list[str]:
    """Leaves the static runtime in the folder."""
    start = time.perf_counter()
    dynamic, static = (build_runtime(selection, folder, find_target("native"), is_dynamic=is_) for is_ in (True, False))
    seconds = (time.perf_counter() - start) / 2
    sizes = [format_bytes(each["code_bytes"]) for each in (dynamic, static)]
    return [name, str(len(static["runtime"]["operators"])), *sizes, f"{seconds:.0f} s"]


def exact_row(name: str, program: Program, folder: Path) -> list[str]:
    built = (build_exact_runtime({name: program}, folder, find_target(each), BACKENDS) for each in EXACT.values())
    return [name, *(format_bytes(each["code_bytes"]) for each in built)]


def measure(name: str, folder: Path) -> tuple[Selection, list[str], list[str], list[str]]:
    model, examples = (zoo if name in zoo.MODELS else wide).load(name)
    program = rushlight.trace(model, examples)
    selection = selection_of(roots_of(program))
    sizes = size_row(name, selection, folder)
    packed, compiled = rushlight.pack(program, runtime=folder, out=folder / "model"), rushlight.build(program)
    tensors = other_inputs(examples)
    arrays = [each.numpy() for each in tensors]
    error = accuracy.error(packed(*arrays), model(*tensors))
    times = interleaved({"compiled": partial(compiled, *arrays), "packed": partial(packed, *arrays)})
    medians = [format_seconds(statistics.median(each)) for each in times.values()]
    speeds = [name, f"{error:.1e}", *medians, f"{speedup(times['compiled'], times['packed']):.2f}"]
    return selection, sizes, exact_row(name, program, folder / "exact"), speeds


def main(names: list[str]) -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as scratch:
        selections, sizes, exact, speeds = zip(*(measure(name, Path(scratch)) for name in names), strict=True)
        wider = {"these together": united(selections), "every operator": read_selection("all")}
        sizes += tuple(size_row(name, selection, Path(scratch)) for name, selection in wider.items())
    print_table(["Runtime for", "Operators", "Code, dynamic dispatch", "Code, static dispatch", "Build"], sizes)
    print()
    print_table(["Exact runtime for", *EXACT], exact)
    print()
    print_table(["Model", "Error", "Compiled", "Packed", "Packed time / compiled time"], speeds)


if __name__ == "__main__":
    main(sys.argv[1:] or list(zoo.MODELS))
