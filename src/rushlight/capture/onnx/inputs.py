"""The types of a file's inputs, and their examples."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from onnx import ModelProto, ValueInfoProto

from rushlight.capture import needless_inputs
from rushlight.capture.onnx.file import array_of
from rushlight.capture.onnx.node import dtype_of
from rushlight.capture.onnx.ranges import Bound
from rushlight.capture.shapes.dimension_names import usable_name
from rushlight.capture.sources import OnnxFile, Source
from rushlight.errors import Error, UnsupportedError
from rushlight.ir.inputs import resized
from rushlight.ir.sizes import Dimension, Size, simplified, typical
from rushlight.ir.types import TensorType
from rushlight.structure import Structure, bind_inputs

_MOST_ELEMENTS = 1 << 30  # of a made-up example


@dataclass
class _Axis:
    """The file gives it a number, a name or neither."""

    input: str
    place: int
    stated: int | str
    example: int | None

    @property
    def key(self) -> object:
        return self.stated or (self.input, self.place)


def structure_of(names: Sequence[str]) -> Structure:
    return {"kind": "dict", "keys": list(names), "items": [{"kind": "tensor"} for _ in names]}


def input_structure(model: ModelProto) -> Structure:
    inputs = structure_of([each.name for each in input_ports(model)])
    return needless_inputs.for_a_graph(inputs, own=[each.name for each in model.graph.input])


def input_ports(model: ModelProto) -> list[ValueInfoProto]:
    """Older files list their weights among the inputs."""
    weights = {each.name for each in model.graph.initializer}
    return [each for each in model.graph.input if each.name not in weights]


def typed_inputs(
    model: ModelProto, source: Source, bounds: Sequence[Bound]
) -> tuple[dict[str, TensorType], list[torch.Tensor]]:
    assert isinstance(source.model, OnnxFile)
    ports, shapes = {each.name: each for each in input_ports(model)}, dict(source.model.shapes)
    if unknown := shapes.keys() - ports.keys():
        raise Error(f"--shape {min(unknown)}: the model has no such input, only {', '.join(ports)}")
    dtypes, given = {name: _dtype(port) for name, port in ports.items()}, {}
    if source.args is not None:
        tensors = bind_inputs(input_structure(model), source.args, source.kwargs)
        given = {name: _converted(name, each, dtypes[name]) for name, each in zip(ports, tensors, strict=True)}
        if differing := [name for name in shapes if shapes[name] != given[name].shape]:
            raise Error(f"--shape {differing[0]}: its example has shape {tuple(given[differing[0]].shape)}")
        shapes = {name: tuple(each.shape) for name, each in given.items()}
    axes = {name: _axes(port, shapes.get(name)) for name, port in ports.items()}
    sizes = _sizes([axis for each in axes.values() for axis in each], axes, bounds)
    types = {name: TensorType(dtypes[name], tuple(sizes[name, x.place] for x in axes[name])) for name in ports}
    generator = torch.Generator().manual_seed(0)
    return types, [
        resized(given[name], type.shape) if given else _made_up(model, name, type, generator)
        for name, type in types.items()
    ]


def _dtype(port: ValueInfoProto) -> torch.dtype:
    try:
        if not port.type.HasField("tensor_type"):
            raise UnsupportedError("it is no plain tensor")
        return dtype_of(port.type.tensor_type.elem_type)
    except (UnsupportedError, ValueError) as error:
        raise Error(f"input {port.name!r}: {error}") from None


def _converted(name: str, example: Any, dtype: torch.dtype) -> torch.Tensor:
    """NumPy's own types are float64 and int64, whatever the model takes."""
    try:
        tensor = torch.as_tensor(example).detach()
    except (TypeError, ValueError, RuntimeError):
        raise Error(f"input {name!r} must be a tensor or an array of numbers") from None
    if not dtype.is_floating_point and not torch.equal(tensor.to(dtype).to(tensor.dtype), tensor):
        raise Error(f"input {name!r} is of {dtype}, which cannot hold the values of its example")
    return tensor.to(dtype, copy=True, memory_format=torch.contiguous_format)


def _axes(port: ValueInfoProto, shape: Sequence[int] | None) -> list[_Axis]:
    if port.type.tensor_type.HasField("shape"):
        stated = [
            each.dim_value if each.HasField("dim_value") and each.dim_value >= 0 else each.dim_param.strip("?")
            for each in port.type.tensor_type.shape.dim
        ]
    elif shape is None:
        raise Error(f"the file gives input {port.name!r} no shape: give one, as in --shape {port.name}=1x8")
    else:
        stated = [""] * len(shape)
    if shape is not None and (
        len(shape) != len(stated) or any(isinstance(a, int) and a != b for a, b in zip(stated, shape, strict=True))
    ):
        listed = "x".join(str(each if each != "" else "?") for each in stated) or "a scalar"
        raise Error(f"input {port.name!r} is {listed} in the file, which shape {tuple(shape)} does not fit")
    return [_Axis(port.name, place, each, shape[place] if shape else None) for place, each in enumerate(stated)]


def _sizes(
    axes: Sequence[_Axis], by_input: Mapping[str, Sequence[_Axis]], bounds: Sequence[Bound]
) -> dict[tuple[str, int], Size]:
    """Axes of one name are one size, unless their examples differ: files do reuse names."""
    free = [each for each in axes if isinstance(each.stated, str)]
    for axis in free:
        if axis.example is None:
            axis.example = next((each.example for each in free if each.key == axis.key and each.example), None)
    found: dict[object, Size] = {}
    dimensions, made_up = dict[object, Dimension](), dict[object, int]()
    for bound in bounds:
        for axis in _bounded(bound, free, by_input):
            example = _example_of_root(bound, axis)
            example = made_up.setdefault(bound.identity, example) if axis.example is None else example
            if (key := (bound.identity, example)) not in dimensions:
                name = usable_name(bound.name or str(axis.stated), [each.name for each in dimensions.values()])
                # Types are inferred at the examples, where a size of 1 would broadcast.
                dimensions[key] = Dimension(name, bound.low, bound.high, max(example, 2))
            found[axis.key, axis.example] = simplified(bound.derive(dimensions[key]))
    for axis in free:
        if (axis.key, axis.example) not in found and (size := _sum_of_others(axis, free, found)) is not None:
            found[axis.key, axis.example] = size
    if lacking := [each for each in free if each.example is None and (each.key, None) not in found]:
        raise Error(_advice(lacking, by_input))
    return {
        (each.input, each.place): found.get((each.key, each.example), each.example) if each in free else each.stated
        for each in axes
    }


def _bounded(bound: Bound, free: Sequence[_Axis], by_input: Mapping[str, Sequence[_Axis]]) -> list[_Axis]:
    if bound.axis is None:
        return [each for each in free if each.stated in bound.names]
    rank = {name: len(axes) for name, axes in by_input.items()}
    chosen = [
        each
        for each in free
        if each.input in (bound.names or by_input) and bound.axis in (each.place, each.place - rank[each.input])
    ]
    if not chosen and by_input.keys() >= set(bound.names):
        raise Error(f"{bound.spelling}: the file fixes that axis, or has none")
    return chosen


def _example_of_root(bound: Bound, axis: _Axis) -> int:
    """Of the dimension that the axis is derived from. A made-up one is a small batch, and otherwise at its bound."""
    if axis.example is None:
        return bound.high if axis.place else max(bound.low, 2)
    root, remainder = divmod(axis.example - bound.derive(0), bound.derive(1) - bound.derive(0))
    if remainder or not bound.low <= root <= bound.high:
        raise Error(f"{bound.spelling}: the example of {axis.input} has size {axis.example} there, out of that range")
    return int(root)


def _sum_of_others(axis: _Axis, free: Sequence[_Axis], found: Mapping[object, Size]) -> Size | None:
    """For a name such as `past + length` or `2*n`."""
    known = {each.stated: found.get((each.key, each.example), each.example) for each in free if each.key != axis.key}
    terms = [re.fullmatch(r"(?:(\d{1,9})\*)?(\d{1,9}|\w+)", each.strip()) for each in str(axis.stated).split("+")]
    if not all(each and (each[2].isdigit() or known.get(each[2]) is not None) for each in terms):
        return None
    total = simplified(sum(int(x[1] or 1) * sympy.S(known.get(x[2]) or int(x[2])) for x in terms if x))
    return total if axis.example in (None, typical(total)) else None


def _advice(lacking: Sequence[_Axis], by_input: Mapping[str, Sequence[_Axis]]) -> str:
    first, *_ = distinct = list({each.key: each for each in reversed(lacking)}.values())[::-1]
    lines = ["the file leaves sizes open, and a library needs a bound for each:"]
    for axis in distinct:
        named = f" ({axis.stated})" * bool(axis.stated)
        lines.append(f"  axis {axis.place} of {axis.input}{named}: --dynamic {axis.input}:{axis.place}=MAX")
    shape = "x".join(str(each.stated if isinstance(each.stated, int) else "N") for each in by_input[first.input])
    return "\n".join([*lines, f"Or fix them, with --shape {first.input}={shape} or --inputs FILE.npz."])


def _made_up(model: ModelProto, name: str, type: TensorType, generator: torch.Generator) -> torch.Tensor:
    """Floats are from 0 to 1. Integers are rows of a table, what they are compared with, or else 1."""
    if typical(type.count) > _MOST_ELEMENTS:
        raise Error(f"input {name!r} would have more than {_MOST_ELEMENTS:,} elements")
    shape = [typical(each) for each in type.shape]
    if type.dtype.is_floating_point:
        return torch.rand(shape, generator=generator, dtype=type.dtype)
    constants = {each.name: each for each in model.graph.initializer}
    constants |= {x.output[0]: x.attribute[0].t for x in model.graph.node if x.op_type == "Constant" and x.attribute}
    for node in (each for each in model.graph.node if name in each.input and len(each.input) == 2):
        other = constants.get(node.input[node.input[0] == name])
        if other and node.op_type == "Gather" and node.input[1] == name and not any(x.i for x in node.attribute):
            return torch.randint(max([*other.dims[:1], 1]), shape, generator=generator).to(type.dtype)
        if other and other.data_type and node.op_type == "Equal" and type.count == 1 and not other.dims:
            return torch.full(shape, array_of(other).item(), dtype=type.dtype)
    return torch.ones(shape, dtype=type.dtype)
