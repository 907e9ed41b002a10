"""The --dynamic flag: which axes of which inputs vary, and how far."""

import inspect
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import torch
from torch.export import Dim, ExportedProgram

from rushlight.capture.shapes.dynamic_axes import SharedDim
from rushlight.capture.sources import OnnxFile, Source
from rushlight.errors import Error
from rushlight.torch_api import pytree

_RANGE = r"(?:(?P<low>\d{1,12})\.\.)?(?P<high>\d{1,12})"
_FLAG = re.compile(rf"(?:(?:(?P<inputs>.+):)?(?P<axis>-?\d{{1,3}})|(?P<name>.+))={_RANGE}")
_FORMS = "write INPUT:AXIS=MAX or INPUT:AXIS=MIN..MAX, as in --dynamic x:0=1..16"


@dataclass(frozen=True)
class _Axis:
    flag: str
    inputs: Sequence[str]  # none stands for all
    axis: int | None  # With None, `inputs` has a name from an ONNX file.
    low: int
    high: int


@dataclass(frozen=True)
class DynamicAxes:
    axes: Sequence[_Axis]

    def for_export(self, source: Source) -> Any:
        """`dynamic_shapes` for a model. The axes of one flag stay equal if they are so in the examples."""
        if isinstance(source.model, ExportedProgram | OnnxFile) or source.args is None:
            raise Error("--dynamic needs the model itself. For a .pt2, pass dynamic_shapes to torch.export.export")
        signature = inspect.signature(getattr(source.model, "forward", source.model))
        arguments = signature.bind_partial(*source.args, **source.kwargs).arguments
        paths, _ = pytree.tree_flatten_with_path(dict(arguments))
        tensors = {_dotted(path): each for path, each in paths if isinstance(each, torch.Tensor)}
        chosen: dict[str, dict[int, Any]] = {name: {} for name in tensors}
        for axis in self.axes:
            if axis.axis is None:
                raise Error(f"--dynamic {axis.flag!r}: {_FORMS}")
            by_size = defaultdict[int, SharedDim](partial(SharedDim, Dim.DYNAMIC.type, axis.low, axis.high, False))
            for name in _matching(axis, tensors):
                chosen[name][axis.axis % tensors[name].dim()] = by_size[tensors[name].shape[axis.axis]]
        return pytree.tree_map_with_path(lambda path, _: chosen.get(_dotted(path)) or None, dict(arguments))


def parse_dynamic_axes(flags: Sequence[str]) -> DynamicAxes | None:
    axes = []
    for flag in flags:
        parts = _FLAG.fullmatch("".join(flag.split()))
        if not parts or not 1 <= int(parts["low"] or 1) < int(parts["high"]):
            raise Error(f"--dynamic {flag!r}: {_FORMS}")
        inputs = parts["inputs"].split(",") if parts["inputs"] else [*filter(None, [parts["name"]])]
        axis = None if parts["name"] else int(parts["axis"])
        axes.append(_Axis(flag, inputs, axis, int(parts["low"] or 1), int(parts["high"])))
    return DynamicAxes(axes) if axes else None


def _dotted(path: Sequence[Any]) -> str:
    return ".".join(str(astuple(key)[0]) for key in path)


def _matching(axis: _Axis, tensors: dict[str, torch.Tensor]) -> list[str]:
    assert axis.axis is not None
    if not tensors.keys() >= set(axis.inputs):
        raise Error(f"--dynamic {axis.flag}: the model has no such input, only {', '.join(tensors)}")
    names = [name for name in axis.inputs or tensors if -tensors[name].dim() <= axis.axis < tensors[name].dim()]
    if not names:
        raise Error(f"--dynamic {axis.flag}: there is no axis {axis.axis}")
    for name in names:
        if not axis.low <= (size := tensors[name].shape[axis.axis]) <= axis.high:
            raise Error(
                f"--dynamic {axis.flag}: the example of {name} has size {size} there, which is out of that range"
            )
    return names
