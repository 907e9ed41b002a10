"""Reads calibration data, in whichever form it comes."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import contains
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from rushlight.capture.sources import read_arrays, split_inputs
from rushlight.errors import Error
from rushlight.ir.inputs import checked_inputs
from rushlight.ir.nodes import ENTRY
from rushlight.ir.program import Program
from rushlight.ir.sizes import Shape, lower_bound, upper_bound
from rushlight.ir.types import TensorType
from rushlight.passes.split_complex import without_complex
from rushlight.structure import bind_inputs, describe_inputs, tensor_names


class Batch(NamedTuple):
    name: str
    inputs: Any


class FlatBatch(dict[str, Any]):
    """A file's arrays, which know nothing of how the model nests them."""


def batches_by_entry(calibration: Any, entries: Collection[str]) -> dict[str, list[Batch]]:
    if not isinstance(calibration, Mapping):
        calibration = {ENTRY if ENTRY in entries else next(iter(entries)): calibration}
    if unknown := [name for name in calibration if name not in entries]:
        raise Error(
            f"calibration is a list of batches, or one for each entry ({', '.join(entries)}), and {unknown[0]!r} is no "
            "entry. For one batch of keyword inputs, write [batch]"
        )
    batches = {entry: list(_batches(each)) for entry, each in calibration.items()}
    if not batches or not all(batches.values()):
        raise Error("the calibration data is empty: give at least one batch of typical inputs")
    return batches


def _batches(source: Any) -> Iterator[Batch]:
    if isinstance(source, str | os.PathLike):
        yield from (Batch(str(path), FlatBatch(read_arrays(path))) for path in _files(Path(source)))
    elif isinstance(source, torch.Tensor | np.ndarray):
        yield Batch("the calibration data", source)
    elif isinstance(source, Iterable):
        yield from (Batch(f"calibration batch {number}", each) for number, each in enumerate(source))
    else:
        raise Error(f"calibration must be batches of inputs or a folder, not {type(source).__name__}")


def _files(folder: Path) -> list[Path]:
    if not folder.exists():
        raise Error(f"the calibration folder {folder} does not exist")
    paths = sorted(each for each in folder.iterdir() if not each.name.startswith(".")) if folder.is_dir() else [folder]
    if not (paths := [each for each in paths if each.suffix.lower() in (".npy", ".npz")]):
        raise Error(f"the calibration data is empty: {folder} has no .npy or .npz file")
    return paths


def _given(program: Program, inputs: Any) -> list[Any]:
    if not isinstance(inputs, FlatBatch):
        args, kwargs = split_inputs(inputs)
        try:
            return bind_inputs(program.input_structure, args, kwargs)
        except Error as error:
            raise Error(f"{error}. A batch holds the model's inputs alone, without labels") from error
    names = list(tensor_names(program.input_structure))
    for keys in (names, [f"arr_{number}" for number in range(len(names))], list(inputs) * (len(inputs) == 1)):
        if len(keys) == len(names) and inputs.keys() >= set(keys):
            return [inputs[key] for key in keys]
    advice = "save each batch with numpy.savez, under those names or in that order"
    raise Error(f"{describe_inputs(names)}, and it holds {', '.join(inputs)}: {advice}")


def calls_in(program: Program, batch: Batch) -> Iterator[list[torch.Tensor]]:
    names, types = list(tensor_names(program.input_structure)), [each.tensor_type for each in program.inputs]
    given = without_complex(_given(program, batch.inputs))
    for name, each, type in zip(names, given, types, strict=True):
        if 0 in getattr(each, "shape", ()) and type.count != 0:
            raise Error(f"input {name!r} is empty")
    pieces = [_pieces(each, type) for each, type in zip(given, types, strict=True)]
    if len(counts := set(map(len, pieces)) - {1}) > 1:
        raise Error("its inputs hold different numbers of samples")
    for number in range(max(counts, default=1)):
        yield checked_inputs([each[number % len(each)] for each in pieces], names, types)


def _pieces(given: Any, type: TensorType) -> list[Any]:
    """Samples may come one alone, stacked, or in batches of another size. A short batch repeats its samples."""
    shape, most = tuple(getattr(given, "shape", ())), tuple(map(upper_bound, type.shape))

    def fits(sizes: tuple[int, ...], of: Shape) -> bool:
        ranges = (range(lower_bound(each), upper_bound(each) + 1) for each in of)
        return len(sizes) == len(of) and all(map(contains, ranges, sizes))

    if not shape or fits(shape, type.shape):
        return [given]
    if fits(shape[1:], type.shape):
        return list(given)
    if fits(shape, type.shape[1:]):
        return _pieces(given[None], type)
    if len(shape) > 1 and fits(shape[1:], type.shape[1:]):
        return [given[np.arange(start, start + most[0]) % len(given)] for start in range(0, len(given), most[0])]
    return [given]
