"""How long a library takes, in total and step by step."""

import ctypes
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error
from rushlight.loader.folder import file_in
from rushlight.loader.library import Library
from rushlight.loader.manifest import Manifest
from rushlight.loader.model import Entry
from rushlight.loader.native import Context
from rushlight.report.hot_spots import TimedStep
from rushlight.size_formulas import evaluate
from rushlight.toolchain.compiler import compile_instrument
from rushlight.toolchain.targets import described_target

_FEWEST_RUNS = 3


def made_up_inputs(entry: dict[str, Any]) -> list[NDArray[Any]]:
    """Of the examples' shapes. Integers may be indices, so they take a value that the build chose."""
    random = np.random.default_rng(0)
    sizes = {each["name"]: each["example"] for each in entry["dimensions"]}
    inputs = []
    for port in entry["inputs"]:
        shape = [evaluate(size, sizes) for size in port["shape"]]
        values = np.full(shape, port["typical"]) if "typical" in port else random.standard_normal(shape)
        inputs.append(np.asarray(values, port["dtype"]))
    return inputs


def _runs(seconds: float) -> Iterator[int]:
    deadline, count = time.perf_counter() + seconds, 0
    while count < _FEWEST_RUNS or time.perf_counter() < deadline:
        yield (count := count + 1)


def timed(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def latency(entry: Entry, inputs: Sequence[object], seconds: float) -> float:
    """The median time of a call from Python, in seconds."""
    entry.run(inputs)
    times = []
    for _ in _runs(seconds):
        entry.context.reset()  # A cache would fill up.
        times.append(timed(lambda: entry.run(inputs)))
    return statistics.median(times)


def copy_source(folder: Path, manifest: Manifest, scratch: Path, wrapper: str) -> Path:
    """As library.c, beside the file of this package that includes it."""
    source = file_in(folder, f"{manifest['name']}.c")
    if not source.is_file():
        raise Error(f"{source} is missing, and measuring by module needs it")
    shutil.copy(source, scratch / "library.c")
    (scratch / wrapper).write_bytes(files(__package__).joinpath(wrapper).read_bytes())
    return scratch


def step_times(
    folder: Path, manifest: Manifest, name: str, inputs: Sequence[object], seconds: float, threads: int = 1
) -> list[TimedStep]:
    """The median time in each step. The shipped library has no clock, so its source is compiled again with one."""
    with tempfile.TemporaryDirectory(prefix="rushlight-") as temporary:
        scratch = copy_source(folder, manifest, Path(temporary), "profiler.c")
        profiler = compile_instrument(scratch, "profiler", described_target(manifest["target"]))
        entry = Library(folder, manifest, profiler, threads=threads).entry(name)

    assert isinstance(entry.context, Context)
    places = np.array([step["place"] for step in entry.description["steps"]], int)
    start, ticks, samples = entry.context.library.rl_profile_start, entry.context.library.rl_profile_ticks, []
    ticks.restype = ctypes.c_int64
    first_tick, first_second = ticks(), time.perf_counter()
    for _ in _runs(seconds):
        entry.context.reset()
        times = np.zeros((places.max(initial=0) + 1, 2), np.int64)
        start(ctypes.c_void_p(times.ctypes.data))
        entry.run(inputs)
        start(None)
        samples.append(times[places])
    seconds_a_tick = (time.perf_counter() - first_second) / (ticks() - first_tick)
    medians = (np.median(samples, axis=0) * (seconds_a_tick, 1)).tolist()
    return [TimedStep.of(step, *each) for step, each in zip(entry.description["steps"], medians, strict=True)]
