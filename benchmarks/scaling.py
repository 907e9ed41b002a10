"""Models the speed-up on more threads than the machine has. docs/performance.md describes the method.

`python benchmarks/scaling.py [NAME...]` takes models of the zoo or of the wide set.
"""

import ctypes
import heapq
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import wide
import zoo
from numpy.typing import NDArray
from timing import print_table

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.loader.library import Library
from rushlight.loader.model import Entry
from rushlight.report.units import format_seconds
from rushlight.toolchain.compiler import compile_object
from rushlight.toolchain.linker import link_shared
from rushlight.toolchain.targets import described_target

THREADS, ROUNDS, MOST_EVENTS = (1, 2, 8, 16), 7, 1_000_000


def critical_path(is_range: NDArray[np.int64], seconds: NDArray[np.float64], threads: int) -> float:
    """Each range goes to the thread that is free first. A step ends when its last thread does."""
    busy = [0.0]
    for shared, taken in zip(is_range, seconds, strict=True):
        if shared:
            heapq.heapreplace(busy, busy[0] + taken)
        else:
            busy = [max(busy) + taken] * threads
    return max(busy)


def noted_run(entry: Entry, arrays: list[NDArray], threads: int, thread_bytes: int) -> tuple[NDArray, NDArray]:
    """The first output, and a row for each event: whether it starts a range, and its time."""
    library, size = entry.context.library, ctypes.c_size_t
    memory, events = np.empty(threads * thread_bytes, np.uint8), np.zeros((MOST_EVENTS, 3), np.int64)
    room = ctypes.c_void_p(memory.ctypes.data), size(memory.size)
    assert library.model_use_threads(entry.context._context, size(threads), library.serial_for, None, *room) == 0
    events[:] = 0  # A page that is touched first during the run would be timed.
    library.start_noting(ctypes.CDLL(None).clock_gettime, ctypes.c_void_p(events.ctypes.data), size(MOST_EVENTS))
    output = entry.run(arrays)[0]
    events = events[events[:, 1] != 0]
    return output, np.stack([events[:, 0], events[:, 1] - events[0, 1] + events[:, 2] * 1e-9], 1)


def row(name: str, folder: Path) -> list[str]:
    model, inputs = (zoo if name in zoo.MODELS else wide).load(name)
    rushlight.build(model, inputs, folder)
    manifest, arrays = read_manifest(folder), [each.numpy() for each in inputs]
    shutil.copy(Path(__file__).with_suffix(".c"), folder)
    compile_object(folder, "scaling.c", "scaling.o", described_target(manifest["target"]), may_import=True)
    link_shared(folder, "scaling.o", "scaling.so")
    entry = Library(folder, manifest, folder / "scaling.so").entry(None)

    runs = [[noted_run(entry, arrays, count, manifest["thread_bytes"]) for count in THREADS] for _ in range(ROUNDS)]
    paths = []
    for threads, own in zip(THREADS, zip(*runs, strict=True), strict=True):
        seconds = np.median([np.diff(events[:, 1]) for _, events in own], axis=0)
        paths.append(critical_path(own[0][1][:-1, 0], seconds, threads))
    is_same = len({output.tobytes() for own in runs for output, _ in own}) == 1
    return [
        name,
        format_seconds(paths[0]),
        *(f"{paths[0] / each:.1f}x" for each in paths[1:]),
        "yes" if is_same else "NO",
    ]


def main(names: list[str]) -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row(name, Path(scratch, name)) for name in names]
    print_table(["Model", "One thread", *(f"{count} threads" for count in THREADS[1:]), "Same bits"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["resnet50", "minilm", "whisper_encoder"])
